package wire

import (
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// idleConnsPerHost lets a herd keep its connections while it waits. The
	// standard library's 2 would make nearly every retry dial again.
	idleConnsPerHost = 100

	// pingAfter finds a dead HTTP/2 connection when no timeout is set, at the cost
	// of a frame on each connection that has been silent so long.
	pingAfter = 30 * time.Second
)

// A Pool is the base of a Transport or a pipeline that was given none: a copy of
// [http.DefaultTransport], made at first use. The zero Pool works.
type Pool struct {
	model *http.Transport // nil for http.DefaultTransport
	pool  atomic.Pointer[http.Transport]
	old   atomic.Pointer[http.Transport] // the latest pool to be abandoned
}

// NewPool returns a Pool that copies model in place of [http.DefaultTransport].
func NewPool(model *http.Transport) *Pool { return &Pool{model: model} }

// RoundTrip sends req.
func (b *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	return b.current().RoundTrip(req)
}

// CloseIdleConnections closes the connections that are not in use.
func (b *Pool) CloseIdleConnections() {
	b.closeOld()
	CloseIdle(b.current())
}

// CloseIdle closes the idle connections of a transport, if it can.
func CloseIdle(t http.RoundTripper) { (&http.Client{Transport: t}).CloseIdleConnections() }

func (b *Pool) current() http.RoundTripper {
	for {
		if pool := b.pool.Load(); pool != nil {
			return pool
		}
		model, ok := http.DefaultTransport.(*http.Transport)
		if b.model != nil {
			model = b.model
		} else if !ok {
			return http.DefaultTransport // replaced, as by a mock or a tracer
		}
		pool := model.Clone()
		if pool.MaxIdleConnsPerHost == 0 {
			pool.MaxIdleConnsPerHost = idleConnsPerHost
		}
		if pool.HTTP2 == nil {
			pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter}
		}
		if pool.OnProxyConnectResponse == nil {
			pool.OnProxyConnectResponse = checkConnect
		}
		b.pool.CompareAndSwap(nil, pool)
		b.closeOld()
	}
}

// abandon starts a new pool of connections if used is the current one. Requests
// under way finish on the old pool.
func (b *Pool) abandon(used *http.Transport) {
	if b.pool.CompareAndSwap(used, nil) {
		b.old.Store(used)
		b.closeOld()
	}
}

// closeOld is worth repeating, because a stream that timed out leaves its
// connection idle only a moment after its RoundTrip has returned.
func (b *Pool) closeOld() {
	if old := b.old.Load(); old != nil {
		old.CloseIdleConnections()
	}
}
