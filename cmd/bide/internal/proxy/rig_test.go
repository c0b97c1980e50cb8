package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// A rig is a proxy and its upstream, both in memory, for a synctest bubble.
type rig struct {
	*proxy.Proxy
	t       *testing.T
	front   *bidetest.MemoryServer
	Log     *proxy.Log
	written *lockedText
}

// config has the command's defaults.
func config(t *testing.T, upstream string, log io.Writer) proxy.Config {
	c := proxy.Config{
		Upstreams: []*proxy.Upstream{must(proxy.ParseUpstream(upstream))},
		Transport: &bidehttp.Transport{
			Policy:           must(bide.NewPolicy(bide.MaxWait(proxy.DefaultMaxWait))),
			ThrottleStatuses: []int{http.StatusServiceUnavailable},
		},
		Limits:      callflags.Limits{MaxWait: proxy.DefaultMaxWait},
		IdleTimeout: proxy.DefaultIdleTimeout,
		Cache:       share.DefaultLimits(),
		Log:         proxy.NewLog(log, proxy.LogStyle{}),
	}
	t.Cleanup(c.Log.Close)
	return c
}

// newRig gives upstream the requests for every host. A client reaches the second of
// several upstreams at proxy.test:81.
func newRig(t *testing.T, upstream http.Handler, changes ...func(*proxy.Config)) *rig {
	back := bidetest.NewMemoryServer(upstream)
	back.Transport.DisableCompression = true
	r := &rig{t: t, written: new(lockedText)}
	c := config(t, "http://upstream.test", r.written)
	c.Base, r.Log = back.Transport, c.Log
	for _, change := range changes {
		change(&c)
	}
	for i, u := range c.Upstreams {
		u.Port = fmt.Sprint(80 + i)
	}
	r.Proxy = must(proxy.New(c))
	r.front = bidetest.NewMemoryServer(r)
	r.front.Transport.DisableCompression = true
	t.Cleanup(func() {
		r.front.Close()
		r.Close()
		back.Close()
	})
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if strings.HasSuffix(req.Host, ":81") {
		r.Handler(1).ServeHTTP(w, req)
	} else {
		r.Handler(0).ServeHTTP(w, req)
	}
}

func (r *rig) logged() string {
	r.Log.Flush()
	return r.written.String()
}

func withUpstream(urls ...string) func(*proxy.Config) {
	return func(c *proxy.Config) {
		c.Upstreams = nil
		for _, url := range urls {
			c.Upstreams = append(c.Upstreams, must(proxy.ParseUpstream(url)))
		}
	}
}

func withDir(dir string) func(*proxy.Config) {
	return func(c *proxy.Config) { c.Cache.Dir = dir }
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func header(lines ...string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

type result struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r result) source() string { return r.header.Get(proxy.SourceHeader) }

// exchange follows no redirect.
func exchange(transport http.RoundTripper, req *http.Request) result {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, resp.Header, string(body), err}
}

func (r *rig) request(ctx context.Context, method, path string, body io.Reader, lines ...string) *http.Request {
	req := must(http.NewRequestWithContext(ctx, method, "http://proxy.test"+path, body)) // path may start with a port
	req.Header = header(lines...)
	return req
}

func (r *rig) get(path string, lines ...string) result {
	return exchange(r.front.Transport, r.request(r.t.Context(), http.MethodGet, path, nil, lines...))
}

// start returns once the request has got as far as it can.
func (r *rig) start(req *http.Request) <-chan result {
	done := make(chan result, 1)
	go func() { done <- exchange(r.front.Transport, req) }()
	synctest.Wait()
	return done
}

func (r *rig) startGet(path string, lines ...string) <-chan result {
	return r.start(r.request(r.t.Context(), http.MethodGet, path, nil, lines...))
}

func (r *rig) want(got result, status int, lines ...string) {
	r.t.Helper()
	if got.err != nil || got.status != status {
		r.t.Errorf("got %d %.200q and error %v, want %d", got.status, got.body, got.err, status)
	}
	for name, want := range header(lines...) {
		if value := got.header.Get(name); value != want[0] {
			r.t.Errorf("%s = %q, want %q", name, value, want[0])
		}
	}
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
