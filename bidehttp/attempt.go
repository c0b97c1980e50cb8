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

var errNoResponse = errors.New("the base transport returned neither a response nor an error")

// attempt sends the request once, and judges the outcome.
func (c *call) attempt(ctx context.Context, a loop.Attempt) {
	if c.routes != nil {
		c.req, c.target = c.routes[a.Target].req, c.routes[a.Target].target
		if c.raced != nil {
			c.req = c.req.Clone(c.req.Context()) // its rival may have the same target
		}
	}
	if err := c.expired(a.Number); err != nil {
		if body, _ := c.body.take(ctx); body != nil {
			body.Close()
		}
		c.resp, c.err, c.inside = nil, err, nil
		c.loop.Verdict = loop.Verdict{Stop: loop.NotRetryable, Err: err, NotRun: true, OnlyHere: true}
		return
	}
	route := wire.RouteOf(c.t.base())
	// Most attempts need nothing of their own, and send the caller's request.
	plain := a.Number == 1 && !c.traced() && c.raced == nil && a.Timeout == 0 && c.t.floor().period == 0 &&
		c.t.AttemptHeader == "" && len(c.loop.Rules.OnCall) == 0 && route.Models == nil && c.body.isCallers()

	c.inside = nil
	var unsent bool
	if plain {
		c.body.take(ctx)
		c.resp, c.err = send(route.Base, c.req)
	} else {
		unsent = c.sendCopy(ctx, route, a)
	}
	if c.err != nil {
		c.inside = nil // its time may have run out while it was read
		c.body.failed()
		if isTimeout(c.err) {
			route.Abandon(c.req.URL.Scheme)
		}
	}
	c.arrived = time.Now()
	if c.resp != nil {
		c.t.hosts.answered(c.req.URL.Host, c.arrived)
	}
	c.judge(a.Number, unsent, &c.loop.Verdict)
	c.noteStreak()
}

// sendCopy sends the attempt's own copy of the request. It reports whether there
// is proof that nothing was sent.
func (c *call) sendCopy(ctx context.Context, route wire.Route, a loop.Attempt) (unsent bool) {
	standard, scheme := route.Standard != nil, c.req.URL.Scheme
	// Given GetBody, HTTP/2 resends any method after a peer's PROTOCOL_ERROR, which is
	// no proof that the request did not run. Another base may need it, as a signer does.
	withhold := !c.safe && route.MayBeHTTP2(scheme)
	// Without it, HTTP/2 takes a body that it has closed on to a second connection.
	oneConn := withhold && c.body.source != nil

	var w *watch
	if a.Timeout > 0 || c.t.floor().period > 0 || oneConn {
		ctx, w = startWatch(route.WithTimeout(ctx, a.Timeout), a.Timeout)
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
		req = route.WithholdGetBody(req)
	}
	if !c.safe {
		req.Header = hideBlankKeys(req.Header)
	}
	if name := c.t.AttemptHeader; name != "" {
		req.Header = cloneHeader(req.Header)
		req.Header.Set(name, strconv.Itoa(a.Number))
	}

	route = c.reconnect(route, req)
	if route.Models != nil {
		c.sendToModel(route, req)
	} else {
		c.resp, c.err = send(route.Base, req)
	}
	again := trace != nil && trace.gotAgain.Load()
	c.resent, c.ranUnseen = again || c.raced != nil && c.raced.Load(), again && keyed(c.req)
	switch {
	case c.err == nil || trace == nil:
	case errors.Is(context.Cause(ctx), errConnUnusable):
		c.err = errConnUnusable
	default:
		// Unless it is interrupted, net/http waits for its writer before it fails.
		unsent = trace.unsent(standard && ctx.Err() == nil && !isTimeout(c.err))
	}
	if w != nil {
		c.resp, c.err = w.headers(c.resp, c.err, c.t.floor(), func() { route.Abandon(scheme) })
	}
	return unsent
}

// sendToModel sends req for its target's model, and looks for an error at the start of the answer.
func (c *call) sendToModel(route wire.Route, req *http.Request) {
	if c.target != nil && c.target.Model != "" {
		req, c.err = route.Models.WithModel(req, c.target.Model)
		if c.err != nil {
			c.resp = nil
			return
		}
	}
	c.resp, c.err = send(route.Base, req)
	if c.err != nil || c.resp.StatusCode != http.StatusOK {
		return
	}
	if reported := route.Models.ErrorIn(req, c.resp); reported != nil {
		c.inside = &dialect.Reply{Status: dialect.InStream, Header: c.resp.Header, Body: reported}
	}
}

// send returns a response with a body, or else an error, whatever base does.
func send(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	switch {
	case err != nil:
		if resp != nil && resp.Body != nil {
			resp.Body.Close()
		}
		return nil, err
	case resp == nil:
		return nil, errNoResponse
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

// cloneHeader never returns nil.
func cloneHeader(h http.Header) http.Header {
	if h == nil {
		return http.Header{}
	}
	return h.Clone()
}
