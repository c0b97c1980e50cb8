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
	"github.com/bide-go/bide/internal/testkit/storetest"
)

func TestFrozenStoreDoesNotHoldAReplyPastItsDeadline(t *testing.T) {
	for _, status := range []int{200, 429} {
		virtual(t, fmt.Sprint(status), func(t *testing.T) {
			store := newStore(0)
			net := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				store.Delay(time.Hour)
				w.Header().Set("Ratelimit", `"a";r=5;t=9`)
				w.WriteHeader(status)
			}), rtt)
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			r := get(ctx, net.process(t, store, nil), host)
			if r.status != status || ctx.Err() != nil {
				t.Errorf("got %d, %v after %v; want the reply while its body can be read", r.status, r.err, r.took)
			}
		})
	}
}

func TestHoldFromBeforeTheStoreAnsweredKeepsItsLength(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, -20 * time.Second, time.Hour} {
		virtual(t, fmt.Sprint(skew), func(t *testing.T) {
			store := newStore(0)
			store.Step(skew)
			store.Fail(errors.New("down"))
			g := newGate(t, storetest.Share(store, storeTimeout))
			client := newNetwork(bidetest.NewScript(refusal("30"), bidetest.Reply{}), 0).client(g, newPolicy(t, bide.MaxAttempts(1)))
			began := time.Now()
			get(t.Context(), client, host)
			store.Fail(nil)
			time.Sleep(2 * time.Second)
			get(t.Context(), client, "http://other.test") // finds the store back
			time.Sleep(2 * time.Second)
			if until := g.Snapshot()[0].Until; until.Sub(began).Round(time.Second) != 30*time.Second {
				t.Errorf("the hold ends after %v, want the hint", until.Sub(began))
			}
		})
	}
}

func TestWhatWasLearnedWithoutTheStoreSurvivesItsReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(time.Millisecond)
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 40, Window: time.Minute, Style: bidetest.IETF})
		net := newNetwork(server, rtt)
		first, second := net.process(t, store, nil), net.process(t, store, nil)
		herd{callers: 1, each: 2}.run(t.Context(), first)
		herd{callers: 1, each: 2}.run(t.Context(), second)

		store.Fail(errors.New("down"))
		time.AfterFunc(5*time.Second, func() { store.Fail(nil) })
		time.AfterFunc(7*time.Second, func() { get(t.Context(), first, host+"/items/0") })
		time.AfterFunc(9*time.Second, func() { get(t.Context(), first, host+"/items/0") })
		time.AfterFunc(11*time.Second, func() { get(t.Context(), second, host+"/items/0") })
		herd{callers: 70}.run(t.Context(), first)
		time.Sleep(time.Minute)
		_, refused := server.Totals()
		atMost(t, "refused", refused, 2) // the first never saw the second's two calls
	})
}

func TestCallerThatLeavesWhileTheStoreIsAskedTakesNoQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(100 * time.Millisecond)
		mux := http.NewServeMux()
		mux.Handle("/", bidetest.NewLimiter(bidetest.Limits{Limit: 12, Window: time.Hour, Style: bidetest.IETF}))
		mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(3 * time.Second) })
		client := newNetwork(mux, rtt).process(t, store, nil)
		go get(t.Context(), client, host+"/slow") // a lone caller would go, and read the quota again
		herd{callers: 1, each: 2}.run(t.Context(), client)
		go get(t.Context(), client, host+"/items/2")
		synctest.Wait() // its operation takes 100 ms, and the herd's is the next
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(150*time.Millisecond, cancel)
		herd{callers: 9}.run(ctx, client)
		time.Sleep(2 * time.Second)
		all := herd{callers: 5}.run(t.Context(), client)
		atLeast(t, "succeeded %", all.percentOK(), 100)
		atMost(t, "mean time", all.mean(), time.Second)
		time.Sleep(2 * time.Second) // for the slow call
	})
}

func TestSlowRateOfOneProcessShutsOutNoOther(t *testing.T) {
	for name, options := range map[string][]gate.Option{"a faster rate": {gate.Rate(10, time.Second)}, "no rate": nil} {
		virtual(t, name, func(t *testing.T) {
			store, net := newStore(0), newNetwork(bidetest.NewScript(), 0)
			get(t.Context(), net.process(t, store, nil, gate.Rate(1, 24*time.Hour)), host)
			time.Sleep(6 * time.Hour)
			if r := get(t.Context(), net.process(t, store, nil, options...), host); !r.ok() {
				t.Error(r.err)
			}
		})
	}
}

func TestStepOfTheStoresClockLengthensNoHold(t *testing.T) {
	for _, step := range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
		virtual(t, fmt.Sprint("healthy calls, ", step), func(t *testing.T) {
			store := newStore(time.Millisecond)
			server := bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 5 * time.Second, Style: bidetest.IETF})
			net, rate, began := newNetwork(server, rtt), gate.Rate(10, time.Second), time.Now()
			time.AfterFunc(7*time.Second, func() { store.Step(step) })
			all := herd{callers: 10, each: 8}.run(t.Context(), net.process(t, store, nil, rate), net.process(t, store, nil, rate))
			atLeast(t, "succeeded %", all.percentOK(), 100)
			atMost(t, "time", time.Since(began), 20*time.Second)
			_, refused := server.Totals()
			atMost(t, "refused", refused, 3) // one for each reset
		})
		virtual(t, fmt.Sprint("a hint, ", step), func(t *testing.T) {
			store := newStore(time.Millisecond)
			net := newNetwork(bidetest.NewScript(refusal("60"), bidetest.Reply{}), 0)
			client := net.process(t, store, newPolicy(t, bide.MaxAttempts(1)))
			get(t.Context(), client, host)
			time.Sleep(20 * time.Second)
			store.Step(step)
			var events recorder
			takesAtMost(t, get(t.Context(), net.process(t, store, newPolicy(t, events.option())), host), time.Second+rtt)
			for _, wait := range events.find(bide.EventWait, bide.CauseGate) {
				atMost(t, "the hold that a new process finds", wait.Wait, time.Minute)
			}
			atMost(t, "reports of a lost store", len(events.find(bide.EventStoreLost, "")), 0)
		})
	}
	virtual(t, "nobody sees the step back", func(t *testing.T) {
		store, net := newStore(0), newNetwork(bidetest.NewScript(refusal("400"), bidetest.Reply{}), 0)
		get(t.Context(), net.process(t, store, nil, gate.Rate(1, 5*time.Second)), host)
		time.Sleep(410 * time.Second)
		store.Step(-10 * time.Minute)
		takesAtMost(t, get(t.Context(), net.process(t, store, nil, gate.Rate(1, 5*time.Second)), host), 6*time.Second) // one slot
	})
}

func TestStoreIsNoReasonForACallToFail(t *testing.T) {
	for _, latency := range []time.Duration{time.Millisecond, 130 * time.Millisecond, time.Second, time.Hour} {
		for name, c := range map[string]struct {
			policy   []bide.Option
			deadline time.Duration
		}{
			"MaxWait(0)":     {[]bide.Option{bide.MaxWait(0)}, time.Hour},
			"short deadline": {nil, 200 * time.Millisecond},
		} {
			virtual(t, fmt.Sprint(name, " at ", latency), func(t *testing.T) {
				store := newStore(latency)
				server := bidetest.NewLimiter(bidetest.Limits{Limit: 90, Window: time.Hour, Style: bidetest.IETF})
				net := newNetwork(server, rtt)
				var fleet sync.WaitGroup
				for range 4 {
					client := net.process(t, store, newPolicy(t, c.policy...))
					fleet.Go(func() {
						for range 20 {
							ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
							if r := get(ctx, client, host); !r.ok() || ctx.Err() != nil {
								t.Errorf("got %d, %v after %v", r.status, r.err, r.took)
							}
							cancel()
						}
					})
				}
				fleet.Wait()
				time.Sleep(time.Minute) // for the replies to be stored
			})
		}
	}
}

func TestStoreThatFreezesWhileACallIsQueuedDoesNotCostItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(0)
		time.AfterFunc(700*time.Millisecond, func() { store.Freeze() })
		client := newNetwork(bidetest.NewScript(), rtt).process(t, store, nil, gate.Rate(1, 800*time.Millisecond))
		get(t.Context(), client, host)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if r := get(ctx, client, host); !r.ok() || ctx.Err() != nil {
			t.Errorf("got %d, %v after %v", r.status, r.err, r.took)
		}
	})
}

func TestStoreThatIsAlwaysOverItsTimeoutIsLostOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder
		store := newStore(2 * storeTimeout)
		client := newNetwork(bidetest.NewScript(), rtt).process(t, store, newPolicy(t, events.option()), gate.Rate(100, time.Second))
		all := herd{callers: 1, each: 200}.run(t.Context(), client)
		atMost(t, "mean time", all[5:].mean(), 2*rtt)
		if lost, back := events.find(bide.EventStoreLost, ""), events.find(bide.EventStoreRestored, ""); len(lost) != 1 || len(back) != 0 {
			t.Errorf("got the events %+v and %+v, want one loss", lost, back)
		}
		time.Sleep(2 * storeTimeout) // for the last attempt to reach it
	})
}

func TestSlotsDoNotPileUpDuringTheFirstLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: 500 * time.Millisecond, Algorithm: bidetest.SlidingWindow})
		store := newStore(400 * time.Millisecond)
		herd{callers: 6}.run(t.Context(), newNetwork(server, 0).process(t, store, nil, gate.Rate(2, time.Second)))
		_, refused := server.Totals()
		atMost(t, "refused", refused, 0)
	})
}
