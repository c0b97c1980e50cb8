package bidehttp

import (
	"crypto/tls"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/opaque"
	"github.com/bide-go/bide/internal/wire"
)

// A call is one RoundTrip, or one resume of its body.
type call struct {
	t    *Transport
	loop loop.Call
	body replay
	// safe is set if the request may be resent whatever became of the last attempt. Ask
	// [call.resendable] before giving up for want of it.
	safe  bool
	began time.Time // zero unless a credential may expire

	routes []route // one for each target of a pool
	// raced is set once a hedge has been readied. It is nil if the call has no runners.
	raced *atomic.Bool

	// These are of the latest attempt.
	route
	exchange
	streak streak
}

// prepare readies the call to send req through pool, which may be nil.
func (c *call) prepare(t *Transport, req *http.Request, pool *Pool) {
	c.t, c.req = t, req
	ctx := req.Context()
	o := overridesOf(ctx)
	if !o.hasPolicy {
		o.policy = t.Policy
	}
	c.safe = o.resend || idempotentMethod(req.Method) || keyed(req) || t.consents(req)
	c.loop.Unsafe = !c.safe
	c.loop.Rules = front.Rules(o.policy)
	c.loop.Target = req.URL.Host
	c.loop.Cancel = req.Cancel //nolint:staticcheck // http.Client's Timeout still arrives this way.
	if c.loop.Rules.TotalTimeout > 0 {
		c.loop.Start = callstart.Of(ctx, t)
	}
	identity, _ := callstart.GateKey(ctx)
	if pool != nil {
		c.spread(pool, identity)
	}
	if g := t.gate(); g != nil {
		c.loop.Gate = opaque.Open(g)
		t.describe(&c.loop.Request, c.req, identity)
	}
	if c.routes != nil {
		c.began = time.Now()
	} else if wire.MayExpire(c.req) {
		c.began = time.Now()
		c.loop.SendBy = wire.SendBy(c.req, c.began)
	}
	c.body.start(c.req, t.ReplayBuffer)
}

// discard gets the next request body before it lets go of the last response, so
// that a failed rewind still has that to return.
func (c *call) discard(wait time.Duration) error {
	if err := c.body.rewind(); err != nil {
		return err
	}
	c.drain(wait)
	return nil
}

// result is what RoundTrip returns once the loop has ended.
func (c *call) result() (*http.Response, error) {
	if c.resp != nil && c.loop.End.Cause == nil {
		return c.response(), nil
	}
	if c.resp != nil {
		c.resp.Body.Close()
	}
	if c.loop.Permit != nil {
		c.loop.Permit.Release()
	}
	//nolint:errorlint // http.Client makes ErrSchemeMismatch only from the bare error.
	if _, ok := c.err.(tls.RecordHeaderError); ok {
		return nil, c.err
	}
	return nil, c.error()
}

// response readies the last response for the caller.
func (c *call) response() *http.Response {
	if end := &c.loop.End; end.Attempts > 1 || end.Waited > 0 || end.Reason != "" || c.target != nil {
		end.Errors = nil // the response is the last word
		c.attachReport()
	}
	if c.target != nil {
		c.target.adapt(c.req, c.resp)
	}
	if !c.t.DisableResume {
		makeResumable(c.t, c.req, c.resp)
	}
	if c.loop.Permit != nil {
		c.resp.Body = onEnd(c.resp.Body, orOnDone(c.req.Context(), c.loop.Permit.Release))
	}
	return c.resp
}

func (c *call) error() *bide.Error {
	if c.loop.MayHaveRun && !c.t.repeatable(c.req, c.body.bytes) || c.t.followsWrite(c.req) {
		c.loop.End.MarkWrite()
	}
	return front.Error(&c.loop.End)
}
