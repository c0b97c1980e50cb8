package pipeline

import (
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/bide-go/bide/internal/wire"
)

// A call is what the steps share of one RoundTrip. It travels in the context,
// and so reaches the next hop of a redirect too, through req.Response.Request.
type call struct {
	url *url.URL // as the caller gave it
	// strayed reports that this hop, or one before it, left the first one's origin.
	strayed bool
	// renewed reports that a 401 was met with a new token, which has yet to succeed.
	renewed atomic.Bool
}

type callKey struct{}

func callOf(req *http.Request) *call {
	if c, ok := req.Context().Value(callKey{}).(*call); ok {
		return c
	}
	// A step has cut the context off, and with it all knowledge of earlier hops.
	return &call{url: req.URL, strayed: req.Response != nil}
}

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
