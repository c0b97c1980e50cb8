package gate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

// weighed makes a call whose cost the server can read from its query.
func weighed(ctx context.Context, client *http.Client, cost int) result {
	return get(bide.WithCost(ctx, cost), client, fmt.Sprint(host, "/work?", cost))
}

func costOf(r *http.Request) int {
	n, _ := strconv.Atoi(r.URL.RawQuery)
	return n
}

// twoQuotas allows 20 requests and 1,000 of some other unit in each minute.
func twoQuotas(state func(h http.Header, requests, units, reset int)) http.Handler {
	var mu sync.Mutex
	began, used := time.Now(), map[int][2]int{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		second := int(time.Since(began).Seconds())
		now := used[second/60]
		fits := now[0] < 20 && now[1]+costOf(r) <= 1000
		if fits {
			now = [2]int{now[0] + 1, now[1] + costOf(r)}
			used[second/60] = now
		}
		if state(w.Header(), 20-now[0], 1000-now[1], 60-second%60); !fits {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

var twoQuotaStyles = map[string]func(h http.Header, requests, units, reset int){
	"named headers": func(h http.Header, requests, units, reset int) {
		for name, quota := range map[string][2]int{"Requests": {20, requests}, "Tokens": {1000, units}} {
			h.Set("X-Ratelimit-Limit-"+name, fmt.Sprint(quota[0]))
			h.Set("X-Ratelimit-Remaining-"+name, fmt.Sprint(quota[1]))
			h.Set("X-Ratelimit-Reset-"+name, fmt.Sprint(reset))
		}
	},
	"IETF units": func(h http.Header, requests, units, reset int) {
		h.Set("Ratelimit-Policy", `"a";q=20;w=60, "b";q=1000;w=60;qu="content-bytes"`)
		h.Set("Ratelimit", fmt.Sprintf(`"a";r=%d;t=%d, "b";r=%d;t=%[2]d`, requests, reset, units))
	},
}

func TestEachQuotaIsFollowedInItsOwnUnit(t *testing.T) {
	for name, style := range twoQuotaStyles {
		// Cheap calls run out of requests, and costly ones out of the other unit.
		for cost, minutes := range map[int]time.Duration{5: 1, 100: 3} {
			virtual(t, fmt.Sprint(name, "/", cost), func(t *testing.T) {
				net := newNetwork(twoQuotas(style), rtt)
				client, began := net.client(nil, nil), time.Now()
				weighed(t.Context(), client, cost)
				var calls sync.WaitGroup
				for range 39 {
					calls.Go(func() {
						if r := weighed(t.Context(), client, cost); !r.ok() {
							t.Errorf("got %d, %v", r.status, r.err)
						}
					})
				}
				calls.Wait()
				atMost(t, "requests", net.sends.Load(), 40)
				atMost(t, "time", time.Since(began), minutes*time.Minute+5*time.Second)
			})
		}
	}
}

func TestCallThatCanNeverFitEndsAtOnce(t *testing.T) {
	for name, options := range map[string][]gate.Option{"stated": nil, "declared": {gate.CostRate(1000, time.Minute)}} {
		virtual(t, name, func(t *testing.T) {
			net := newNetwork(twoQuotas(twoQuotaStyles["named headers"]), rtt)
			client := net.client(newGate(t, options...), nil)
			weighed(t.Context(), client, 1)
			r := weighed(t.Context(), client, 1001)
			e, ok := errors.AsType[*bide.Error](r.err)
			if !ok || e.Reason != bide.TooCostly || r.took > 0 || net.sends.Load() != 1 || !strings.Contains(e.Detail, "1001 can never fit in a limit of 1000") {
				t.Errorf("got %v after %v and %d sends", r.err, r.took, net.sends.Load())
			}
		})
	}
}

func TestCostRateHoldsInEveryPeriodAndStarvesNoCostlyCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		spent := map[time.Time]int{}
		server := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			spent[time.Now()] += costOf(r)
			sum := 0
			for at, cost := range spent {
				if time.Since(at) < 10*time.Second {
					sum += cost
				}
			}
			atMost(t, "cost in a period", sum, 100)
		})
		client := newNetwork(server, rtt).client(newGate(t, gate.CostRate(100, 10*time.Second)), nil)
		var cheap sync.WaitGroup
		for range 5 {
			cheap.Go(func() {
				for range 60 {
					weighed(t.Context(), client, 3)
				}
			})
		}
		time.Sleep(15 * time.Second)
		if r := weighed(t.Context(), client, 100); !r.ok() || r.took > 22*time.Second {
			t.Errorf("the costly call got %d, %v after %v", r.status, r.err, r.took)
		}
		cheap.Wait()
	})
}

func TestHigherPriorityGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewScript()
		client := newNetwork(server, 0).client(newGate(t, gate.Rate(10, time.Second)), nil)
		get(t.Context(), client, host+"/first")
		var calls sync.WaitGroup
		for i, priority := range []int{0, -1, 5, 0, 5, 1} {
			calls.Go(func() { get(bide.WithPriority(t.Context(), priority), client, fmt.Sprint(host, "/", i)) })
			synctest.Wait()
		}
		calls.Wait()
		var order []string
		for _, r := range server.Requests()[1:] {
			order = append(order, strings.TrimPrefix(r.URL, host))
		}
		if want := []string{"/2", "/4", "/5", "/0", "/3", "/1"}; !slices.Equal(order, want) {
			t.Errorf("got %v, want %v", order, want)
		}
	})
}

func TestPriorityOvertakesAnOldBatchAndStarvesNobody(t *testing.T) {
	for name, c := range map[string]struct {
		crowd, one int
		within     time.Duration
	}{"a high one": {0, 1, 250 * time.Millisecond}, "a low one": {1, 0, 2 * time.Minute}} {
		virtual(t, name, func(t *testing.T) {
			client := newNetwork(bidetest.NewScript(), 0).client(newGate(t, gate.Rate(10, time.Second)), nil)
			done := make(chan results)
			go func() { done <- herd{callers: 200, each: 12}.run(bide.WithPriority(t.Context(), c.crowd), client) }()
			time.Sleep(time.Minute)
			if r := get(bide.WithPriority(t.Context(), c.one), client, host); !r.ok() || r.took > c.within {
				t.Errorf("got %d, %v after %v", r.status, r.err, r.took)
			}
			atLeast(t, "succeeded %", (<-done).percentOK(), 100)
		})
	}
}

func TestAttemptIsInFlightUntilItsBodyEnds(t *testing.T) {
	for name, end := range map[string]func(io.ReadCloser, context.CancelFunc){
		"closed":    func(body io.ReadCloser, _ context.CancelFunc) { body.Close() },
		"read":      func(body io.ReadCloser, _ context.CancelFunc) { _, _ = io.ReadAll(body) },
		"cancelled": func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() },
	} {
		virtual(t, name, func(t *testing.T) {
			g := newGate(t, gate.MaxInFlight(1))
			// The retry shows that a call does not wait for its own earlier attempt.
			client := newNetwork(bidetest.NewScript(bidetest.Reply{Status: 502, Body: "down"}, bidetest.Reply{Body: "data"}), 0).client(g, nil)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, host, nil)
			resp, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(time.Minute, func() { end(resp.Body, cancel) })
			if r := get(t.Context(), client, host); !r.ok() || r.report.Queued != time.Minute {
				t.Errorf("got %d, %v, %+v; want a minute in the queue", r.status, r.err, r.report)
			}
			resp.Body.Close()
			assertEmpty(t, g)
		})
	}
}

func TestInFlightStaysUnderADeclaredOrStatedLimit(t *testing.T) {
	for name, options := range map[string][]gate.Option{"declared": {gate.MaxInFlight(4)}, "stated": nil} {
		virtual(t, name, func(t *testing.T) {
			var running atomic.Int64
			client := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				defer running.Add(-1)
				n := running.Add(1)
				atMost(t, "in flight", n, 4)
				if options == nil {
					w.Header().Set("Ratelimit-Policy", `"c";q=4;qu="concurrent-requests"`)
					w.Header().Set("Ratelimit", fmt.Sprintf(`"c";r=%d`, 4-n))
				}
				time.Sleep(time.Second)
			}), 0).client(newGate(t, options...), nil)
			herd{callers: 2}.run(t.Context(), client)
			began := time.Now()
			atLeast(t, "succeeded %", herd{callers: 40}.run(t.Context(), client).percentOK(), 100)
			atMost(t, "time", time.Since(began).Round(time.Microsecond), 10*time.Second)
		})
	}
}

func TestBadWeightsAreRefused(t *testing.T) {
	for want, option := range map[string]gate.Option{
		"CostRate(0, 1s)": gate.CostRate(0, time.Second), "CostRate(1, 0s)": gate.CostRate(1, 0), "MaxInFlight(0)": gate.MaxInFlight(0),
	} {
		if _, err := gate.New(option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}
