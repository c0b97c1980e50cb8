package share_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

const (
	ttl      = 30 * time.Second
	latency  = time.Second
	maxStale = 7 * 24 * time.Hour
)

var limits = share.Limits{TTL: ttl, Size: 16 << 20, EntrySize: 1 << 20, MaxStale: maxStale}

// A rig is a Group in a synctest bubble, before an upstream that takes latency to
// answer. Unless a test says otherwise, the body is the fetch's number.
type rig struct {
	*share.Group
	t       *testing.T
	close   func()
	faults  atomic.Int64 // of the disk
	fetches atomic.Int64
	left    atomic.Int64 // fetches that were cancelled before their response
}

// A server completes the response to a request.
type server func(req *http.Request, resp *http.Response)

func sending(lines ...string) server {
	return func(_ *http.Request, resp *http.Response) { resp.Header = header(lines...) }
}

func newRig(t *testing.T, limits share.Limits, serve server, changes ...func(*share.Upstream)) *rig {
	r := &rig{t: t}
	u := share.Upstream{MaxWait: time.Minute, IdleTimeout: 30 * time.Second, Send: func(req *http.Request, _ time.Time) (*http.Response, error) {
		n := r.fetches.Add(1)
		share.Observe(req.Context(), bide.Event{Kind: bide.EventAttempt})
		select {
		case <-time.After(latency):
		case <-req.Context().Done():
			r.left.Add(1)
			return nil, req.Context().Err()
		}
		resp := &http.Response{StatusCode: http.StatusOK, Header: header(), ContentLength: -1, Body: text(fmt.Sprint(n))}
		serve(req, resp)
		return resp, nil
	}}
	u.OnStale = func(*http.Request, time.Duration, string) {}
	for _, change := range changes {
		change(&u)
	}
	cache, err := share.NewCache(limits, func(error) { r.faults.Add(1) })
	if err != nil {
		t.Fatal(err)
	}
	r.Group, r.close = cache.Group(u), sync.OnceFunc(cache.Close)
	t.Cleanup(r.close)
	return r
}

// onDisk returns the limits with a folder of their own.
func onDisk(t *testing.T) share.Limits {
	return share.Limits{TTL: ttl, Size: 16 << 20, EntrySize: 16 << 20, Dir: t.TempDir(), MaxStale: maxStale}
}

// inBothStores runs a test with the cache in memory, and on disk.
func inBothStores(t *testing.T, name string, test func(*testing.T, share.Limits)) {
	bubble(t, name+" in memory", func(t *testing.T) { test(t, limits) })
	bubble(t, name+" on disk", func(t *testing.T) { test(t, onDisk(t)) })
}

func text(s string) io.ReadCloser { return io.NopCloser(strings.NewReader(s)) }

func header(lines ...string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

func request(ctx context.Context, method, path string, lines ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, "http://upstream.test"+path, nil)
	if err != nil {
		panic(err)
	}
	req.Header = header(lines...)
	return req
}

type result struct {
	body   string
	source share.Source
	header http.Header
	err    error
}

func (r result) String() string { return fmt.Sprint(r.source, " ", r.body) }

func (r *rig) do(req *http.Request) result {
	resp, source, err := r.Do(req)
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return result{string(body), source, resp.Header, err}
}

func (r *rig) get(path string, lines ...string) result {
	return r.do(request(r.t.Context(), http.MethodGet, path, lines...))
}

// start returns once the request has got as far as it can.
func (r *rig) start(req *http.Request) <-chan result {
	done := make(chan result, 1)
	go func() { done <- r.do(req) }()
	synctest.Wait()
	return done
}

func (r *rig) startGet(path string, lines ...string) <-chan result {
	return r.start(request(r.t.Context(), http.MethodGet, path, lines...))
}

// open returns the body of a GET, once it has its response.
func (r *rig) open(path string) <-chan io.ReadCloser {
	done := make(chan io.ReadCloser, 1)
	go func() {
		resp, _, err := r.Do(request(r.t.Context(), http.MethodGet, path))
		if err != nil {
			panic(err)
		}
		done <- resp.Body
	}()
	synctest.Wait()
	return done
}

func (r *rig) want(got result, want string) {
	r.t.Helper()
	if got.err != nil || got.String() != want {
		r.t.Errorf("got %.60q and error %v, want %.60q", got, got.err, want)
	}
}

func (r *rig) wantFetches(want int64) {
	r.t.Helper()
	if got := r.fetches.Load(); got != want {
		r.t.Errorf("made %d fetches, want %d", got, want)
	}
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
