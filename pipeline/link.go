package pipeline

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bide-go/bide/internal/wire"
)

// A link runs one step, and keeps the contract of [http.RoundTripper] for it.
// Its result is an error, or else a response with a Body and a Request.
type link struct {
	step Step
	next http.RoundTripper
}

func (l *link) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.step.stage == Auth && callOf(req).strayed {
		return l.next.RoundTrip(req)
	}
	req = clone(req)
	rest := &tracker{next: l.next}
	defer rest.closeLeftovers(req) // after a panic too

	resp, err := l.step.run(req, rest)
	if resp == nil && err == nil {
		return nil, fmt.Errorf("pipeline: step %q returned neither a response nor an error", l.step.name)
	}
	resp, err = complete(req, resp, err)
	if err == nil {
		rest.handOver(resp)
	}
	return resp, err
}

// A tracker is the rest of the chain for one run of one step. It notes what has
// to be closed if the step does not see to it.
type tracker struct {
	next http.RoundTripper

	sent   atomic.Bool
	mu     sync.Mutex      // a step may send from several goroutines
	bodies []io.ReadCloser // of the responses given to the step; each closes once
}

func (t *tracker) RoundTrip(req *http.Request) (*http.Response, error) {
	t.sent.Store(true)
	resp, err := t.next.RoundTrip(req)
	if err == nil && resp.Body != http.NoBody {
		resp.Body = closeOnce(resp.Body)
		t.mu.Lock()
		t.bodies = append(t.bodies, resp.Body)
		t.mu.Unlock()
	}
	return resp, err
}

// handOver makes resp's body close the others, since it may be reading from them.
func (t *tracker) handOver(resp *http.Response) {
	if resp.Body == http.NoBody {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.bodies, resp.Body); i >= 0 {
		t.bodies = slices.Delete(t.bodies, i, i+1)
	} else {
		forbidResume(resp)
	}
	resp.Body, t.bodies = closeOnce(resp.Body, t.bodies...), nil
}

func (t *tracker) closeLeftovers(req *http.Request) {
	if !t.sent.Load() {
		closeBody(req.Body)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, body := range t.bodies {
		body.Close()
	}
}

// forbidResume marks a response whose body is a step's own. Its offsets may not
// be the server's, so a Transport that resumed it would splice the wrong bytes.
func forbidResume(resp *http.Response) {
	if resp.Header.Get("Etag") != "" || resp.Header.Get("Last-Modified") != "" {
		resp.Header = resp.Header.Clone() // it may be a cache's
		resp.Header.Set("Accept-Ranges", "none")
	}
}

// A sender is the end of the chain.
type sender struct{ base http.RoundTripper }

func (s sender) RoundTrip(req *http.Request) (*http.Response, error) {
	if callOf(req).strayed {
		req = without(req, wire.IsSecret) // a step may have added one outside the Auth stage
	}
	resp, err := s.base.RoundTrip(wire.ForEnd(req))
	return complete(req, resp, err)
}

// complete fills in what a made-up response lacks, or closes one that came with an error.
func complete(req *http.Request, resp *http.Response, err error) (*http.Response, error) {
	resp, err = wire.Settle(resp, err)
	if err != nil {
		return nil, err
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	if resp.Request == nil {
		resp.Request = req
	}
	return resp, nil
}

// clone returns a copy of req that has a Header to write to, and shares its Body.
func clone(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	return req
}

// without returns a copy of req, less the headers that pass test.
func without(req *http.Request, test func(name string) bool) *http.Request {
	req = clone(req)
	wire.DeleteHeaders(req.Header, test)
	return req
}
