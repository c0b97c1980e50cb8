package bidehttp

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// idempotent reports whether running req twice is the same as running it once.
func idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return hasKey(req.Header, "Idempotency-Key") || hasKey(req.Header, "X-Idempotency-Key")
}

// hasKey does not count a blank key. An entry with no value at all is net/http's
// way to call a request idempotent without sending the header.
func hasKey(h http.Header, name string) bool {
	values, ok := h[name]
	return ok && (len(values) == 0 || strings.TrimSpace(values[0]) != "")
}

func unsafeDetail(method string) string {
	return "unsafe to resend: the server may have run this " + method + ", which has no Idempotency-Key"
}

// A sendTrace looks for proof that an attempt sent nothing. An error is no proof,
// since even a failed dial can follow a send that net/http made unseen.
type sendTrace struct {
	hooks                  httptrace.ClientTrace
	sought, got, wroteHead atomic.Bool
}

func startTrace(ctx context.Context) (context.Context, *sendTrace) {
	t := new(sendTrace)
	t.hooks.GetConn = func(string) { t.sought.Store(true) }
	t.hooks.GotConn = func(httptrace.GotConnInfo) { t.got.Store(true) }
	t.hooks.WroteHeaders = func() { t.wroteHead.Store(true) }
	return httptrace.WithClientTrace(ctx, &t.hooks), t
}

// unsent reports whether the attempt never had a connection. If its writer is
// known to have finished, one that died before the headers went out will do too.
// A base that does not trace proves nothing.
func (t *sendTrace) unsent(writerDone bool) bool {
	return t.sought.Load() && (!t.got.Load() || writerDone && !t.wroteHead.Load())
}
