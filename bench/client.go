package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
)

// A contender is a library, set up in one way.
type contender struct {
	name    string
	connect connector
}

// A connector makes a client with fresh state, whose attempts go to base.
type connector func(base http.RoundTripper) client

// A client makes one call. It builds the request too, since some libraries
// have a request type of their own.
type client func(context.Context, *request) (*http.Response, error)

// A request is a call in no library's terms. It has at most one of body and stream.
type request struct {
	method, url string
	header      http.Header
	body        []byte
	stream      io.Reader // can be read once
}

func (r *request) standard(ctx context.Context) *http.Request {
	body := r.stream
	if r.body != nil {
		body = bytes.NewReader(r.body)
	}
	req := must(http.NewRequestWithContext(ctx, r.method, r.url, body))
	maps.Copy(req.Header, r.header)
	return req
}

// viaStandard is the client of a library that is a transport, or of none.
func viaStandard(transport http.RoundTripper) client {
	c := &http.Client{Transport: transport}
	return func(ctx context.Context, r *request) (*http.Response, error) { return c.Do(r.standard(ctx)) }
}

// fetch makes a call, copies its response's body to w, and reports whether that was a whole 200.
func (c client) fetch(ctx context.Context, r *request, w io.Writer) bool {
	resp, err := c(ctx, r)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(w, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
