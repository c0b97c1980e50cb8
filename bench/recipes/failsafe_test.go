package recipes_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func likeFailsafe() (*bide.Policy, error) {
	policy, err := bide.NewPolicy(
		bide.MaxAttempts(5),            // WithMaxRetries(4)
		bide.InitialDelay(time.Second), // WithBackoff(time.Second, 30*time.Second)
		bide.MaxDelay(30*time.Second),
		bide.Jitter(0.5), // 2 × WithJitterFactor
	)
	return policy, err
}

// failsafeAndBide returns a failsafe-go client and its translation, both without jitter.
func failsafeAndBide(base http.RoundTripper) [2]*http.Client {
	before := failsafehttp.NewRetryPolicyBuilder().WithMaxRetries(4).WithBackoff(time.Second, 30*time.Second).Build()
	after := must(must(likeFailsafe()).With(bide.Jitter(0)))
	return [2]*http.Client{
		{Transport: failsafehttp.NewRoundTripper(base, before)},
		{Transport: &bidehttp.Transport{Base: base, Policy: after}},
	}
}

func TestFailsafeBeforeAndAfter(t *testing.T) {
	compareClients(t, failsafeAndBide, map[string]change{
		"the backoff is the same, and the ending is a response": {
			"GET", []bidetest.Reply{reply(503, "")}, exchange{secs(1, 2, 4, 8), 0}, exchange{secs(1, 2, 4, 8), 503}},
		"a hint of zero still backs off": {
			"GET", once(429, "Retry-After", "0"), exchange{secs(0), 200}, exchange{secs(1), 200}},
		"a hint over MaxWait ends the call": {
			"GET", once(429, "Retry-After", "3600"), exchange{secs(3600), 200}, exchange{nil, 429}},
		"a hint counts on any retried status": {
			"GET", once(502, "Retry-After", "7"), exchange{secs(1), 200}, exchange{secs(7), 200}},
		"507 is not retried":                {"GET", once(507), exchange{secs(1), 200}, exchange{nil, 507}},
		"a POST that may have run is final": {"POST", once(500), exchange{secs(1), 200}, exchange{nil, 500}},
	})
}

var errFlaky = errors.New("flaky")

func TestFailsafesJitterFactorIsHalfTheBand(t *testing.T) {
	theirs := failsafe.With(retrypolicy.NewBuilder[any]().WithBackoff(time.Second, 30*time.Second).WithJitterFactor(0.25).Build())
	ours := must(likeFailsafe())
	for name, retry := range map[string]func(op func() error) error{
		"before": theirs.Run,
		"after": func(op func() error) error {
			return bide.Do(context.Background(), ours, func(context.Context) error { return op() })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var waits []time.Duration
			for range 500 {
				start := time.Now()
				err := retry(func() error {
					if time.Since(start) == 0 {
						return errFlaky
					}
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
				waits = append(waits, time.Since(start))
			}
			low, high := slices.Min(waits).Seconds(), slices.Max(waits).Seconds()
			if low < 0.75 || low > 0.8 || high < 1.2 || high > 1.25 {
				t.Errorf("%s: the first wait is from %.2f to %.2f s", name, low, high)
			}
		})
	}
}

// steadily makes so many GETs, a gap apart, and returns how many of them fail.
func steadily(client *http.Client, calls int, gap time.Duration) int64 {
	var (
		lost atomic.Int64
		wg   sync.WaitGroup
	)
	for range calls {
		wg.Go(func() {
			resp, err := client.Get("http://api.test/items")
			if err != nil {
				lost.Add(1)
				return
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				lost.Add(1)
			}
		})
		time.Sleep(gap)
	}
	wg.Wait()
	return lost.Load()
}

// downFor is a server that answers 503 for so long from now, and takes 45 ms for a reply.
func downFor(d time.Duration) http.RoundTripper { return recovering{time.Now().Add(d)} }

type recovering struct{ at time.Time }

func (r recovering) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}
	if time.Now().Before(r.at) {
		resp.StatusCode = http.StatusServiceUnavailable
	}
	time.Sleep(45 * time.Millisecond)
	return resp, nil
}

func TestTheGatesLimitsQueueWhereFailsafesRefuse(t *testing.T) {
	for name, c := range map[string]struct {
		before func() failsafe.Policy[*http.Response]
		after  gate.Option
	}{
		"rate":     {func() failsafe.Policy[*http.Response] { return ratelimiter.NewSmooth[*http.Response](2, time.Second) }, gate.Rate(2, time.Second)},
		"bulkhead": {func() failsafe.Policy[*http.Response] { return bulkhead.New[*http.Response](1) }, gate.MaxInFlight(1)},
	} {
		synctest.Test(t, func(t *testing.T) {
			before := &http.Client{Transport: failsafehttp.NewRoundTripper(downFor(0), c.before())}
			after := &http.Client{Transport: &bidehttp.Transport{Base: downFor(0), Gate: must(gate.New(c.after))}}
			theirs, ours := steadily(before, 10, time.Millisecond), steadily(after, 10, time.Millisecond)
			if theirs != 9 || ours != 0 {
				t.Errorf("%s: of 10 calls, failsafe-go loses %d and bide %d", name, theirs, ours)
			}
		})
	}
}

// The policies' last attempts come 15 s after their first, and the calls are far over the budget.
func TestTheBudgetLosesNoCallThatTheOldLibrariesSave(t *testing.T) {
	const gap = 20 * time.Millisecond
	for library, clients := range map[string]func(http.RoundTripper) [2]*http.Client{"go-retryablehttp": beforeAndAfter, "failsafe-go": failsafeAndBide} {
		for _, outage := range secs(5, 14) {
			for i, when := range []string{"before", "after"} {
				synctest.Test(t, func(t *testing.T) {
					if lost := steadily(clients(downFor(outage))[i], int(outage/gap), gap); lost > 0 {
						t.Errorf("%s, %s: an outage of %v loses %d calls", library, when, outage, lost)
					}
				})
			}
		}
	}
}
