package gate_test

import (
	"fmt"
	"math"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/store"
)

// express admits 20 requests in 2 s as express-rate-limit does. It opens a window at its first
// request, and rounds its end up to a whole second. So 200 calls take 18 s at least.
func express(describe func(h http.Header, left int, reset time.Time)) http.Handler {
	time.Sleep(27 * 365 * 24 * time.Hour) // in 2000 a Unix time would pass for a delay
	var mu sync.Mutex
	var reset time.Time
	var used int
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if !time.Now().Before(reset) {
			reset, used = time.Now().Add(2*time.Second), 0
		}
		used++
		describe(w.Header(), max(20-used, 0), reset)
		if used > 20 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

const expressIdeal = 18 * time.Second

func legacyHeaders(h http.Header, left int, reset time.Time) {
	h.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	h.Set("X-RateLimit-Limit", "20")
	h.Set("X-RateLimit-Remaining", fmt.Sprint(left))
	h.Set("X-RateLimit-Reset", fmt.Sprint(reset.Add(time.Second-1).Unix()))
}

func draftHeaders(h http.Header, left int, reset time.Time) {
	h.Set("RateLimit", fmt.Sprintf(`"q"; r=%d; t=%v`, left, math.Ceil(time.Until(reset).Seconds())))
	h.Set("RateLimit-Policy", `"q"; q=20; w=2`)
}

func noHeaders(http.Header, int, time.Time) {}

// jobs starts so many processes over 4 s, which make 200 calls between them with the commands'
// patience. It returns how long they took. A nil store is none.
func (n *network) jobs(t *testing.T, s store.Store, processes int) time.Duration {
	policy, began := newPolicy(t, bide.MaxFailures(9)), time.Now()
	var all sync.WaitGroup
	for p := range processes {
		client := n.client(nil, policy)
		if s != nil {
			client = n.process(t, s, policy)
		}
		all.Go(func() {
			time.Sleep(time.Duration(p) * 4 * time.Second / time.Duration(processes))
			calls := herd{url: fmt.Sprint(host, "/items/", p), callers: 200 / processes}
			atLeast(t, "succeeded %", calls.run(t.Context(), client).percentOK(), 100)
		})
	}
	all.Wait()
	return time.Since(began)
}

func TestFleetWastesLittleOfAWindow(t *testing.T) {
	for name, c := range map[string]struct {
		describe  func(http.Header, int, time.Time)
		processes int
		requests  int64
		time      float64
	}{
		"X-RateLimit":                {legacyHeaders, 20, 200, 1.15},
		"draft 8":                    {draftHeaders, 20, 200, 1.06},
		"no headers":                 {noHeaders, 20, 245, 1.35},
		"no headers, and small jobs": {noHeaders, 100, 260, 1.35},
	} {
		virtual(t, name, func(t *testing.T) {
			net := newNetwork(express(c.describe), 10*time.Millisecond)
			took := net.jobs(t, newStore(time.Millisecond), c.processes)
			atMost(t, "requests", net.sends.Load(), c.requests)
			atMost(t, "time over the ideal", float64(took)/float64(expressIdeal), c.time)
		})
	}
}

// No job of two calls is refused often enough to see the limit by itself.
func TestSmallJobsFindABucketTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := bidetest.Limits{Limit: 20, Window: 2 * time.Second, Algorithm: bidetest.TokenBucket, Style: bidetest.NoHeaders}
		net := newNetwork(bidetest.NewLimiter(limits), 10*time.Millisecond)
		net.jobs(t, newStore(time.Millisecond), 100)
		atMost(t, "requests", net.sends.Load(), 300)
	})
}

// Each process measures too few cycles to see by itself that slowing down does not help.
func TestFleetStandsAsideAtAServerThatSheds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		sheds := shedder(4, "")
		server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if time.Since(began) < time.Second { // which starts the pacing
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			sheds.ServeHTTP(w, r)
		})
		atMost(t, "time", newNetwork(server, 10*time.Millisecond).jobs(t, newStore(time.Millisecond), 200), time.Minute)
	})
}

// A refusal that comes late must not pass for an admission, and so for the end of a cycle.
func TestUnevenLatencyDoesNotSpoilThePace(t *testing.T) {
	for run := range 20 {
		virtual(t, fmt.Sprint(run), func(t *testing.T) {
			net := newNetwork(express(noHeaders), 40*time.Millisecond)
			net.uneven = true
			began := time.Now()
			herd{url: fmt.Sprint(host, "/run", run), callers: 10, each: 20}.run(t.Context(), net.client(nil, nil))
			atMost(t, "time over the ideal", float64(time.Since(began))/float64(expressIdeal), 1.35)
		})
	}
}
