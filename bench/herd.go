package main

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/ratelimiter"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

const (
	herdCallers = 200
	herdLimit   = 20 // a second

	// herdStagger parts the starts of the herds, which run side by side, each with
	// its own server. It is no divisor of a second, so their bursts do not meet.
	herdStagger = 430 * time.Millisecond
)

var herdContenders = []contender{
	plainBide,
	plainRetryable,
	{"go-retryablehttp (20 attempts)", viaRetryable(manyAttempts)},
	{"failsafe-go (20 attempts)", viaFailsafe(func() policies { return policies{manyFailsafeRetries()} })},
	{"bide (told the rate)", viaBide(nil, gate.Rate(herdLimit, time.Second))},
	{"failsafe-go (told the rate)", viaFailsafe(func() policies {
		limiter := ratelimiter.NewSmoothBuilder[*http.Response](herdLimit, time.Second).WithMaxWaitTime(time.Minute)
		return policies{manyFailsafeRetries(), limiter.Build()}
	})},
}

func herdSection(*testing.T) report {
	return report{markdown: table(1, runHerds(onLoopback)) + machine()}
}

// runHerds sends each contender's callers at a limit, in each way that a server may tell of it.
func runHerds(open host) [][]string {
	styles := []bidetest.Style{bidetest.RetryAfter, bidetest.XRateLimit, bidetest.NoHeaders}
	heading := []string{"Library", "Retry-After", "Quota headers too", "Bare 429"}
	return grid(heading, namesOf(herdContenders), herdStagger, func(row, column int) string {
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: herdLimit, Window: time.Second, Style: styles[column], Latency: latency})
		herd := crowd{callers: herdCallers}.run(open(limiter), herdContenders[row].connect)
		return fmt.Sprintf("%d/%d/%.1f", herdCallers-herd.lost, len(limiter.Verdicts()), herd.took.Seconds())
	})
}

func namesOf(contenders []contender) (names []string) {
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return names
}
