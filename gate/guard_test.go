package gate_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit"
)

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestCallThatCannotOutlastAnUnprovenHoldGoesAtOnce(t *testing.T) {
	for name, wrong := range map[string]bidetest.Reply{
		"a stray hint": refusal("3600"),
		"a wrong zero": {Header: http.Header{"Ratelimit": {`"a";r=0;t=3600`}}},
	} {
		virtual(t, name, func(t *testing.T) {
			var events recorder
			client := newNetwork(bidetest.NewScript(wrong, bidetest.Reply{}), rtt).client(nil, newPolicy(t, events.option()))
			get(t.Context(), client, host)
			for range 20 {
				if r := get(within(t, 2*time.Second), client, host); !r.ok() || r.report.Queued > 0 {
					t.Fatalf("got %d, %v after %v", r.status, r.err, r.took)
				}
			}
			if disproved := events.find(bide.EventDisproved, ""); len(disproved) != 1 || disproved[0].Limit.Kind == "" {
				t.Errorf("got %+v, want one event that names the limit", disproved)
			}
		})
	}
}

func TestLastCallGoesByItsOwnDeadlineWhereverItStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("/", bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: time.Second, Style: bidetest.NoHeaders}))
		mux.Handle("/items/999", bidetest.NewScript())
		client := newNetwork(mux, rtt).client(nil, nil)
		var batch sync.WaitGroup
		batch.Go(func() { herd{callers: 100}.run(t.Context(), client) })
		time.Sleep(5 * time.Second)
		r := get(within(t, 6*time.Second), client, host+"/items/999")
		if !r.ok() || r.report.Queued.Round(time.Millisecond) != 4*time.Second {
			t.Errorf("got %d after queueing for %v, want it to keep a third of its time", r.status, r.report.Queued)
		}
		batch.Wait()
	})
}

func TestHoldIsTestedAtWideningGaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewScript(refusal("200"))
		client := newNetwork(server, 0).client(nil, newPolicy(t, bide.MaxAttempts(1)))
		began := time.Now()
		get(t.Context(), client, host)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(90*time.Second, cancel)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { get(ctx, client, host) })
		}
		callers.Wait()
		var sent []time.Duration
		for _, r := range server.Requests() {
			sent = append(sent, r.Time.Sub(began))
		}
		if got := fmt.Sprint(sent); got != "[0s 1s 4s 16s 1m4s]" {
			t.Errorf("requests came at %v", got)
		}
	})
}

func TestProvenHoldEndsACallUnsentAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: time.Hour, Style: bidetest.GitHub}), rtt)
		g := newGate(t)
		client := net.client(g, newPolicy(t, events.option()))
		herd{callers: 1, each: 20}.run(t.Context(), client)
		if r := get(t.Context(), client, host+"/items/1"); r.status != http.StatusForbidden {
			t.Fatalf("got %d, %v; want one call to find out that the quota is enforced", r.status, r.err)
		}
		e, _ := errors.AsType[*bide.Error](get(within(t, rtt/4), client, host+"/items/1").err)
		if e == nil || net.sends.Load() != 21 || time.Until(e.RetryAt) < 59*time.Minute {
			t.Fatalf("got %v after %d sends", e, net.sends.Load())
		}
		ends := events.find(bide.EventEnd, "")
		if e.Limit.Kind != "quota" || !e.Limit.Proven || ends[21].Limit != e.Limit || g.Snapshot()[0].Limit != e.Limit || !strings.Contains(e.Error(), e.Limit.String()) {
			t.Errorf("the error is %q, the event has %v and the snapshot %v", e, ends[21].Limit, g.Snapshot()[0].Limit)
		}
	})
}

func TestThrottledAccountsDoNotShutOutTheOthers(t *testing.T) {
	for _, style := range []bidetest.Style{bidetest.XRateLimit, bidetest.RetryAfter, bidetest.NoHeaders} {
		virtual(t, fmt.Sprint(style), func(t *testing.T) {
			mux := http.NewServeMux()
			for account := range 50 {
				mux.Handle(fmt.Sprint("/accounts/", account, "/"), bidetest.NewLimiter(bidetest.Limits{Limit: 40, Window: time.Minute, Style: style}))
			}
			client := newNetwork(mux, rtt).client(nil, nil)
			var calls sync.WaitGroup
			for i := range 1500 {
				account := []int{i / 2 % 2, 2 + i/2%48}[i%2]
				calls.Go(func() {
					r := get(within(t, 2*time.Second), client, fmt.Sprint(host, "/accounts/", account, "/orders"))
					if account >= 2 && !r.ok() {
						t.Errorf("a quiet account got %d, %v", r.status, r.err)
					}
				})
				time.Sleep(25 * time.Millisecond)
			}
			calls.Wait()
		})
	}
}

func TestQuotaCoversATreeOfNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 100, Window: 5 * time.Second, Style: bidetest.XRateLimit}), rtt)
		client := net.client(nil, nil)
		var calls sync.WaitGroup
		for i := range 1000 {
			calls.Go(func() {
				takesAtMost(t, get(t.Context(), client, fmt.Sprintf("%s/%c/%c/%c/%c", host, 'a'+i%4, 'a'+i/4%4, 'a'+i/16%4, 'a'+i/64%4)), time.Minute)
			})
		}
		calls.Wait()
		atMost(t, "wasted", net.wasted.Load(), 50)
	})
}

func takesAtMost(t *testing.T, r result, d time.Duration) {
	t.Helper()
	if !r.ok() || r.took > d {
		t.Errorf("got %d, %v after %v; want 200 within %v", r.status, r.err, r.took, d)
	}
}

func TestBacklogWaitsOutAnOutage(t *testing.T) {
	for name, options := range map[string][]gate.Option{"": nil, "with a breaker": {gate.Breaker(gate.OpenAt(3, 5))}} {
		virtual(t, name, func(t *testing.T) {
			began := time.Now()
			net := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if since := time.Since(began); since > 5*time.Second && since < 35*time.Second {
					w.WriteHeader(http.StatusBadGateway)
				}
			}), rtt)
			client := net.client(newGate(t, append(options, gate.Rate(10, time.Second))...), nil)
			time.AfterFunc(20*time.Second, func() {
				atMost(t, "a new call took", get(t.Context(), client, host).took, 2*time.Second)
			})
			atLeast(t, "succeeded %", herd{callers: 300}.run(t.Context(), client).percentOK(), 100)
			atMost(t, "sends", net.sends.Load(), 340)
			atMost(t, "time", time.Since(began), 80*time.Second)
		})
	}
}

func TestDeadEndpointsDoNotOpenTheBreakerOnTheHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("/", bidetest.NewScript())
		mux.Handle("/dead/", downFor(time.Hour))
		client := newNetwork(mux, rtt).client(newGate(t, gate.Breaker()), nil)
		dice := rand.New(rand.NewPCG(1, 2))
		var lost atomic.Int64
		var calls sync.WaitGroup
		for range 3000 {
			endpoint := dice.IntN(10)
			calls.Go(func() {
				if endpoint < 3 {
					get(t.Context(), client, fmt.Sprint(host, "/dead/", endpoint))
				} else if !get(t.Context(), client, fmt.Sprint(host, "/well/", endpoint)).ok() {
					lost.Add(1)
				}
			})
			time.Sleep(20 * time.Millisecond)
		}
		calls.Wait()
		atMost(t, "healthy calls lost, of about 2,100", lost.Load(), 21)
	})
}

func TestFortyMachinesWithOneCallEachGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 5, Window: 4 * time.Second, Style: bidetest.RetryAfter}), rtt)
		clients := make([]*http.Client, 40)
		for i := range clients {
			clients[i] = &http.Client{Transport: &bidehttp.Transport{Base: net}}
		}
		atLeast(t, "succeeded %", herd{callers: 40}.run(t.Context(), clients...).percentOK(), 100)
	})
}

func TestIdleKeysAreDroppedThoughNoNewOneComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 1, Window: time.Hour}), 0).client(nil, nil)
		before := testkit.HeapInUse()
		for i := range 5000 {
			get(t.Context(), client, fmt.Sprint("http://", i, ".test/"))
		}
		full := testkit.HeapInUse()
		for range 3 {
			time.Sleep(time.Hour)
			get(t.Context(), client, "http://0.test/")
		}
		atMost(t, "share of the memory that is kept", (testkit.HeapInUse()-before)/(full-before), 0.25)
		client.CloseIdleConnections()
	})
}

func TestFewURLsThatAlwaysFailOrAreRefusedHoldUpNoBatch(t *testing.T) {
	for status, options := range map[int][]gate.Option{http.StatusTooManyRequests: nil, http.StatusBadGateway: {gate.MaxInFlight(8)}} {
		virtual(t, fmt.Sprint(status), func(t *testing.T) {
			server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if n, _ := strconv.Atoi(path.Base(r.URL.Path)); n%50 < 3 && n < 900 {
					w.WriteHeader(status)
				}
			})
			client, began := newNetwork(server, rtt).client(newGate(t, options...), nil), time.Now()
			atLeast(t, "succeeded %", herd{callers: 16, each: 63}.run(t.Context(), client).percentOK(), 94.6)
			atMost(t, "time", time.Since(began), time.Minute)
		})
	}
}

func TestURLsThatAreAlwaysRefusedPaceNoLiveTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bad := func(n int) bool { return n%40 >= 20 && n%40 < 26 }
		server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if n, _ := strconv.Atoi(path.Base(r.URL.Path)); bad(n) {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		client := newNetwork(server, rtt).client(nil, nil)
		all := make(results, 586) // the last six are bad, and no good call follows them
		var calls sync.WaitGroup
		for n := range all {
			time.Sleep(25 * time.Millisecond)
			calls.Go(func() { all[n] = get(t.Context(), client, fmt.Sprint(host, "/items/", n)) })
		}
		calls.Wait()
		for n := len(all) / 2; n < len(all); n++ {
			if r := all[n]; r.report.Queued > 0 || r.took > time.Second || r.ok() == bad(n) {
				t.Fatalf("call %d got %d after %v, of which it queued %v", n, r.status, r.took, r.report.Queued)
			}
		}
	})
}

func TestHealthyCallsDoNotQueueBehindProbesOfBadURLs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if n, _ := strconv.Atoi(path.Base(path.Dir(r.URL.Path))); n >= 100 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		client := newNetwork(server, rtt).client(nil, newPolicy(t, bide.MaxFailures(9)))
		at := func(n int) { get(t.Context(), client, fmt.Sprint(host, "/items/", n, "/file")) }
		for n := range 20 {
			at(n)
		}
		var bad, good sync.WaitGroup
		for n := range 8 {
			time.Sleep(time.Nanosecond) // which fixes their order
			bad.Go(func() { at(100 + n) })
		}
		time.Sleep(2 * time.Second)
		began := time.Now()
		for n := range 25 {
			time.Sleep(time.Nanosecond)
			good.Go(func() { at(50 + n) })
		}
		good.Wait()
		atMost(t, "the healthy calls took", time.Since(began), 6*time.Second)
		bad.Wait()
	})
}

func TestQuotaThatIsNotEnforcedLosesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served atomic.Int64
		server := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Ratelimit", fmt.Sprintf(`"a";r=%d;t=3600`, max(100-served.Add(1), 0)))
		})
		atLeast(t, "succeeded %", herd{callers: 4, each: 100}.run(t.Context(), newNetwork(server, rtt).client(nil, nil)).percentOK(), 100)
	})
}

func TestCostMeantForACostRateIsNotHeldAgainstAQuotaOfRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 600, Window: time.Hour, Style: bidetest.XRateLimit})
		all := herd{callers: 5, each: 20}.run(bide.WithCost(t.Context(), 1000), newNetwork(server, rtt).client(nil, nil))
		atLeast(t, "succeeded %", all.percentOK(), 100)
	})
}

func TestHeldCallKeepsMaxWaitForItsOwnHints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := newPolicy(t, bide.MaxWait(8*time.Second))
		run := func(off bool) float64 {
			transport := &bidehttp.Transport{Base: newNetwork(shedder(2, "2"), rtt), Policy: policy, DisableGate: off}
			return herd{callers: 100, each: 20}.run(t.Context(), &http.Client{Transport: transport}).percentOK()
		}
		atLeast(t, "succeeded %", run(false), run(true)-4)
	})
}

func TestAScriptOutlastsAFiveMinuteWindowWithNoHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := bidetest.Limits{Limit: 1200, Window: 5 * time.Minute, Style: bidetest.NoHeaders}
		client := newNetwork(bidetest.NewLimiter(limits), rtt).client(nil, nil)
		atLeast(t, "succeeded %", herd{callers: 1, each: 1500}.run(t.Context(), client).percentOK(), 100)
	})
}

func TestABlipBeforeAnyAnswerLeavesTimeForSlowWork(t *testing.T) {
	for _, hint := range []string{"", "1", "2"} {
		virtual(t, "Retry-After "+hint, func(t *testing.T) {
			began := time.Now()
			server := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if time.Since(began) < 400*time.Millisecond {
					w.Header().Set("Retry-After", hint)
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				time.Sleep(2 * time.Second)
			})
			ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
			defer cancel()
			atLeast(t, "succeeded %", herd{callers: 300}.run(ctx, newNetwork(server, rtt).client(nil, nil)).percentOK(), 100)
			atMost(t, "time", time.Since(began), 4500*time.Millisecond)
		})
	}
}
