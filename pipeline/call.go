package pipeline

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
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

func withCall(req *http.Request) context.Context {
	return context.WithValue(req.Context(), callKey{}, &call{url: req.URL, strayed: strays(req)})
}

func callOf(req *http.Request) *call {
	if c, ok := req.Context().Value(callKey{}).(*call); ok {
		return c
	}
	// A step has cut the context off, and with it all knowledge of earlier hops.
	return &call{url: req.URL, strayed: req.Response != nil}
}
