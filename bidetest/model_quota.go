package bidetest

import (
	"fmt"
	"net/http"
	"time"
)

type modelQuotas struct{ requests, tokens, output allowance }

func newModelQuotas(l ModelLimits) *modelQuotas {
	perMinute := func(n int) allowance {
		return allowance{limit: n, size: n, window: time.Minute, start: time.Now().Truncate(time.Minute)}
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
	for _, a := range []*allowance{&q.requests, &q.tokens, &q.output} {
		a.algorithm = c.algorithm
		a.advance(now)
	}
	if q.tokens.limit > 0 && c.tokens > q.tokens.limit {
		return &problem{
			status:  http.StatusTooManyRequests,
			message: fmt.Sprintf("Request too large: the limit is %d tokens a minute, and it needs %d.", q.tokens.limit, c.tokens),
		}
	}
	wait := func() time.Duration { return max(q.requests.until(1), q.tokens.until(c.tokens), q.output.until(1)) }
	if wait() == 0 {
		q.requests.take(1)
		q.tokens.take(float64(c.tokens))
		return nil
	}
	if c.ifRefused {
		q.requests.used = min(q.requests.used+1, float64(q.requests.limit))
	}
	refusal := RateLimited.problem()
	refusal.wait = wait()
	return &refusal
}
