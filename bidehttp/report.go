package bidehttp

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/loop"
)

// A Report says what it took to get a response, and why the retries stopped.
// Most of its fields are those of a [bide.Error].
type Report struct {
	Attempts int
	// Waited is the time spent in all waits, and Queued the part spent in the gate.
	Waited, Queued time.Duration
	// Reason is empty after a success. Detail, if set, is the reason in words.
	Reason bide.Reason
	Detail string
	// RetryAt is when the server would accept a retry; zero if unknown.
	RetryAt time.Time
	// Hedges counts the attempts that started beside another.
	Hedges int
	// Target names the target of a [Pool] that the response came from.
	Target string
	// Truncated reports that the body will end in a read error. Only its start was kept
	// when it was set aside for a retry, and the call then ended without one.
	Truncated bool
}

// ReportOf returns the report of a response that came through a [Transport].
// A success at the first try, without a wait or a pool, has none. Each redirect is a call
// of its own: the response before it is resp.Request.Response.
func ReportOf(resp *http.Response) (Report, bool) {
	if resp == nil {
		return Report{}, false
	}
	a := attachedTo(resp.Request)
	if a == nil {
		return Report{}, false
	}
	e := a.ending
	return Report{e.Attempts, e.Waited, e.Queued, e.Reason, e.Detail, e.RetryAt, e.Hedges, e.Target, a.truncated}, true
}

// attachedTo returns the report that is attached to a response's request, or nil.
func attachedTo(req *http.Request) *attached {
	if req == nil {
		return nil
	}
	// A later request may have been made with this one's context.
	if a, ok := req.Context().Value(reportKey{}).(*attached); ok && a.to == req {
		return a
	}
	return nil
}

// GaveUp reports whether the Transport did all that retrying can do, so that a
// loop around it should stop too. It is false after a success, and after a
// response that was [bide.NotRetryable].
func (r Report) GaveUp() bool { return loop.GaveUp(loop.Reason(r.Reason), nil) }

// A report travels in the context of the response's Request, which outlasts the
// wrappers that http.Client and others put around the body.
type (
	reportKey struct{}
	attached  struct {
		ending    *bide.Error
		truncated bool
		to        *http.Request
	}
)

func (c *call) attachReport() {
	a := &attached{ending: c.error(), truncated: c.truncated}
	a.to = cmp.Or(c.resp.Request, c.req).WithContext(context.WithValue(c.req.Context(), reportKey{}, a))
	c.resp.Request = a.to
}
