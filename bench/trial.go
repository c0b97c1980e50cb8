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

// trialWatch is how long one call is watched. It outlasts every library's default retries.
const trialWatch = 20 * time.Second

// A trial is one call by one library, to a server of its own. It is the library's base too.
type trial struct {
	ctx     context.Context // ends when the call is no longer watched
	open    host
	connect connector
	base    http.RoundTripper

	// How the call ended.
	completed bool
	body      strings.Builder
	unclosed  atomic.Int64 // response bodies
}

func (t *trial) call(h http.HandlerFunc, r request) {
	s := t.open(h)
	defer s.close()
	t.base, r.url = s.base, s.url
	t.completed = t.connect(t).fetch(t.ctx, &r, &t.body)
}

// script makes the call against the replies, and returns what the server saw.
func (t *trial) script(r request, replies ...bidetest.Reply) []bidetest.Request {
	s := bidetest.NewScript(replies...)
	t.call(s.ServeHTTP, r)
	return s.Requests()
}

func (t *trial) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.base.RoundTrip(req)
	if err == nil {
		t.unclosed.Add(1)
		resp.Body = countedBody{resp.Body, sync.OnceFunc(func() { t.unclosed.Add(-1) })}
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
