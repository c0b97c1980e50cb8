package gate_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func TestRetryIsNotJudgedByTheQueueThatItOvertakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n atomic.Int64
		flaky := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if n.Add(1)%20 == 0 {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		client := newNetwork(flaky, rtt).client(newGate(t, gate.Rate(10, time.Second)), newPolicy(t, bide.TotalTimeout(10*time.Second)))
		atLeast(t, "succeeded %", herd{callers: 60, each: 10}.run(t.Context(), client).percentOK(), 100)
	})
}

func TestResetOfARefusalIsForgottenOnceCallsGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spent := bidetest.Reply{Status: 429, Header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"3600"}}}
		client := newNetwork(bidetest.NewScript(bidetest.Reply{}, spent, bidetest.Reply{}, bidetest.Reply{Status: 502}, bidetest.Reply{}), rtt).client(nil, nil)
		for range 3 {
			get(t.Context(), client, host)
		}
		if r := get(t.Context(), client, host); !r.ok() {
			t.Errorf("got %d, %+v; want the 502 retried", r.status, r.report)
		}
	})
}

func TestIdleTimeIsNotTakenForASlowServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 50, Window: time.Second, Style: bidetest.RetryAfter})
		client := newNetwork(server, 20*time.Millisecond).client(nil, newPolicy(t, bide.TotalTimeout(30*time.Second)))
		for range 8 {
			herd{callers: 60}.run(t.Context(), client)
			time.Sleep(30 * time.Second)
		}
		atLeast(t, "succeeded %", herd{callers: 500}.run(t.Context(), client).percentOK(), 99) // 10 s of quota
	})
}

func TestTurnIsNotWorkedOutFromTwoQuotasMixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		began, used := time.Now(), map[[2]int]int{}
		server := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			second := int(time.Since(began).Seconds())
			quotas := []struct {
				name          string
				limit, window int
			}{{"Burst", 5, 1}, {"Sustained", 100, 120}}
			full := used[[2]int{1, second}] == 5 || used[[2]int{120, second / 120}] == 100
			for _, q := range quotas {
				period := [2]int{q.window, second / q.window}
				if !full {
					used[period]++
				}
				w.Header().Set("X-Ratelimit-Limit-"+q.name, fmt.Sprint(q.limit))
				w.Header().Set("X-Ratelimit-Remaining-"+q.name, fmt.Sprint(q.limit-used[period]))
				w.Header().Set("X-Ratelimit-Reset-"+q.name, fmt.Sprint(q.window-second%q.window))
			}
			if full {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		// The last call's turn comes after 130 s.
		atLeast(t, "succeeded %", herd{callers: 150}.run(t.Context(), newNetwork(server, rtt).client(nil, nil)).percentOK(), 100)
	})
}

func TestLimitOutlastsAnHourWhileCallersWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 2 * time.Hour, Style: bidetest.IETF}), rtt)
		client := net.client(nil, newPolicy(t, bide.MaxWait(24*time.Hour)))
		atLeast(t, "succeeded %", herd{callers: 60}.run(t.Context(), client).percentOK(), 100)
		atMost(t, "wasted", net.wasted.Load(), 120) // each call that waits may be a test, but only one in a minute
	})
}

func TestLastAttemptsSpeedUpAfterAPoorWindow(t *testing.T) {
	for _, attempts := range []int{2, 3} {
		virtual(t, fmt.Sprint(attempts, " attempts"), func(t *testing.T) {
			var n atomic.Int64
			var failed sync.Map // no call fails twice, so that only the gate can lose one
			flaky := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if attempts == 3 && n.Add(1) > 100 && n.Load()%8 == 0 {
					if _, again := failed.LoadOrStore(r.URL.Path, true); !again {
						w.WriteHeader(http.StatusBadGateway)
					}
				}
			})
			net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 100, Window: time.Minute, Style: bidetest.RetryAfter, Handler: flaky}), rtt)
			herd{callers: 98}.run(t.Context(), net.client(nil, nil)) // somebody else leaves 2 of this window
			began := time.Now()
			all := herd{callers: 80}.run(t.Context(), net.client(nil, newPolicy(t, bide.MaxAttempts(attempts))))
			atLeast(t, "succeeded %", all.percentOK(), 97)
			atMost(t, "time", time.Since(began), 4*time.Minute) // last attempts take two windows to speed up
		})
	}
}

func TestRefusalWithALimitOfZeroSlowsTheCallersThatMetIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		okta := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer running.Add(-1)
			state := func(limit, remaining, reset string) {
				w.Header().Set("X-Rate-Limit-Limit", limit)
				w.Header().Set("X-Rate-Limit-Remaining", remaining)
				w.Header().Set("X-Rate-Limit-Reset", reset)
			}
			if running.Add(1) > 10 {
				state("0", "0", "5")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			state("6000", "5000", "50")
			time.Sleep(200 * time.Millisecond)
		})
		atLeast(t, "succeeded %", herd{callers: 100, each: 6}.run(t.Context(), newNetwork(okta, rtt).client(nil, nil)).percentOK(), 97)
	})
}
