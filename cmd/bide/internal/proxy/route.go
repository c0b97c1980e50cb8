package proxy

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/wire"
)

// SourceHeader tells a client where its response came from, as a [share.Source].
const SourceHeader = "Bide-Cache"

// flushAfter is the longest that a slow body of known length sits in a buffer.
// One of unknown length is flushed at once.
const flushAfter = 100 * time.Millisecond

// A route takes requests to one upstream, or to one host of a forward proxy.
type route struct {
	*Upstream
	proxy   *Proxy
	label   string // in the counts
	reverse *httputil.ReverseProxy
	group   *share.Group
	// rejectionLog spaces the warnings about the upstream's credential.
	rejectionLog *rate.Sometimes

	policy    *bide.Policy
	forReads  *bide.Policy
	transport http.RoundTripper // the gate and the retry loop
	pool      *wire.Pool
}

func (p *Proxy) newRoute(u *Upstream) *route {
	r := &route{Upstream: u, proxy: p, label: cmp.Or(u.Name, wire.Host(u.url)), rejectionLog: onceAMinute()}
	r.group = p.cache.Group(share.Upstream{
		Send: r.fetch, Identity: u.identity(), Secrets: p.secrets(), SameContent: u.SameContent, Unnamed: u.unnamed,
		MaxWait: p.config.Limits.MaxWait, IdleTimeout: p.config.IdleTimeout, OnStale: r.logStale,
	})
	r.reverse = &httputil.ReverseProxy{
		Rewrite:       r.rewrite,
		Transport:     r,
		ErrorHandler:  func(_ http.ResponseWriter, req *http.Request, err error) { r.fail(exchangeOf(req.Context()), err) },
		ErrorLog:      p.config.Log.Warnings,
		BufferPool:    &p.buffers,
		FlushInterval: flushAfter,
	}
	r.connect()
	r.count(func(*Counts) {}) // so that its metrics start at 0
	return r
}

func (r *route) count(change func(*Counts)) { r.proxy.tally.add(r.label, change) }

// An exchange is one client's request, on its way through ReverseProxy.
type exchange struct {
	w  http.ResponseWriter
	in *http.Request
	// forwarding is set if the client named the host itself.
	forwarding *Forwarding
	// late is set if the request came after the proxy was told to stop.
	late bool
	// unanswered is why a forwarded request has no response.
	unanswered error
	// whole is a body from the cache, which goes past ReverseProxy's copy loop so
	// that the kernel can send a file by itself.
	whole io.ReadCloser
}

func (x *exchange) forwarded() bool { return x.forwarding != nil }

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (r *route) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	x := &exchange{w: w, in: in, late: r.proxy.stopping.Load()}
	if !x.late {
		r.proxy.early.Add(1)
		defer r.proxy.early.Add(-1)
	}
	r.serve(x)
}

func (r *route) serve(x *exchange) {
	if err := r.check(x); err != nil {
		r.fail(x, err)
		return
	}
	w, in := x.w, x.in.WithContext(context.WithValue(x.in.Context(), exchangeKey{}, x))
	// A forward proxy's one client is trusted to take its time.
	if in.ContentLength != 0 && !x.forwarded() {
		in.Body = newTimedBody(w, in.Body)
	}
	w.Header()["Content-Type"] = nil // or net/http would guess one that the upstream left out
	r.reverse.ServeHTTP(w, in)
	if x.whole != nil {
		defer x.whole.Close()
		n, err := io.Copy(w, x.whole)
		r.count(func(c *Counts) { c.CachedBytes += n })
		if err != nil {
			panic(http.ErrAbortHandler)
		}
	}
}

func (r *route) rewrite(pr *httputil.ProxyRequest) {
	h := pr.Out.Header
	// cargo offers HTTP/2 with each request. That is an offer to us, and we decline.
	if strings.EqualFold(h.Get("Upgrade"), "h2c") {
		delete(h, "Upgrade")
		delete(h, "Connection")
		delete(h, "Http2-Settings")
	}
	if exchangeOf(pr.In.Context()).forwarded() {
		r.aimAsSent(pr)
		return
	}
	if !r.takesCookies() {
		delete(h, "Cookie")
	}
	if r.RewriteLinks {
		acceptOnlyGzip(h)
	}
	r.aim(pr)
}

// takesCookies is true of the first upstream alone. Clients keep cookies by host and
// not by port, so they would show one upstream's to all.
func (r *route) takesCookies() bool { return r == r.proxy.routes[0] }

// RoundTrip answers for ReverseProxy.
func (r *route) RoundTrip(req *http.Request) (*http.Response, error) {
	// ReverseProxy would pass on the 1xx replies of every attempt: a 100 that the
	// client has had already, or a 103 that the one who started a merged fetch could
	// hold it up on. It would also clear the headers that ServeHTTP has set.
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
		trace.Got1xxResponse = nil
	}
	resp, source, err := r.answer(req)
	if err != nil {
		return nil, err
	}
	x := exchangeOf(req.Context())
	resp.Header[SourceHeader] = []string{string(source)}
	report, _ := bidehttp.ReportOf(resp)
	if report.GaveUp() {
		explain(resp.Header, report.Reason, report.RetryAt)
		r.count(func(c *Counts) { c.GaveUp++ })
	}
	r.count(func(c *Counts) { c.Responses[source]++ })
	if !x.forwarded() {
		r.localize(resp, req, x.in)
	}
	fromCache := source == share.Hit || source == share.Stale || source == share.Revalidated
	if fromCache && resp.Body != http.NoBody {
		x.whole, resp.Body = resp.Body, http.NoBody
	}
	return resp, nil
}

// answer counts req among the waiting until it has a response.
func (r *route) answer(req *http.Request) (*http.Response, share.Source, error) {
	p := r.proxy
	waiting := p.waiting.Add(1)
	defer p.waiting.Add(-1)
	if waiting > int64(p.config.MaxWaiting) {
		if resp := r.group.Cached(req); resp != nil {
			return resp, share.Hit, nil
		}
		return nil, "", p.busy()
	}
	req, err := withBodyRead(req)
	if err != nil {
		return nil, "", err
	}
	if p.config.LLM {
		stop := keepWaiting(exchangeOf(req.Context()))
		defer stop()
	}
	return r.group.Do(req)
}

const bufferSize = 32 << 10

// A bufferPool saves each response a new buffer.
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buf, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buf[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }
