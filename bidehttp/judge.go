package bidehttp

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/redact"
)

// judge gives the verdict on the latest attempt.
func (c *call) judge(attempt int, unsent bool, v *loop.Verdict) {
	if c.err == nil && c.inside == nil {
		c.inside = errorInside(c.req, c.resp)
	}
	if c.err != nil || c.resp.StatusCode >= 400 || c.inside != nil || c.t.Retry != nil {
		c.judgeClosely(attempt, unsent, v)
		return
	}
	v.Status = c.resp.StatusCode
	c.observe(c.resp, reading{}, v)
}

func (c *call) judgeClosely(attempt int, unsent bool, v *loop.Verdict) {
	o := Outcome{Request: c.req, Response: c.resp, Err: c.err, Attempt: attempt}
	if e, ok := errors.AsType[*StatusError](c.err); ok {
		o.Response, o.Err = e.Response(), nil
	}
	v.Err = redact.Brief(c.err)
	o.passing = o.Err != nil && c.t.hosts.lost(c.req.URL.Host, o.Err, c.arrived)

	var r reading
	if o.Response != nil {
		v.Status = o.Response.StatusCode
		if v.Status >= 400 || c.inside != nil {
			r = c.read(o.Response, attempt, v)
		}
		if r.final != "" {
			v.Stop, v.Detail, v.NotRun, v.OnlyHere = loop.NotRetryable, r.final, r.notRun && !c.ranUnseen, r.notRun
			v.Unusable = r.unusable && c.target.hasCredential()
			return
		}
		if v.Status < 400 && !r.passing && !r.throttle {
			r = reading{} // a success, even if it spent the last of a quota
		}
		o.Throttled, o.passing, v.Hint = r.throttle, r.passing, r.hint
		c.observe(o.Response, r, v)
	}
	if inner, ok := innerGaveUp(c.resp, c.err); ok {
		v.Stop, v.Detail = loop.Reason(inner.Reason), loop.InnerDetail
		v.Hint = max(v.Hint, time.Until(inner.RetryAt))
		return
	}
	if errors.Is(c.err, errNoReplay) { // met by net/http, in a resend of its own
		v.Stop = loop.BodyNotReplayable
		return
	}
	v.NotRun = (r.notRun || unsent || unprocessed(o.Err)) && !c.ranUnseen
	c.decide(o, r, v)
}

// decide asks the predicate whether an outcome is worth a retry, and then whether that is safe.
func (c *call) decide(o Outcome, r reading, v *loop.Verdict) {
	predicate := c.t.Retry
	if predicate == nil {
		predicate = DefaultPredicate
	}
	decision := predicate(o)
	wanted := decision == Retry || decision == Force
	failed := c.err != nil || v.Status >= 400 || r.passing || r.throttle
	switch {
	case !wanted && !failed:
	case !wanted:
		v.Stop = loop.NotRetryable
		// A 401 for the caller's own credential is the caller's to answer.
		v.Unusable = r.unusable && c.target.hasCredential()
		v.OnlyHere = v.Unusable || decision != Forbid && unreachable(o.Err) && (v.NotRun || c.resendable())
	case v.NotRun || decision == Force && v.Status/100 != 2 || c.resendable():
		v.Retry = true
		if !failed {
			v.Hint = c.read(o.Response, o.Attempt, v).hint
		}
	default:
		v.Stop, v.Detail = loop.UnsafeToResend, unsafeDetail(c.req.Method)
	}
}

// read classifies resp, or the error inside it, with the Transport's settings.
func (c *call) read(resp *http.Response, attempt int, v *loop.Verdict) reading {
	reply := dialect.Reply{Status: resp.StatusCode, Header: resp.Header}
	switch {
	case c.inside != nil:
		reply = *c.inside
	case resp.StatusCode >= 400 && (c.t.BodyHint != nil || dialect.WantsBody(resp)):
		reply.Body = peek(c.req, resp, heldBytes)
	}
	reply.To, reply.KeyedResend = c.kind(), (attempt > 1 || c.resent) && keyed(c.req)
	if reply.Status != dialect.InStream || c.t.Hint != nil || resp.Header["Retry-After"] != nil || resp.Header["Retry-After-Ms"] != nil {
		// The quotas let a stream in, so the reset of one that it used up is no hint.
		reply.Hinted = v.SetHint(func() (time.Duration, bool) { return c.t.hint(resp) })
	}

	var own hint.Advice
	if c.t.BodyHint != nil && (resp.StatusCode >= 400 || c.inside != nil) {
		v.SetHint(func() (time.Duration, bool) { // for its handling of a panic
			own = c.t.BodyHint(resp, reply.Body)
			return 0, false
		})
	}
	r := classify(reply, v.Hint, own)
	r.throttle = r.throttle || slices.Contains(c.t.ThrottleStatuses, resp.StatusCode)
	return r
}

func (t *Transport) hint(resp *http.Response) (time.Duration, bool) {
	if t.Hint != nil {
		return t.Hint(resp, time.Now())
	}
	return hint.Wait(resp, time.Now())
}

func (c *call) kind() dialect.Kind {
	switch models := c.t.models(); {
	case models == nil:
		return dialect.KindOf(c.req)
	case models.IsPrompt(c.req):
		return dialect.Prompt
	}
	return dialect.ModelWrite
}
