package bidehttp

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/wire"
)

// An exchange is what came of one attempt.
type exchange struct {
	resp    *http.Response
	err     error
	arrived time.Time
	// inside is the error that resp holds although it is a 200; nil for none.
	inside *dialect.Reply
	// truncated is set if resp was set aside for a retry, and its body was too long to keep.
	truncated bool
	// unsent is set if there is proof that nothing was sent.
	unsent bool
	// resent is set if net/http, or a hedge, sent the request again during the attempt.
	resent bool
	// ranUnseen is set if net/http may have done so after a send that ran. The outcome then
	// speaks only for the last send.
	ranUnseen bool
}

// attempt sends the request once, and judges the outcome.
func (c *call) attempt(ctx context.Context, a loop.Attempt) {
	if c.routes != nil {
		c.route = c.routes[a.Target]
		if c.raced != nil {
			c.req = c.req.Clone(c.req.Context()) // its rival may have the same target
		}
	}
	c.exchange = exchange{err: c.expired(a.Number)}
	if c.err != nil {
		if body, _ := c.body.take(ctx); body != nil {
			body.Close()
		}
		c.loop.Verdict = loop.Verdict{Stop: loop.NotRetryable, Err: c.err, NotRun: true, OnlyHere: true}
		return
	}

	way := wire.RouteOf(c.t.base())
	// Most attempts need nothing of their own, and send the caller's request.
	plain := a.Number == 1 && !c.traced() && c.raced == nil && a.Timeout == 0 && c.t.floor().period == 0 &&
		c.t.AttemptHeader == "" && len(c.loop.Rules.OnCall) == 0 && way.Models == nil && c.body.shared == nil
	if plain {
		c.body.take(ctx)
		c.send(way, c.req)
	} else {
		c.sendCopy(ctx, way, a)
	}

	c.arrived = time.Now()
	if c.err == nil {
		c.t.hosts.answered(c.req.URL.Host, c.arrived)
	} else {
		c.inside = nil // its time may have run out while it was read
		if c.body.shared != nil {
			c.body.shared.replaceLent(nil)
		}
		if isTimeout(c.err) {
			way.Abandon(c.req.URL.Scheme)
		}
	}
	c.judge(a.Number, &c.loop.Verdict)
	c.noteStreak()
}

// expired returns an error if the call has waited until its credential is no good.
func (c *call) expired(attempt int) error {
	if c.began.IsZero() || attempt == 1 && c.loop.End.Waited == 0 {
		return nil
	}
	if c.t.models() != nil {
		return wire.CheckExpiry(c.req, c.began, "use bidellm.NewMiddleware, or sign in the Transport's Base")
	}
	return wire.CheckExpiry(c.req, c.began, "put the signer, or the oauth2.Transport, in the Transport's Base")
}

// sendCopy sends the attempt's own copy of the request.
func (c *call) sendCopy(ctx context.Context, way wire.Route, a loop.Attempt) {
	standard, scheme, least := way.Standard != nil, c.req.URL.Scheme, c.t.floor()
	// Given GetBody, HTTP/2 resends any method after a peer's PROTOCOL_ERROR, which is
	// no proof that the request did not run. Another base may need it, as a signer does.
	withhold := !c.safe && way.MayBeHTTP2(scheme)
	// Without it, HTTP/2 takes a body that it has closed on to a second connection.
	oneConn := withhold && c.body.shared != nil

	var w *watch
	if a.Timeout > 0 || least.period > 0 || oneConn {
		ctx, w = startWatch(way.WithTimeout(ctx, a.Timeout), a.Timeout)
	}
	var trace *sendTrace
	if c.traced() {
		ctx, trace = startTrace(ctx, standard)
		if oneConn {
			trace.abort = w.cancel
		}
	}

	req := c.req.WithContext(ctx)
	req.Body, req.GetBody = c.body.take(ctx)
	if withhold {
		req = way.WithholdGetBody(req)
	}
	if !c.safe {
		req.Header = hideBlankKeys(req.Header)
	}
	if name := c.t.AttemptHeader; name != "" {
		req.Header = wire.CloneHeader(req.Header)
		req.Header.Set(name, strconv.Itoa(a.Number))
	}
	if c.target != nil && c.target.Model != "" {
		req, c.err = way.Models.WithModel(req, c.target.Model)
	}
	if c.err == nil {
		c.send(c.reconnect(way, req), req)
	}

	again := trace != nil && trace.gotAgain.Load()
	c.resent = again || c.raced != nil && c.raced.Load()
	c.ranUnseen = again && keyed(c.req)
	switch {
	case c.err == nil || trace == nil:
	case errors.Is(context.Cause(ctx), errConnUnusable):
		c.err = errConnUnusable
	default:
		// Unless it is interrupted, net/http waits for its writer before it fails.
		c.unsent = trace.unsent(standard && ctx.Err() == nil && !isTimeout(c.err))
	}
	if w == nil {
		return
	}
	if c.err == nil && way.MayPause != nil && way.MayPause(c.req, c.resp) {
		least = floor{}
	}
	c.resp, c.err = w.headers(c.resp, c.err, least, func() { way.Abandon(scheme) })
}

// send also looks for an error at the start of a model's answer.
func (c *call) send(way wire.Route, req *http.Request) {
	c.resp, c.err = wire.Settle(way.Base.RoundTrip(req))
	if c.err != nil || way.Models == nil || c.resp.StatusCode != http.StatusOK {
		return
	}
	if reported := way.Models.ErrorIn(req, c.resp); reported != nil {
		c.inside = &dialect.Reply{Status: dialect.InStream, Header: c.resp.Header, Body: reported}
	}
}
