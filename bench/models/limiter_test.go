package models

import (
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/allowance"
)

// A limiter is what a program would write for one model, if it knew how the server
// counts. It charges one prompt at the first time from at when there is room for it.
type limiter func(at time.Time, tokens, output int) time.Time

// newLimiter needs its first call at the start of a minute.
func newLimiter(algorithm allowance.Algorithm, l bidetest.ModelLimits) limiter {
	perMinute := func(n int) *allowance.Allowance {
		return &allowance.Allowance{Algorithm: algorithm, Limit: n, Size: n, Window: time.Minute}
	}
	requests, input, written := perMinute(l.Requests), perMinute(l.Tokens), perMinute(l.OutputTokens)
	return func(at time.Time, tokens, output int) time.Time {
		charges := map[*allowance.Allowance]int{requests: 1, input: tokens, written: output}
		var wait time.Duration
		for a, n := range charges {
			a.Advance(at)
			wait = max(wait, a.Until(n))
		}
		at = at.Add((wait + time.Millisecond - 1).Truncate(time.Millisecond))
		for a, n := range charges {
			a.Advance(at)
			a.Take(float64(n))
		}
		return at
	}
}
