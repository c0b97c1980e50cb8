package bidehttp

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

// ownBase is the base of a Transport that was given none.
type ownBase struct {
	pool atomic.Pointer[http.Transport]
	old  atomic.Pointer[http.Transport] // the latest pool to be abandoned
}

func (b *ownBase) get() http.RoundTripper {
	for {
		if pool := b.pool.Load(); pool != nil {
			return pool
		}
		model, ok := http.DefaultTransport.(*http.Transport)
		if !ok {
			return http.DefaultTransport // replaced, as by a mock or a tracer
		}
		pool := model.Clone()
		if pool.MaxIdleConnsPerHost == 0 {
			pool.MaxIdleConnsPerHost = idleConnsPerHost
		}
		if pool.HTTP2 == nil {
			pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter}
		}
		b.pool.CompareAndSwap(nil, pool)
		b.closeOld()
	}
}

// abandon starts a new pool of connections if used is the current one. An
// HTTP/2 connection outlives a request that timed out on it, and would carry the
// retry into the same silence. Requests under way finish on the old pool.
func (b *ownBase) abandon(used http.RoundTripper, scheme string) {
	if pool, ok := used.(*http.Transport); ok && speaksHTTP2(pool, scheme) && b.pool.CompareAndSwap(pool, nil) {
		b.old.Store(pool)
		b.closeOld()
	}
}

// closeOld is worth repeating, because a stream that timed out leaves its
// connection idle only a moment after its RoundTrip has returned.
func (b *ownBase) closeOld() {
	if old := b.old.Load(); old != nil {
		old.CloseIdleConnections()
	}
}

// speaksHTTP2 reports whether t may use HTTP/2 for a URL with the given scheme.
func speaksHTTP2(t *http.Transport, scheme string) bool {
	if scheme == "https" {
		return t.Protocols == nil || t.Protocols.HTTP2()
	}
	return t.Protocols != nil && t.Protocols.UnencryptedHTTP2()
}
