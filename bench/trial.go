package main

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/bidetest"
)

// A trial is one call by one library, to a server of its own.
type trial struct {
	ctx     context.Context
	open    host
	connect connector

	// How the call ended.
	status int
	body   strings.Builder
	err    error
	took   time.Duration
}

func (t *trial) call(h http.Handler, r request) {
	s := t.open(h)
	defer s.close()
	ctx, stop := abandonAfter(t.ctx, watch)
	defer stop()
	r.url = s.url
	start := time.Now()
	t.status, t.err = t.connect(s.base).fetch(ctx, &r, &t.body)
	t.took = time.Since(start)
}

// script makes the call against the replies, and returns what the server saw.
func (t *trial) script(r request, replies ...bidetest.Reply) []bidetest.Request {
	s := bidetest.NewScript(replies...)
	t.call(s, r)
	return s.Requests()
}

func (t *trial) completed() bool { return t.err == nil && t.status == http.StatusOK }

// A bodyCounter is a base transport that counts the response bodies not yet closed.
type bodyCounter struct {
	base http.RoundTripper
	open atomic.Int64
}

func (c *bodyCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.base.RoundTrip(req)
	if err == nil {
		c.open.Add(1)
		resp.Body = countedBody{resp.Body, sync.OnceFunc(func() { c.open.Add(-1) })}
	}
	return resp, err
}

type countedBody struct {
	io.ReadCloser
	closed func()
}

func (b countedBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}
