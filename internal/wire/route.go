// Package wire is what the HTTP fronts and the command all know of a message: the transport
// that finally sends it, its origin and credential, the range that it asks for, and how its
// numbers and dates are written.
package wire

import (
	"context"
	"net/http"
	"slices"
)

// A Chain is a base with steps in front of the transport that sends, as in a
// pipeline. It lets a Transport treat End as it would if that were its own base.
// The last step must send what [ForEnd] returns.
type Chain struct {
	http.RoundTripper
	End http.RoundTripper
	// MayPause, if set, reports whether a response is a live stream, to which IdleTimeout does not apply.
	MayPause func(*http.Request, *http.Response) bool
}

// A Route is the way that one attempt takes.
type Route struct {
	Base http.RoundTripper
	// Standard is the transport at its end, if that is known to be net/http's.
	Standard *http.Transport
	// Models is nil unless the route leads to a model API.
	Models *ModelAPI
	// MayPause is the chain's; nil if there is none.
	MayPause func(*http.Request, *http.Response) bool

	pool    *Pool // that Standard belongs to, if any
	chained bool
}

// RouteOf returns the route through base.
func RouteOf(base http.RoundTripper) (r Route) {
	switch b := base.(type) {
	case *ModelAPI:
		r = RouteOf(b.RoundTripper)
		r.Models = b
	case *Chain:
		r = RouteOf(b.End)
		r.Base, r.chained = b, true
		if b.MayPause != nil {
			r.MayPause = b.MayPause
		}
	case *Pool:
		r.Base, r.pool = b.current(), b
		r.Standard, _ = r.Base.(*http.Transport)
	default:
		r.Base = b
		r.Standard, _ = b.(*http.Transport)
	}
	return r
}

// MayBeHTTP2 reports whether r is known to speak HTTP/2 for a URL's scheme, if the
// server does.
func (r Route) MayBeHTTP2(scheme string) bool {
	switch t := r.Standard; {
	case t == nil:
		return false
	case scheme == "https":
		return t.Protocols == nil || t.Protocols.HTTP2()
	default:
		return t.Protocols != nil && t.Protocols.UnencryptedHTTP2()
	}
}

// Abandon gives up r's connections after a timeout, if they are ours. An HTTP/2
// connection outlives a request that timed out on it, and would carry the retry
// into the same silence.
func (r Route) Abandon(scheme string) {
	if r.pool != nil && r.MayBeHTTP2(scheme) {
		r.pool.abandon(r.Standard)
	}
}

// Fresh returns a route like r that opens a connection for one request, if it can without
// overruling a setting of the transport's.
func (r Route) Fresh() Route {
	if r.Standard != nil && !r.chained && r.Standard.MaxConnsPerHost == 0 {
		once := r.Standard.Clone()
		once.DisableKeepAlives = true
		// A copy offers HTTP/2 if its model did, but speaks it only if told to.
		once.ForceAttemptHTTP2 = once.TLSClientConfig != nil && slices.Contains(once.TLSClientConfig.NextProtos, "h2")
		r.Base = once
	}
	return r
}

type withheldKey struct{}

// WithholdGetBody returns req, which it may change, such that the transport at r's
// end cannot resend its body. The steps of a chain still can.
func (r Route) WithholdGetBody(req *http.Request) *http.Request {
	if r.chained {
		return req.WithContext(context.WithValue(req.Context(), withheldKey{}, true))
	}
	req.GetBody = nil
	return req
}

// ForEnd returns req as the end of a chain is to get it.
func ForEnd(req *http.Request) *http.Request {
	if req.Context().Value(withheldKey{}) == nil {
		return req
	}
	sent := *req
	sent.GetBody = nil
	return &sent
}
