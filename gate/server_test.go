package gate_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/opaque"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A network takes requests to a handler, each leg in half of rtt, give or take a fifth.
// Its times and its clients' jitter follow from a seed, so that a test in virtual time is repeatable.
type network struct {
	handler http.Handler
	rtt     time.Duration
	// uneven gives the legs a long tail, as on a busy machine, so that requests overtake each other.
	uneven bool
	// noGate turns off the gate of its clients.
	noGate bool

	sends  atomic.Int64
	warned atomic.Bool  // a refusal has come back
	wasted atomic.Int64 // refusals of the sends made after that

	mu   sync.Mutex
	uses map[string]uint64
}

func newNetwork(handler http.Handler, rtt time.Duration) *network {
	return &network{handler: handler, rtt: rtt, uses: map[string]uint64{}}
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	n.sends.Add(1)
	warned := n.warned.Load()
	out, back := n.legs(req.URL.String())
	time.Sleep(out)
	w := httptest.NewRecorder()
	served := *req
	served.Body = http.NoBody // a server's request always has one
	n.handler.ServeHTTP(w, &served)
	time.Sleep(back)
	if w.Code >= 400 {
		if n.warned.Store(true); warned {
			n.wasted.Add(1)
		}
	}
	return w.Result(), nil
}

// dice follow from a name and from how often that has been used, and not from the order of
// requests that leave at one instant.
func (n *network) dice(name string) *rand.Rand {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.uses[name]++
	return rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), n.uses[name]))
}

func (n *network) legs(url string) (out, back time.Duration) {
	dice := n.dice(url)
	leg := func() time.Duration {
		if n.uneven {
			return time.Duration((1 + dice.ExpFloat64()) / 4 * float64(n.rtt))
		}
		return time.Duration((0.4 + 0.2*dice.Float64()) * float64(n.rtt))
	}
	return leg(), leg()
}

// client gives each call a jitter of its own, since calls that wake at one instant run in any order.
func (n *network) client(g *gate.Gate, policy *bide.Policy) *http.Client {
	g = cmp.Or(g, new(gate.Gate))
	return &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		rules := *front.Rules(policy)
		rules.Random = n.dice("jitter of " + req.URL.String()).Float64
		transport := &bidehttp.Transport{Base: n, Gate: g, DisableGate: n.noGate, Policy: new(opaque.New[bide.Policy](&rules))}
		return transport.RoundTrip(req)
	})}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// shedder refuses one request in so many at random, however slowly they come.
func shedder(oneIn int, retryAfter string) http.Handler {
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(5, 6))
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if dice.IntN(oneIn) == 0 {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

// A result is how one call ended.
type result struct {
	status int // 0 after an error
	report bidehttp.Report
	err    error
	took   time.Duration
}

func (r result) ok() bool { return r.status == http.StatusOK }

func get(ctx context.Context, client *http.Client, url string) result {
	began := time.Now()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return result{err: err}
	}
	resp, err := client.Do(req)
	if err != nil {
		return result{err: err, took: time.Since(began)}
	}
	resp.Body.Close()
	report, _ := bidehttp.ReportOf(resp)
	return result{status: resp.StatusCode, report: report, took: time.Since(began)}
}

const host = "http://api.test"

// A herd is callers that start at once, spread over clients, and each make their
// calls one after another.
type herd struct {
	url           string // host + "/items" if empty; each call adds its number
	callers, each int
}

func (h herd) run(ctx context.Context, clients ...*http.Client) results {
	if h.url == "" {
		h.url = host + "/items"
	}
	all := make(results, h.callers*max(h.each, 1))
	var wg sync.WaitGroup
	for caller := range h.callers {
		wg.Go(func() {
			for i := caller; i < len(all); i += h.callers {
				time.Sleep(time.Duration(caller)) // which fixes their order
				all[i] = get(ctx, clients[caller%len(clients)], fmt.Sprint(h.url, "/", i))
			}
		})
	}
	wg.Wait()
	return all
}

type results []result

func (all results) percentOK() float64 {
	ok := 0
	for _, r := range all {
		if r.ok() {
			ok++
		}
	}
	return 100 * float64(ok) / float64(len(all))
}

func (all results) mean() (d time.Duration) {
	for _, r := range all {
		d += r.took
	}
	return d / time.Duration(len(all))
}

// virtual runs a subtest in virtual time.
func virtual(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func newGate(tb testing.TB, options ...gate.Option) *gate.Gate {
	tb.Helper()
	g, err := gate.New(options...)
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

func newPolicy(tb testing.TB, options ...bide.Option) *bide.Policy {
	tb.Helper()
	policy, err := bide.NewPolicy(options...)
	if err != nil {
		tb.Fatal(err)
	}
	return policy
}

// A recorder keeps the events of a policy.
type recorder struct {
	mu     sync.Mutex
	events []bide.Event
}

func (r *recorder) option() bide.Option {
	return bide.OnEvent(func(_ context.Context, e bide.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
}

func (r *recorder) find(kind bide.EventKind, cause bide.WaitCause) (found []bide.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e.Kind == kind && e.Cause == cause {
			found = append(found, e)
		}
	}
	return found
}

func atMost[T int | int64 | float64 | time.Duration](t *testing.T, what string, got, bound T) {
	t.Helper()
	if got > bound {
		t.Errorf("%s: %v, want %v at most", what, got, bound)
	}
}

func atLeast[T int | int64 | float64 | time.Duration](t *testing.T, what string, got, bound T) {
	t.Helper()
	if got < bound {
		t.Errorf("%s: %v, want %v at least", what, got, bound)
	}
}
