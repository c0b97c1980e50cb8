package bidehttp

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/redact"
)

// judge gives the verdict on the latest attempt.
func (c *call) judge(attempt int, v *loop.Verdict) {
	if c.err == nil && c.inside == nil {
		c.inside = c.errorInside()
	}
	if c.err == nil && c.resp.StatusCode < 400 && c.inside == nil && c.t.Retry == nil {
		v.Status = c.resp.StatusCode
		c.observe(c.resp, dialect.Reading{}, v)
		return
	}

	o := Outcome{Request: c.req, Response: c.resp, Err: c.err, Attempt: attempt}
	if e, ok := errors.AsType[*StatusError](c.err); ok {
		o.Response, o.Err = e.Response(), nil
	}
	v.Err = redact.Brief(c.err)
	o.passing = c.t.hosts.lost(c.req.URL.Host, o.Err, c.arrived)

	var r dialect.Reading
	if o.Response != nil {
		v.Status = o.Response.StatusCode
		if v.Status >= 400 || c.inside != nil {
			r = c.read(o, v)
		}
		if v.Status < 400 && r.Final == "" && !r.Shows(dialect.Retry|dialect.Throttle) {
			r = dialect.Reading{} // a success, even if it spent the last of a quota
		}
		o.Throttled, o.passing = r.Shows(dialect.Throttle), r.Shows(dialect.Retry)
	}
	v.NotRun = (r.Shows(dialect.NotRun) || c.unsent || unprocessed(o.Err)) && !c.ranUnseen
	// A 401 for the caller's own credential is the caller's to answer.
	unusable := r.Shows(dialect.Unusable) && c.target.hasCredential()
	if r.Final != "" {
		v.Stop, v.Detail, v.OnlyHere, v.Unusable = loop.NotRetryable, r.Final, r.Shows(dialect.NotRun), unusable
		return
	}
	if o.Response != nil {
		v.Hint = r.Wait
		c.observe(o.Response, r, v)
	}

	inner, _ := ReportOf(c.resp)
	gaveUp := inner.GaveUp()
	if e, ok := errors.AsType[*bide.Error](c.err); ok {
		inner, gaveUp = Report{Reason: e.Reason, RetryAt: e.RetryAt}, e.GaveUp()
	}
	switch {
	case gaveUp: // a loop below this one did all that it could, and any of its attempts may have run
		v.Stop, v.Detail, v.NotRun = loop.Reason(inner.Reason), loop.InnerDetail, false
		v.Hint = max(v.Hint, time.Until(inner.RetryAt))
	case errors.Is(c.err, errNoReplay): // met by net/http, in a resend of its own
		v.Stop, v.NotRun = loop.BodyNotReplayable, false
	default:
		c.decide(o, unusable, v)
	}
}

// decide asks the predicate whether an outcome is worth a retry, and then whether that is safe.
func (c *call) decide(o Outcome, unusable bool, v *loop.Verdict) {
	predicate := c.t.Retry
	if predicate == nil {
		predicate = DefaultPredicate
	}
	decision := predicate(o)
	wanted := decision == Retry || decision == Force
	failed := c.err != nil || v.Status >= 400 || o.passing || o.Throttled
	switch {
	case !wanted && !failed:
	case !wanted:
		v.Stop, v.Unusable = loop.NotRetryable, unusable
		v.OnlyHere = unusable || decision != Forbid && unreachable(o.Err) && (v.NotRun || c.resendable())
	case v.NotRun || decision == Force && v.Status/100 != 2 || c.resendable():
		v.Retry = true
		if !failed {
			v.Hint = c.read(o, v).Wait
		}
	default:
		v.Stop = loop.UnsafeToResend
		v.Detail = "unsafe to resend: the server may have run this " + c.req.Method + ", which has no Idempotency-Key"
	}
}

// read looks up o's response, or the error inside it, with the Transport's settings. It leaves
// the wait in the headers as v's hint.
func (c *call) read(o Outcome, v *loop.Verdict) dialect.Reading {
	resp := o.Response
	reply := dialect.Reply{Status: resp.StatusCode, Header: resp.Header}
	switch {
	case c.inside != nil:
		reply = *c.inside
	case resp.StatusCode >= 400 && (c.t.BodyHint != nil || dialect.WantsBody(resp)):
		reply.Body = c.peek(resp, dialect.MaxBody)
	}
	reply.To, reply.KeyedResend = c.kind(), (o.Attempt > 1 || c.resent) && keyed(c.req)

	readHint := c.t.Hint
	if readHint == nil {
		readHint = hint.Wait
	}
	// The quotas let a stream in, so the reset of one that it used up is no hint.
	if reply.Status != dialect.InStream || c.t.Hint != nil || resp.Header["Retry-After"] != nil || resp.Header["Retry-After-Ms"] != nil {
		reply.Hinted = v.SetHint(func() (time.Duration, bool) { return readHint(resp, time.Now()) })
	}
	var own hint.Advice
	if c.t.BodyHint != nil && (resp.StatusCode >= 400 || c.inside != nil) {
		v.SetHint(func() (time.Duration, bool) { // for its handling of a panic
			own = c.t.BodyHint(resp, reply.Body)
			return 0, false
		})
	}
	r := classify(reply, v.Hint, own)
	if slices.Contains(c.t.ThrottleStatuses, resp.StatusCode) {
		r.Means |= dialect.Throttle
	}
	return r
}

// classify reads a reply, given the wait in its headers and the advice of the
// caller's own body reader. A header's wait wins over the body's.
func classify(reply dialect.Reply, inHeader time.Duration, own hint.Advice) dialect.Reading {
	if own.Final {
		return dialect.Reading{Final: "the body says that no wait will help"}
	}
	wait := inHeader
	if own.HasWait && !reply.Hinted {
		wait, reply.Hinted = max(own.Wait, 0), true
	}
	if own != (hint.Advice{}) {
		reply.Body = nil
	}
	reply.WaitIn = func(h http.Header) (time.Duration, bool) {
		return hint.Wait(&http.Response{StatusCode: http.StatusTooManyRequests, Header: h}, time.Now())
	}
	r := dialect.Read(reply)
	if own.Throttle && r.Final == "" {
		r.Means |= dialect.Refused
	}
	if reply.Hinted && r.Final == "" {
		r.Wait, r.HasWait = wait, true
	}
	return r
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
