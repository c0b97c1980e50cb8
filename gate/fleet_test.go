package gate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/store"
	"github.com/bide-go/bide/internal/testkit/storetest"
)

const storeTimeout = 500 * time.Millisecond

func newStore(roundTrip time.Duration) *storetest.MemoryStore {
	m := storetest.NewMemory()
	m.Delay(roundTrip)
	return m
}

func takes(t *testing.T, r result, want time.Duration) {
	t.Helper()
	if !r.ok() || (r.took-want).Abs() > time.Second {
		t.Errorf("got %d, %v after %v; want 200 after %v", r.status, r.err, r.took, want)
	}
}

// process is a client with a gate of its own, which it keeps in s. Each is a little further from
// the store, so that no two reach it at one instant.
func (n *network) process(t *testing.T, s store.Store, policy *bide.Policy, options ...gate.Option) *http.Client {
	t.Cleanup(func() { time.Sleep(4 * storeTimeout) }) // an operation may outlive the last call
	s = storetest.Away(s, time.Duration(2+n.dice("distance").IntN(100_000)))
	return n.client(newGate(t, append(options, storetest.Share(s, storeTimeout))...), policy)
}

// twenty has 20 processes of 10 callers start one after another, and returns the requests that they made.
func twenty(t *testing.T, server http.Handler, process func(*network) *http.Client) (all results, requests int64) {
	net := newNetwork(server, 30*time.Millisecond)
	all = make(results, 200)
	var wg sync.WaitGroup
	for p := range 20 {
		client := process(net)
		wg.Go(func() {
			time.Sleep(time.Duration(p) * 200 * time.Millisecond)
			copy(all[10*p:], herd{url: fmt.Sprint(host, "/items/", p), callers: 10}.run(t.Context(), client))
		})
	}
	wg.Wait()
	return all, net.sends.Load()
}

func TestFleetWaitsTogether(t *testing.T) {
	styles := map[string]bidetest.Style{"quota": bidetest.XRateLimit, "hint": bidetest.RetryAfter, "silent": bidetest.NoHeaders}
	for algorithmName, algorithm := range algorithms {
		for styleName, style := range styles {
			virtual(t, algorithmName+"/"+styleName, func(t *testing.T) {
				limits := bidetest.Limits{Limit: 20, Window: 5 * time.Second, Algorithm: algorithm, Style: style}
				store, began := newStore(time.Millisecond), time.Now()
				store.Step(-time.Hour) // which must not matter
				all, requests := twenty(t, bidetest.NewLimiter(limits), func(net *network) *http.Client { return net.process(t, store, nil) })
				atLeast(t, "succeeded %", all.percentOK(), 100)
				if style != bidetest.NoHeaders { // whose probes may miss a whole window
					atMost(t, "time over the ideal", time.Since(began).Seconds()/45, 2)
				}
				if algorithm == bidetest.FixedWindow && style == bidetest.XRateLimit {
					atMost(t, "requests", requests, 212)
				}
				_, apart := twenty(t, bidetest.NewLimiter(limits), func(net *network) *http.Client { return net.client(nil, nil) })
				atMost(t, "refusals, against half of those with no store", requests-200, (apart-200)/2)
			})
		}
	}
}

func TestFortyJobsGetThroughASpentRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 40, Window: 4 * time.Second, Style: bidetest.RetryAfter}), 4*time.Millisecond)
		store, began := newStore(time.Millisecond), time.Now()
		herd{callers: 40}.run(t.Context(), net.client(nil, nil))
		var jobs sync.WaitGroup
		for job := range 40 {
			client := net.process(t, store, nil)
			jobs.Go(func() {
				time.Sleep(time.Duration(job) * 5 * time.Millisecond)
				atLeast(t, "succeeded %", herd{url: fmt.Sprint(host, "/job", job), callers: 1, each: 3}.run(t.Context(), client).percentOK(), 100)
			})
		}
		jobs.Wait()
		atMost(t, "time over the ideal", time.Since(began).Seconds()/12, 1.3)
	})
}

func TestFleetTestsAHoldAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, store := bidetest.NewScript(refusal("200")), newStore(time.Millisecond)
		net, once := newNetwork(server, rtt), newPolicy(t, bide.MaxAttempts(1))
		get(t.Context(), net.process(t, store, once), host)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Second, cancel)
		var processes sync.WaitGroup
		for range 100 {
			client := net.process(t, store, once)
			processes.Go(func() { get(ctx, client, host) })
		}
		processes.Wait()
		atMost(t, "requests", len(server.Requests()), 5)
	})
}

func TestBusyProcessStarvesNoOther(t *testing.T) {
	for name, options := range map[string][]gate.Option{"learned pace": nil, "declared rate": {gate.Rate(10, time.Second)}} {
		virtual(t, name, func(t *testing.T) {
			store := newStore(time.Millisecond)
			net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Second, Algorithm: bidetest.TokenBucket}), rtt)
			batch := make(chan results)
			go func() { batch <- herd{callers: 600}.run(t.Context(), net.process(t, store, nil, options...)) }()
			time.Sleep(5 * time.Second)
			for _, r := range (herd{callers: 1, each: 10}).run(t.Context(), net.process(t, store, nil, options...)) {
				atMost(t, "a call beside the batch took", r.took, 4*time.Second)
			}
			atLeast(t, "succeeded %", (<-batch).percentOK(), 99)
		})
	}
}

func TestOpenKeyIsLookedUpOnceASecond(t *testing.T) {
	ample := func() http.Handler {
		return bidetest.NewLimiter(bidetest.Limits{Limit: 1e6, Window: time.Hour, Style: bidetest.XRateLimit})
	}
	for name, c := range map[string]struct {
		server http.Handler
		more   int // operations to share the quota when it first shows
	}{"no limit": {bidetest.NewScript(), 0}, "ample quota": {ample(), 2}} {
		virtual(t, name, func(t *testing.T) {
			store := newStore(time.Millisecond)
			began := time.Now()
			herd{callers: 20, each: 100}.run(t.Context(), newNetwork(c.server, rtt).process(t, store, nil))
			atMost(t, "store operations", store.Ops(), 1+int(time.Since(began).Seconds())+c.more)
		})
	}
}

func TestWaitingCallersDoNotEachPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(time.Millisecond)
		client := newNetwork(bidetest.NewScript(refusal("60"), bidetest.Reply{}), rtt).process(t, store, newPolicy(t, bide.MaxAttempts(1)))
		get(t.Context(), client, host)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Second, cancel)
		herd{url: host, callers: 500}.run(ctx, client)
		atMost(t, "store operations in 50 s", store.Ops(), 55)
	})
}

func TestCallsGoOnWithoutTheStore(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		virtual(t, fmt.Sprint("frozen ", frozen), func(t *testing.T) {
			var events recorder
			store := newStore(time.Hour)
			if !frozen {
				store.Delay(0)
				store.Fail(errors.New("down"))
			}
			net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 10 * time.Second, Style: bidetest.IETF}), rtt)
			began := time.Now()
			all := herd{callers: 100}.run(t.Context(), net.process(t, store, newPolicy(t, events.option())))
			atLeast(t, "succeeded %", all.percentOK(), 100)
			atMost(t, "time", time.Since(began), 41*time.Second+3*storeTimeout)
			if lost := events.find(bide.EventStoreLost, ""); len(lost) != 1 || lost[0].Err == nil {
				t.Errorf("got %+v, want one event with the cause", lost)
			}
		})
	}
}

func TestSharingResumesWhenTheStoreIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder
		store := newStore(0)
		server := bidetest.NewScript(bidetest.Reply{}, bidetest.Reply{}, refusal("3600"))
		net := newNetwork(server, rtt)
		first := net.process(t, store, newPolicy(t, events.option()))

		store.Fail(errors.New("down"))
		get(t.Context(), first, host)
		store.Fail(nil)
		time.Sleep(2 * time.Second)
		get(t.Context(), first, host)
		if lost, back := events.find(bide.EventStoreLost, ""), events.find(bide.EventStoreRestored, ""); len(lost) != 1 || len(back) != 1 {
			t.Errorf("the store was lost %d times and back %d times, want once each", len(lost), len(back))
		}

		time.Sleep(2 * time.Second)
		other := net.process(t, store, nil)
		for range 10 {
			get(t.Context(), other, host)
		}
		if r := get(t.Context(), first, host); r.status != 0 {
			t.Errorf("got %d; want the other's refusals to end the call unsent", r.status)
		}
	})
}

func TestFarProcessGetsItsTurnBesideABusyNearOne(t *testing.T) {
	for name, c := range map[string]struct {
		limits  bidetest.Limits
		options []gate.Option
	}{
		"declared rate": {bidetest.Limits{Limit: 1e6, Window: time.Second}, []gate.Option{gate.Rate(200, time.Second)}},
		"quota":         {bidetest.Limits{Limit: 200, Window: time.Second, Style: bidetest.IETF}, nil},
		"learned pace":  {bidetest.Limits{Limit: 200, Window: time.Second, Algorithm: bidetest.TokenBucket}, nil},
	} {
		virtual(t, name, func(t *testing.T) {
			store, net := newStore(time.Millisecond), newNetwork(bidetest.NewLimiter(c.limits), 10*time.Millisecond)
			batch := make(chan results)
			go func() {
				batch <- herd{callers: 20, each: 100}.run(t.Context(), net.process(t, store, nil, c.options...))
			}()
			time.Sleep(2 * time.Second)
			// A far call may be refused like any other, so each attempt's turn is timed apart.
			var since time.Time
			turns := newPolicy(t, bide.OnEvent(func(_ context.Context, e bide.Event) {
				if e.Kind == bide.EventAttempt {
					atMost(t, "a far attempt waited", time.Since(since), 1500*time.Millisecond)
				} else if e.Cause == bide.CauseHint {
					since = time.Now().Add(e.Wait)
				}
			}))
			far := net.process(t, storetest.Away(store, 40*time.Millisecond), turns, c.options...)
			for range 5 {
				since = time.Now()
				atLeast(t, "far calls that succeeded %", herd{callers: 1}.run(t.Context(), far).percentOK(), 100)
			}
			atLeast(t, "succeeded %", (<-batch).percentOK(), 100)
		})
	}
}

func TestCostRateIsTheFleets(t *testing.T) {
	fleet := func(t *testing.T, server http.Handler) (clients []*http.Client) {
		store, net := newStore(time.Millisecond), newNetwork(server, 0)
		for range 4 {
			clients = append(clients, net.process(t, store, nil, gate.CostRate(4000, 10*time.Second)))
		}
		return clients
	}
	virtual(t, "a herd keeps to it", func(t *testing.T) {
		server, began := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 10 * time.Second, Algorithm: bidetest.SlidingWindow}), time.Now()
		herd{callers: 40}.run(bide.WithCost(t.Context(), 400), fleet(t, server)...)
		if admitted, refused := server.Totals(); admitted != 40 || refused > 0 || time.Since(began) > 35*time.Second {
			t.Errorf("%d were admitted and %d refused in %v", admitted, refused, time.Since(began))
		}
	})
	virtual(t, "traffic under it is not held", func(t *testing.T) {
		clients := fleet(t, bidetest.NewScript())
		for i := range 1200 {
			time.Sleep(17 * time.Millisecond)
			atMost(t, "a call took", get(bide.WithCost(t.Context(), 6), clients[i%len(clients)], host).took, 50*time.Millisecond)
		}
	})
}

func TestMaxInFlightStaysWithEachProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(time.Millisecond)
		net := newNetwork(bidetest.NewScript(bidetest.Reply{Delay: 10 * time.Second}), 0)
		options := []gate.Option{gate.MaxInFlight(2), gate.Rate(100, time.Second)}
		time.AfterFunc(9*time.Second, func() {
			if n := net.sends.Load(); n != 4 {
				t.Errorf("%d in flight, want 2 for each process", n)
			}
		})
		all := herd{callers: 8}.run(t.Context(), net.process(t, store, nil, options...), net.process(t, store, nil, options...))
		atLeast(t, "succeeded %", all.percentOK(), 100)
	})
}

func TestBreakerStaysWithEachProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, options := newStore(time.Millisecond), []gate.Option{gate.Breaker(), gate.Rate(100, time.Second)}
		healed := time.Now().Add(10 * time.Second)
		broken := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if time.Now().Before(healed) {
				w.WriteHeader(http.StatusBadGateway)
			}
		}), 0).process(t, store, newPolicy(t, bide.MaxAttempts(1)), options...)
		all := herd{callers: 1, each: 70}.run(t.Context(), broken)
		if reason, _ := all[69].ending(); reason != bide.BreakerOpen {
			t.Fatalf("the last call ended with %q", reason)
		}
		other := newNetwork(bidetest.NewScript(), 0).process(t, store, nil, options...)
		takes(t, get(t.Context(), other, host), 0)

		time.Sleep(time.Minute)
		takes(t, get(t.Context(), other, host), 0)
		time.Sleep(100 * time.Millisecond)
		takes(t, get(t.Context(), broken, host), 0)
	})
}
