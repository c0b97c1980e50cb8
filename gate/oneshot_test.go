package gate_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/store"
)

// xargs makes 150 calls, each from a process of its own and so many at a time. It returns how long
// they took. A nil store is none.
func (n *network) xargs(t *testing.T, s store.Store, atOnce int) time.Duration {
	const startUp = 10 * time.Millisecond
	policy, began := newPolicy(t, bide.MaxFailures(9)), time.Now()
	all := make(results, 150)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for w := range atOnce {
		workers.Go(func() {
			time.Sleep(time.Duration(w) * time.Millisecond)
			for i := taken.Add(1) - 1; i < int64(len(all)); i = taken.Add(1) - 1 {
				client := n.client(nil, policy)
				if s != nil {
					client = n.process(t, s, policy)
				}
				all[i] = get(t.Context(), client, fmt.Sprint(host, "/items/", i))
				time.Sleep(startUp + time.Duration(i))
			}
		})
	}
	workers.Wait()
	atLeast(t, "succeeded %", all.percentOK(), 100)
	return time.Since(began)
}

// lifted admits 5 requests in 4 s at first, then fails until upAt, and then has no limit.
func lifted(style bidetest.Style, upAt time.Duration) http.Handler {
	limiter, began := bidetest.NewLimiter(bidetest.Limits{Limit: 5, Window: 4 * time.Second, Style: style}), time.Now()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch at := time.Since(began); {
		case at < 10*time.Second:
			limiter.ServeHTTP(w, r)
		case at < upAt:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
}

func strays() http.Handler {
	var requests atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := requests.Add(1); n%10 == 0 && n <= 30 {
			w.Header().Set("Retry-After", "5")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

// A process that makes one call learns next to nothing, so all that corrects a wrong belief must
// be in the store.
func TestProcessesOfOneCallShakeOffAWrongBelief(t *testing.T) {
	window := func(style bidetest.Style) func() http.Handler {
		return func() http.Handler {
			return bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 4 * time.Second, Style: style})
		}
	}
	for name, server := range map[string]func() http.Handler{
		"one in ten is shed with a hint":  func() http.Handler { return shedder(10, "2") },
		"one in five is shed with a hint": func() http.Handler { return shedder(5, "3") },
		"one in five is shed":             func() http.Handler { return shedder(5, "") },
		"three stray hints":               strays,
		"a limit is lifted":               func() http.Handler { return lifted(bidetest.RetryAfter, 0) },
		"a silent limit is lifted":        func() http.Handler { return lifted(bidetest.NoHeaders, 0) },
		"a limit ends in an outage":       func() http.Handler { return lifted(bidetest.RetryAfter, 20*time.Second) },
		"a limit":                         window(bidetest.RetryAfter),
		"a silent limit":                  window(bidetest.NoHeaders),
	} {
		for _, atOnce := range []int{1, 8, 30} {
			virtual(t, fmt.Sprint(name, "/", atOnce), func(t *testing.T) {
				apart := newNetwork(server(), 5*time.Millisecond).xargs(t, nil, atOnce)
				shared := newNetwork(server(), 5*time.Millisecond).xargs(t, newStore(time.Millisecond), atOnce)
				atMost(t, "time", shared, 2*apart+3*time.Second)
			})
		}
	}
}
