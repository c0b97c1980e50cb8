package bidehttp

import (
	"crypto/tls"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/loop"
)

// A call is one RoundTrip, or one resume of its body.
type call struct {
	t    *Transport
	req  *http.Request
	body replay
	// safe is set if the request may be resent whatever became of the last attempt. Ask
	// [call.resendable] before giving up for want of it.
	safe bool

	routes []route // one for each target of a pool
	target *target // of the latest attempt; nil without a pool
	// raced is set once a hedge has been readied. It is nil if the call has no runners.
	raced *atomic.Bool

	loop   loop.Call
	began  time.Time // zero unless a credential may expire
	streak streak

	// The outcome of the latest attempt.
	resp *http.Response
	err  error
	// arrived is when the attempt ended.
	arrived time.Time
	// inside is the error that resp holds although it is a 200; nil for none.
	inside *dialect.Reply
	// resent is set if net/http, or a hedge, sent the request again during that attempt.
	resent bool
	// ranUnseen is set if net/http may have done so after a send that ran. The outcome then
	// speaks only for the last send.
	ranUnseen bool
}

// prepare readies the call to go through pool, which may be nil.
func (c *call) prepare(pool *Pool) {
	ctx := c.req.Context()
	o := overridesOf(ctx)
	if !o.hasPolicy {
		o.policy = c.t.Policy
	}
	c.safe = o.resend || idempotent(c.req) || c.t.consents(c.req)
	c.loop.Rules = front.Rules(o.policy)
	c.loop.Target = c.req.URL.Host
	c.loop.Cancel = c.req.Cancel //nolint:staticcheck // http.Client's Timeout still arrives this way.
	if c.loop.Rules.TotalTimeout > 0 {
		c.loop.Start = callstart.Of(ctx, c.t)
	}
	identity, _ := callstart.GateKey(ctx)
	if pool != nil {
		c.spread(pool, identity)
	}
	if g := c.t.gate(); g != nil {
		c.loop.Gate = admit.Of(g)
		c.t.describe(&c.loop.Request, c.req, identity)
	}
	c.loop.Unsafe = !c.safe
	c.watchExpiry()
	c.body.start(c.req, c.t.ReplayBuffer)
}

// discard gets the next request body before it lets go of the last response, so
// that a failed rewind still has that to return.
func (c *call) discard(wait time.Duration) error {
	if err := c.body.rewind(); err != nil {
		return err
	}
	switch {
	case c.inside != nil:
		drain(c.req, c.resp, wait, openingBytes)
	case c.resp != nil:
		drain(c.req, c.resp, wait, heldBytes)
	}
	return nil
}

// result is what RoundTrip returns once the loop has ended.
func (c *call) result() (*http.Response, error) {
	if end := &c.loop.End; c.resp != nil && end.Cause == nil {
		if end.Attempts > 1 || end.Waited > 0 || end.Reason != "" || c.target != nil {
			end.Errors = nil // the response is the last word
			attachReport(c.req, c.resp, c.error(), wasCut(c.resp))
		}
		if c.target != nil {
			c.target.adapt(c.req, c.resp)
		}
		if !c.t.DisableResume {
			makeResumable(c.t, c.req, c.resp)
		}
		if c.loop.Permit != nil {
			afterBody(c.req.Context(), c.resp, c.loop.Permit.Release)
		}
		return c.resp, nil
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

func (c *call) error() *bide.Error {
	if c.loop.MayHaveRun && !c.t.repeatable(c.req, c.body.bytes) || c.t.followsWrite(c.req) {
		c.loop.End.MarkWrite()
	}
	return front.Error(&c.loop.End)
}

// innerGaveUp returns the ending of a loop below this one that did all it could.
func innerGaveUp(resp *http.Response, err error) (Report, bool) {
	if e, ok := errors.AsType[*bide.Error](err); ok {
		return Report{Reason: e.Reason, RetryAt: e.RetryAt}, e.GaveUp()
	}
	report, _ := ReportOf(resp)
	return report, report.GaveUp()
}
