package gate_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

var (
	algorithms = map[string]bidetest.Algorithm{"fixed": bidetest.FixedWindow, "sliding": bidetest.SlidingWindow, "bucket": bidetest.TokenBucket}
	quotas     = map[string]bidetest.Style{"x-ratelimit": bidetest.XRateLimit, "ietf": bidetest.IETF, "github": bidetest.GitHub}
)

func TestWorkersWithAQuotaAreNeverRefused(t *testing.T) {
	for name, style := range quotas {
		virtual(t, name, func(t *testing.T) {
			server := bidetest.NewLimiter(bidetest.Limits{Limit: 100, Window: time.Minute, Style: style})
			all := herd{callers: 10, each: 35}.run(t.Context(), newNetwork(server, 80*time.Millisecond).client(nil, nil))
			atLeast(t, "succeeded %", all.percentOK(), 100)
			_, refused := server.Totals()
			atMost(t, "refused", refused, 0)
		})
	}
}

func TestSlowRepliesDoNotStallTheHerd(t *testing.T) {
	for name, style := range map[string]bidetest.Style{"quota": bidetest.XRateLimit, "hint": bidetest.RetryAfter} {
		for _, work := range []time.Duration{2 * time.Second, 20 * time.Second} {
			virtual(t, fmt.Sprint(name, "/", work), func(t *testing.T) {
				slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(work) })
				net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 30, Window: 10 * time.Second, Style: style, Handler: slow}), 100*time.Millisecond)
				began := time.Now()
				atLeast(t, "succeeded %", herd{callers: 180}.run(t.Context(), net.client(nil, nil)).percentOK(), 99)
				atMost(t, "time", time.Since(began), 65*time.Second+work)
				atMost(t, "wasted", net.wasted.Load(), 45)
			})
		}
	}
}

func TestBucketSmallerThanItsRoundedResetIsKeptBusy(t *testing.T) {
	virtual(t, "20 a second, 5 at once", func(t *testing.T) {
		limits := bidetest.Limits{Limit: 20, Window: time.Second, Burst: 5, Algorithm: bidetest.TokenBucket, Style: bidetest.XRateLimit}
		net := newNetwork(bidetest.NewLimiter(limits), 5*time.Millisecond)
		began := time.Now()
		atLeast(t, "succeeded %", herd{callers: 205}.run(t.Context(), net.client(nil, nil)).percentOK(), 100)
		atMost(t, "time", time.Since(began), 13*time.Second) // waiting out each reset takes 40 s
		atMost(t, "wasted", net.wasted.Load(), 4)            // one round of tests, which double until they are refused
	})
}

func TestQuotaStatedOnlyInRefusalsIsAHint(t *testing.T) {
	virtual(t, "", func(t *testing.T) {
		strip := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { clear(w.Header()) })
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 10 * time.Second, Style: bidetest.XRateLimit, Handler: strip}), 50*time.Millisecond)
		began := time.Now()
		atLeast(t, "succeeded %", herd{callers: 120}.run(t.Context(), net.client(nil, nil)).percentOK(), 100)
		atMost(t, "time", time.Since(began), 60*time.Second)
		atMost(t, "wasted", net.wasted.Load(), 22) // as for a hint in the gauntlet, with its tests
	})
}

func TestLimitThatChangesIsFollowed(t *testing.T) {
	for name, style := range map[string]bidetest.Style{"quota": bidetest.XRateLimit, "hint": bidetest.RetryAfter, "silent": bidetest.NoHeaders} {
		for _, rates := range [][2]int{{5, 25}, {25, 5}} {
			virtual(t, fmt.Sprint(name, rates), func(t *testing.T) {
				var server atomic.Pointer[bidetest.Limiter]
				limit := func(n int) {
					server.Store(bidetest.NewLimiter(bidetest.Limits{Limit: n, Window: time.Second, Algorithm: bidetest.TokenBucket, Style: style}))
				}
				limit(rates[0])
				time.AfterFunc(20*time.Second, func() { limit(rates[1]) })
				net := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.Load().ServeHTTP(w, r) }), 50*time.Millisecond)
				began := time.Now()
				all := herd{callers: 20 * (rates[0] + rates[1])}.run(t.Context(), net.client(nil, nil))
				atLeast(t, "succeeded %", all.percentOK(), 99)
				atMost(t, "time", time.Since(began), 55*time.Second) // the ideal is just under 40 s
			})
		}
	}
}

func TestDeclaredRateIsNeverRefused(t *testing.T) {
	for name, algorithm := range algorithms {
		virtual(t, name, func(t *testing.T) {
			limits := bidetest.Limits{Limit: 20, Window: time.Second, Algorithm: algorithm, Style: bidetest.NoHeaders}
			if algorithm == bidetest.TokenBucket {
				limits.Burst = 2
			}
			server := bidetest.NewLimiter(limits)
			client := newNetwork(server, 100*time.Millisecond).client(newGate(t, gate.Rate(20, time.Second)), nil)
			began := time.Now()
			atLeast(t, "succeeded %", herd{callers: 200}.run(t.Context(), client).percentOK(), 100)
			_, refused := server.Totals()
			atMost(t, "refused", refused, 0)
			atMost(t, "time", time.Since(began), 10600*time.Millisecond)
		})
	}
}

func TestBadRateIsRefused(t *testing.T) {
	for _, option := range []gate.Option{gate.Rate(0, time.Second), gate.Rate(1, 0), gate.Rate(1, 400*24*time.Hour)} {
		if g, err := gate.New(option); g != nil || err == nil {
			t.Errorf("New gave %v, %v; want an error", g, err)
		}
	}
}

func TestOneAttemptIsEnoughWithAQuota(t *testing.T) {
	virtual(t, "", func(t *testing.T) {
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 10 * time.Second, Style: bidetest.IETF})
		client := newNetwork(server, 50*time.Millisecond).client(nil, newPolicy(t, bide.MaxAttempts(1)))
		herd{callers: 2}.run(t.Context(), client)
		all := herd{callers: 48}.run(t.Context(), client)
		atLeast(t, "succeeded %", all.percentOK(), 100) // queueing costs no attempt
	})
}

func TestGateCanBeTurnedOff(t *testing.T) {
	virtual(t, "", func(t *testing.T) {
		net := newNetwork(bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 10 * time.Second}), 100*time.Millisecond)
		client := &http.Client{Transport: &bidehttp.Transport{Base: net, DisableGate: true}}
		atMost(t, "succeeded %", herd{callers: 200}.run(t.Context(), client).percentOK(), 30)
	})
}

// With no latency, as in a test or on a coarse clock, sends and replies share their times.
func TestHerdGetsThroughWhenNoTimePasses(t *testing.T) {
	for algorithmName, algorithm := range algorithms {
		for styleName, want := range map[string]struct {
			style bidetest.Style
			ok    float64
		}{"quota": {bidetest.XRateLimit, 100}, "hint": {bidetest.RetryAfter, 97}, "silent": {bidetest.NoHeaders, 96}} {
			virtual(t, styleName+"/"+algorithmName, func(t *testing.T) {
				server := bidetest.NewMemoryServer(bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 5 * time.Second, Algorithm: algorithm, Style: want.style}))
				defer server.Close()
				client := &http.Client{Transport: &bidehttp.Transport{Base: server.Transport}}
				atLeast(t, "succeeded %", herd{callers: 100}.run(t.Context(), client).percentOK(), want.ok)
			})
		}
	}
}
