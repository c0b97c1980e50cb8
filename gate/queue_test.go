package gate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit/storetest"
)

// ending returns why a call ended and when to retry, from its report or its error.
func (r result) ending() (bide.Reason, time.Time) {
	if e, ok := errors.AsType[*bide.Error](r.err); ok {
		return e.Reason, e.RetryAt
	}
	return r.report.Reason, r.report.RetryAt
}

func refusal(retryAfter string) bidetest.Reply {
	return bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {retryAfter}}, Body: "slow down"}
}

func TestCallerEndsOnceItsTurnIsKnownToBeTooLate(t *testing.T) {
	for name, style := range quotas {
		virtual(t, name, func(t *testing.T) {
			// Three windows open within MaxWait, and the fourth does not.
			server := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 2 * time.Minute, Style: style})
			all := herd{callers: 100}.run(t.Context(), newNetwork(server, rtt).client(nil, nil))
			if got := all.percentOK(); got != 30 {
				t.Errorf("%v%% succeeded, want 30%%", got)
			}
			for _, r := range all {
				if reason, _ := r.ending(); !r.ok() && (reason != bide.WaitTooLong || r.took > 4*time.Minute+5*time.Second || r.status == 0) {
					t.Fatalf("a call ended with %d, %q after %v; want its refusal, once the last window is spent", r.status, reason, r.took)
				}
			}
		})
	}
	virtual(t, "declared rate", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		all := herd{callers: 50}.run(ctx, newNetwork(bidetest.NewScript(), 0).client(newGate(t, gate.Rate(1, time.Second)), nil))
		atLeast(t, "succeeded %", all.percentOK(), 20)
		for _, r := range all {
			if reason, at := r.ending(); !r.ok() && (reason != bide.Deadline || r.took > 0 || at.IsZero()) {
				t.Fatalf("a call ended with %q after %v, retry at %v; want a deadline at once", reason, r.took, at)
			}
		}
	})
}

func TestQueueEndsWhenAHintPutsItsTurnOutOfReach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewScript(refusal("1"), refusal("1"), refusal("1"), refusal("3600"))
		client := newNetwork(server, rtt).client(nil, nil)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				began := time.Now()
				resp, err := client.Get(host)
				if err != nil {
					t.Error(err)
					return
				}
				defer resp.Body.Close()
				body, err := io.ReadAll(resp.Body)
				report, _ := bidehttp.ReportOf(resp)
				if string(body) != "slow down" || err != nil || report.Reason != bide.WaitTooLong {
					t.Errorf("got %q, %v, %+v; want the last refusal, whole", body, err, report)
				}
				atMost(t, "took", time.Since(began), 2*time.Second)
				atLeast(t, "retry in", time.Until(report.RetryAt), 59*time.Minute)
			})
		}
		wg.Wait()
		atMost(t, "requests", len(server.Requests()), 6) // three refusals are no herd, so the retries go together
	})
}

func TestAbsurdHintDoesNotShutAHostForGood(t *testing.T) {
	for name, first := range map[string]bidetest.Reply{
		"hint":  refusal("31536000"),
		"quota": {Header: http.Header{"Ratelimit": {`"a";r=0;t=31536000`}}},
	} {
		for _, recovers := range []bool{true, false} {
			virtual(t, fmt.Sprint(name, "/recovers ", recovers), func(t *testing.T) {
				server := bidetest.NewScript(first, refusal("31536000"))
				if recovers {
					server = bidetest.NewScript(first, bidetest.Reply{})
				}
				client := newNetwork(server, 0).client(nil, nil)
				get(t.Context(), client, host)
				for i := 1; i <= 120; i++ {
					time.Sleep(10 * time.Second)
					if r := get(t.Context(), client, host); r.ok() != recovers || r.took > time.Millisecond {
						t.Fatalf("after %d s: got %d, %v in %v", 10*i, r.status, r.err, r.took)
					}
				}
				if n := len(server.Requests()); !recovers && n > 32 {
					t.Errorf("%d requests in 20 minutes, want ten as proof and then tests that thin out to one a minute", n)
				}
			})
		}
	}
}

func TestCallerThatRunsOutBehindAGuessedHoldIsToldWhenItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := newPolicy(t, bide.MaxWait(20*time.Second))
		ended, began := 0, time.Now()
		for _, r := range (herd{callers: 50}).run(t.Context(), newNetwork(bidetest.NewScript(bidetest.Reply{Status: 429}), rtt).client(nil, policy)) {
			if reason, retryAt := r.ending(); reason == bide.WaitTooLong {
				ended++
				if end := began.Add(r.took); !retryAt.After(end) {
					t.Fatalf("told to retry at %v, which is not after %v", retryAt, end)
				}
			}
		}
		atLeast(t, "ended in the queue", ended, 30)
	})
}

func TestCapHintsCutsTheGatesHoldToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewScript(refusal("3600"), refusal("3600"), bidetest.Reply{})
		client := newNetwork(server, rtt).client(nil, newPolicy(t, bide.CapHints()))
		for _, r := range (herd{callers: 2}).run(t.Context(), client) {
			if !r.ok() || r.took > bide.DefaultMaxDelay+2*time.Second {
				t.Errorf("got %d after %v", r.status, r.took)
			}
		}
	})
}

func TestStreamOfNewCallersStarvesNoRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Second, Algorithm: bidetest.TokenBucket})
		for _, r := range (herd{callers: 40, each: 30}).run(t.Context(), newNetwork(server, rtt).client(nil, nil)) {
			atMost(t, "a call took", r.took, 25*time.Second)
		}
	})
}

func TestQueueingShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder
		g := newGate(t)
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: time.Minute, Style: bidetest.IETF})
		client := newNetwork(server, 0).client(g, newPolicy(t, events.option()))
		ctx := bidehttp.WithGateKey(t.Context(), "hunter2")
		began := time.Now()
		herd{callers: 1, each: 2}.run(ctx, client)
		done := make(chan results)
		go func() { done <- herd{callers: 2}.run(ctx, client) }()
		time.Sleep(time.Millisecond)

		states := g.Snapshot()
		if len(states) != 1 || g.Waiting() != 2 {
			t.Fatalf("%d waiting, in %+v", g.Waiting(), states)
		}
		if s := states[0]; !strings.HasPrefix(s.Key, host+"#") || strings.Contains(s.Key, "hunter2") ||
			s.Scope != "/items" || s.Open || s.Until.Sub(began) != time.Minute || s.Waiting != 2 {
			t.Errorf("got %+v", s)
		}
		for _, r := range <-done {
			if r.report.Queued.Round(time.Microsecond) != time.Minute || r.report.Waited != r.report.Queued || r.report.Attempts != 1 {
				t.Errorf("got %+v, want a minute in the queue", r.report)
			}
		}
		if waits := events.find(bide.EventWait, bide.CauseGate); len(waits) != 2 || waits[0].Wait != time.Minute || waits[0].Ahead+waits[1].Ahead != 1 {
			t.Errorf("got %+v", waits)
		}
		time.Sleep(3 * time.Minute)
		if states := g.Snapshot(); len(states) != 0 {
			t.Errorf("an idle key was kept: %+v", states)
		}
	})
}

func TestSnapshotGivesThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 5, Window: time.Second, Algorithm: bidetest.TokenBucket, Style: bidetest.NoHeaders})
		herd{callers: 100}.run(t.Context(), newNetwork(server, rtt).client(g, nil))
		if s := g.Snapshot()[0]; s.Pace < 2 || s.Pace > 15 || !s.Open || s.Waiting != 0 {
			t.Errorf("got %+v, want about 5 a second", s)
		}
	})
}

func TestGenericLoopWaitsTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 10 * time.Second}), rtt)
		retrier := bide.Retrier[int]{Gate: new(gate.Gate), Key: "items"}
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				if _, err := retrier.Do(t.Context(), func(context.Context) (int, error) {
					resp, err := (&http.Client{Transport: net}).Get(host)
					if err != nil {
						return 0, err
					}
					return resp.StatusCode, bidehttp.CheckResponse(resp)
				}); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		atMost(t, "wasted", net.wasted.Load(), 22) // as for a hint in the gauntlet, with its tests
	})
}

func TestPanicsFreeTheirPermits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, gate.Rate(1, time.Second))
		hook := bide.OnEvent(func(_ context.Context, e bide.Event) {
			if e.Cause == bide.CauseGate {
				panic("in a hook")
			}
		})
		retrier := bide.Retrier[int]{Gate: g, Policy: newPolicy(t, hook)}
		for _, want := range []string{"in an attempt", "in a hook"} {
			func() {
				defer func() {
					if got := recover(); got != want {
						t.Errorf("recovered %v, want %q", got, want)
					}
				}()
				_, _ = retrier.Do(t.Context(), func(context.Context) (int, error) { panic("in an attempt") })
			}()
		}
		assertEmpty(t, g)
	})
}

// assertEmpty checks that no permit is left: a key with one is never dropped. A timer
// or goroutine that is left fails the synctest bubble.
func assertEmpty(t *testing.T, g *gate.Gate) {
	t.Helper()
	time.Sleep(5 * time.Minute)
	if states := g.Snapshot(); len(states) > 0 || g.Waiting() != 0 {
		t.Errorf("%d still wait, in %+v", g.Waiting(), states)
	}
}

func TestRandomCancellationsStrandNobody(t *testing.T) {
	for seed := range uint64(24) {
		virtual(t, fmt.Sprint(seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 7))
			server := bidetest.NewLimiter(bidetest.Limits{
				Limit: 10, Window: 2 * time.Second, Algorithm: bidetest.Algorithm(dice.IntN(3)), Style: bidetest.Style(dice.IntN(5)),
			})
			net := newNetwork(server, time.Duration(dice.IntN(100))*time.Millisecond)
			var options []gate.Option
			if seed%3 == 0 {
				options = append(options, gate.Rate(8, time.Second))
			}
			gates := []*gate.Gate{newGate(t, options...)}
			if seed%2 == 0 {
				options = append(options, storetest.Share(newStore(4*time.Millisecond), time.Second))
				gates = []*gate.Gate{newGate(t, options...), newGate(t, options...)}
			}

			patient := newPolicy(t, bide.MaxAttempts(8))
			var wg sync.WaitGroup
			for i := range 120 {
				client := net.client(gates[i%len(gates)], patient)
				start, stay := time.Duration(dice.IntN(3000))*time.Millisecond, time.Duration(dice.IntN(8000))*time.Millisecond
				wg.Go(func() {
					time.Sleep(start)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					switch i % 3 {
					case 0:
						defer time.AfterFunc(stay, cancel).Stop()
					case 1:
						ctx, cancel = context.WithTimeout(ctx, stay)
						defer cancel()
					}
					r := get(ctx, client, fmt.Sprint(host, "/", i%2, "/", i))
					if i%3 != 2 {
						atMost(t, "a caller that left took", r.took, stay+2*net.rtt+50*time.Millisecond)
					} else if !r.ok() {
						t.Errorf("a caller that stayed got %d, %v, %+v", r.status, r.err, r.report)
					}
				})
			}
			wg.Wait()
			for _, g := range gates {
				assertEmpty(t, g)
			}
		})
	}
}
