package bidehttp

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/bide-go/bide/internal/dialect"
)

// keyHeaders carry a key by which a server knows a request that it has run.
var keyHeaders = [...]string{"Idempotency-Key", "X-Idempotency-Key"}

// resendable reports whether the call may be sent again although it may have run. It may
// have to read the request's body, so a call that goes well never asks.
func (c *call) resendable() bool {
	c.safe = c.safe || dialect.OnlyReads(c.req, c.body.bytes)
	return c.safe
}

// The next four methods take a nil t for a Transport with no settings.

func (t *Transport) consents(req *http.Request) bool {
	return t != nil && t.Resend != nil && t.Resend(req)
}

// repeatable reports whether req may run twice even with another idempotency key.
func (t *Transport) repeatable(req *http.Request, body func() []byte) bool {
	return idempotentMethod(req.Method) || overridesOf(req.Context()).resend || t.consents(req) || dialect.OnlyReads(req, body)
}

// resendable is [call.resendable] for a request whose call is over.
func (t *Transport) resendable(req *http.Request) bool {
	return keyed(req) || t.repeatable(req, (&replay{req: req}).bytes)
}

// followsWrite reports whether req is a redirect from a request that may have run
// and is not resendable. Only 307 and 308 say that it has yet to run.
func (t *Transport) followsWrite(req *http.Request) bool {
	for hop := req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		moved := hop.StatusCode == http.StatusTemporaryRedirect || hop.StatusCode == http.StatusPermanentRedirect
		if !moved && !t.resendable(hop.Request) {
			return true
		}
	}
	return false
}

func idempotentMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// keyed reports whether req has an idempotency key.
func keyed(req *http.Request) bool {
	return hasKey(req.Header, keyHeaders[0]) || hasKey(req.Header, keyHeaders[1])
}

// hasKey does not count a blank key. An entry with no value at all is net/http's
// way to call a request idempotent without sending the header.
func hasKey(h http.Header, name string) bool {
	values, ok := h[name]
	return ok && (len(values) == 0 || strings.TrimSpace(values[0]) != "")
}

// hideBlankKeys keeps net/http from resending a request for a key that is blank.
// In lower case the header is still sent, and net/http does not see it.
func hideBlankKeys(h http.Header) http.Header {
	for _, name := range keyHeaders {
		if blank, ok := h[name]; ok {
			h = h.Clone()
			delete(h, name)
			h[strings.ToLower(name)] = blank
		}
	}
	return h
}

// traced reports whether it matters how often an attempt was really sent: to prove
// that an unsafe request was not, or to know that a 409 answers a keyed resend.
func (c *call) traced() bool { return !c.safe || c.req.Method != http.MethodGet && keyed(c.req) }

// A sendTrace sees the sends that net/http makes within one attempt. An error is no
// proof that there were none, since even a failed dial can follow one.
type sendTrace struct {
	hooks                            httptrace.ClientTrace
	sought, got, gotAgain, wroteHead atomic.Bool
	abort                            func(cause error) // if set, ends the attempt before it uses a second connection
}

// startTrace watches the writer too, if that is net/http's.
func startTrace(ctx context.Context, standard bool) (context.Context, *sendTrace) {
	t := new(sendTrace)
	t.hooks.GetConn = func(string) { t.sought.Store(true) }
	t.hooks.GotConn = func(httptrace.GotConnInfo) {
		t.gotAgain.Store(t.got.Swap(true))
		if t.gotAgain.Load() && t.abort != nil && !t.wroteHead.Load() {
			t.abort(errConnUnusable)
		}
	}
	if standard {
		t.hooks.WroteHeaders = func() { t.wroteHead.Store(true) }
	}
	return httptrace.WithClientTrace(ctx, &t.hooks), t
}

// unsent reports whether the attempt never had a connection. If its writer is
// known to have finished, one that died before the headers went out will do too.
// A base that does not trace proves nothing.
func (t *sendTrace) unsent(writerDone bool) bool {
	return t.sought.Load() && (!t.got.Load() || writerDone && !t.wroteHead.Load())
}
