package pipeline

import (
	"net/http"

	"github.com/bide-go/bide/internal/wire"
)

// strays reports whether req follows redirects that have left the origin, or may
// have. Coming back does not count, as a stranger then chose the URL.
func strays(req *http.Request) bool {
	if req.Response == nil {
		return false
	}
	sent := req.Response.Request
	if sent == nil || sent.URL == nil {
		return true
	}
	// A step may have sent the last hop elsewhere than the caller said.
	last := callOf(sent)
	return last.strayed || !wire.SameOrigin(req.URL, last.url) && !wire.SameOrigin(req.URL, sent.URL)
}

// withoutCallersHeaders does more than http.Client, which lets Authorization go to a
// subdomain, another port or plain http, and the other headers anywhere. Cookies are that
// client's to choose.
func withoutCallersHeaders(req *http.Request) *http.Request {
	req = clone(req)
	wire.DeleteHeaders(req.Header, func(name string) bool { return !wire.Travels(name) && name != "Cookie" })
	return req
}

// withoutCredentials removes those that a step has added outside the Auth stage.
func withoutCredentials(req *http.Request) *http.Request {
	req = clone(req)
	wire.DeleteHeaders(req.Header, wire.IsSecret)
	return req
}
