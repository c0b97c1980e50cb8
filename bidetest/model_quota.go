package bidetest

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

type modelQuotas struct{ requests, tokens, output allowance.Allowance }

func newModelQuotas(l ModelLimits) *modelQuotas {
	perMinute := func(n int) allowance.Allowance {
		return allowance.Allowance{Limit: n, Size: n, Window: time.Minute, Start: time.Now().Truncate(time.Minute)}
	}
	return &modelQuotas{perMinute(l.Requests), perMinute(l.Tokens), perMinute(l.OutputTokens)}
}

// A charge is how a protocol counts one prompt.
type charge struct {
	algorithm Algorithm
	tokens    int
	output    bool // the answer is charged too
	ifRefused bool // a refused prompt still counts as a request
}

// admit takes c from the quotas, or returns why it cannot.
func (q *modelQuotas) admit(c charge, now time.Time) *problem {
	for _, a := range []*allowance.Allowance{&q.requests, &q.tokens, &q.output} {
		a.Algorithm = allowance.Algorithm(c.algorithm)
		a.Advance(now)
	}
	if q.tokens.Limit > 0 && c.tokens > q.tokens.Limit {
		return &problem{
			status:  http.StatusTooManyRequests,
			message: fmt.Sprintf("Request too large: the limit is %d tokens a minute, and it needs %d.", q.tokens.Limit, c.tokens),
		}
	}
	wait := func() time.Duration { return max(q.requests.Until(1), q.tokens.Until(c.tokens), q.output.Until(1)) }
	if wait() == 0 {
		q.requests.Take(1)
		q.tokens.Take(float64(c.tokens))
		return nil
	}
	if c.ifRefused {
		q.requests.Used = min(q.requests.Used+1, float64(q.requests.Limit))
	}
	refusal := RateLimited.problem()
	refusal.wait = wait()
	return &refusal
}
