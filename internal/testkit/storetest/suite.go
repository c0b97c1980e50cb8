package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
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
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/opaque"
	"github.com/bide-go/bide/internal/replica"
	"github.com/bide-go/bide/internal/store"
)

// gateTests check gates that share a store. Those that count refusals need virtual time, since a
// busy machine would add some.
var gateTests = []struct {
	name           string
	run            func(*testing.T, store.Store)
	countsRefusals bool
}{
	{"a refusal holds a process started late", refusalHoldsOthers, false},
	{"a declared rate is the fleet's", rateIsTheFleets, false},
	{"an abandoned send strands nobody", abandonedSendStrandsNobody, false},
	{"processes share a quota", processesShareQuota, true},
	{"processes probe as one", processesProbeAsOne, true},
}

// Run checks gates that share a store, in virtual time.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for _, test := range gateTests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test.run(t, open(t))
				time.Sleep(time.Minute) // for the last operations
			})
		})
	}
}

// RunInRealTime is [Run] for a store with a clock of its own.
func RunInRealTime(t *testing.T, s store.Store) {
	// The tests mostly sleep, so they all run at once, whatever -parallel says.
	var tests sync.WaitGroup
	for _, test := range gateTests {
		if !test.countsRefusals {
			tests.Go(func() { t.Run(test.name, func(t *testing.T) { test.run(t, s) }) })
		}
	}
	tests.Wait()
}

// Share makes a gate keep its facts in s.
func Share(s store.Store, timeout time.Duration) gate.Option {
	return opaque.New[gate.Option](func(settings *admit.Settings) error {
		settings.Link = replica.NewLink(s, timeout)
		return nil
	})
}

// A fleet is processes that share a store, and call one server of their own.
type fleet struct {
	t       *testing.T
	store   store.Store
	url     string
	handler http.Handler
}

func newFleet(t *testing.T, s store.Store, handler http.Handler) *fleet {
	return &fleet{t, s, "http://" + strings.ToLower(rand.Text()) + ".test/item", handler}
}

// RoundTrip takes a little time, or the scheduler would order each reply among the other sends.
func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, req)
	return w.Result(), nil
}

// process has a long timeout, so that a busy machine does not pass for a lost store.
func (f *fleet) process(options ...gate.Option) *http.Client {
	g, err := gate.New(append(options, Share(f.store, 10*time.Second))...)
	if err != nil {
		f.t.Fatal(err)
	}
	return &http.Client{Transport: &bidehttp.Transport{Base: f, Gate: g}}
}

func (f *fleet) get(ctx context.Context, client *http.Client) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return bidehttp.CheckResponse(resp)
}

// herd makes calls from several new processes at once, and needs them to succeed.
func (f *fleet) herd(processes, callers int, options ...gate.Option) {
	var wg sync.WaitGroup
	for process := range processes {
		client := f.process(options...)
		for caller := range callers {
			wg.Go(func() {
				time.Sleep(time.Duration(process*callers+caller) * time.Microsecond) // which fixes their order
				if err := f.get(f.t.Context(), client); err != nil {
					f.t.Error(err)
				}
			})
		}
	}
	wg.Wait()
}

func refusalHoldsOthers(t *testing.T, s store.Store) {
	server := bidetest.NewScript(bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}})
	f := newFleet(t, s, server)
	for range facts.ProvingRefusals {
		if err := f.get(t.Context(), f.process()); err == nil {
			t.Fatal("a call succeeded")
		}
	}
	err := f.get(t.Context(), f.process())
	if e, ok := errors.AsType[*bide.Error](err); !ok || e.Reason != bide.WaitTooLong || time.Until(e.RetryAt) < 59*time.Minute {
		t.Errorf("the next process got %v, want to be told of the hour's wait", err)
	}
	if n := len(server.Requests()); n != facts.ProvingRefusals {
		t.Errorf("%d requests, want only those that prove the hold", n)
	}
}

func processesShareQuota(t *testing.T, s store.Store) {
	server := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 10 * time.Second, Style: bidetest.XRateLimit})
	f := newFleet(t, s, server)
	f.herd(1, 1)
	f.herd(4, 7)
	if _, refused := server.Totals(); refused > 1 {
		t.Errorf("%d requests were refused, want 1 at most", refused)
	}
}

func processesProbeAsOne(t *testing.T, s store.Store) {
	const processes, callers = 6, 10
	var refused atomic.Int64
	opens := time.Now().Add(2 * time.Second)
	newFleet(t, s, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if time.Now().Before(opens) {
			refused.Add(1)
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})).herd(processes, callers)
	// The first burst may all be refused. One gate then probes 12 times in 2 s, and
	// processes that each found the end for themselves would each do so.
	if n := refused.Load(); n > processes*callers+15 {
		t.Errorf("%d requests were refused, want %d at most", n, processes*callers+15)
	}
}

func rateIsTheFleets(t *testing.T, s store.Store) {
	const calls, perSecond = 20, 20
	server := bidetest.NewScript()
	began := time.Now()
	newFleet(t, s, server).herd(4, calls/4, gate.Rate(perSecond, time.Second))
	// A busy machine can only make a request later.
	for i, r := range server.Requests() {
		if after, least := r.Time.Sub(began), time.Duration(i)*time.Second/perSecond; after < least {
			t.Errorf("request %d came after %v, want %v at least", i+1, after, least)
		}
	}
}

func abandonedSendStrandsNobody(t *testing.T, s store.Store) {
	var requests atomic.Int64
	taken := make(chan struct{})
	f := newFleet(t, s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.Header().Set("RateLimit", "limit=1, remaining=0, reset=1")
		case 2:
			close(taken)
			<-r.Context().Done()
		}
	}))
	f.herd(1, 1)

	// This process takes the only slot, and never says what became of it.
	ctx, cancel := context.WithCancel(t.Context())
	var dead sync.WaitGroup
	client := f.process()
	dead.Go(func() { _ = f.get(ctx, client) })
	<-taken
	f.herd(2, 2)
	cancel()
	dead.Wait()
}
