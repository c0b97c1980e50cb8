package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/wire"
)

// A failure is an error in the command's terms. It wraps nothing, so the endings of
// the Transport's loop do not steer the loop around a transfer.
type failure struct {
	code    exit.Code
	text    string
	reason  bide.Reason
	retryAt time.Time
	retry   bool // another try may help, and is safe
	atOnce  bool // the same try goes on, since the part has grown or has been dropped
}

func failuref(code exit.Code, format string, args ...any) *failure {
	return &failure{code: code, text: fmt.Sprintf(format, args...)}
}

// asFailure takes any other error for a local fault. It is nil if err is.
func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok || err == nil {
		return f
	}
	return failuref(exit.Failure, "%v", err)
}

// Error is bounded, and holds no URL's secrets.
func (f *failure) Error() string { return redact.Clip(redact.Text(f.text)) }

func tooSlow(limit time.Duration) error {
	return failuref(exit.Network, "--max-time %v is over", limit)
}

// badAnswer is the failure of a response below 400 that leads nowhere.
func (t *transfer) badAnswer(code exit.Code, format string, args ...any) *failure {
	f := failuref(code, format, args...)
	f.retry = t.flags.wait > 0 && t.mayRepeat(t.from)
	return f
}

// statusFailure is the failure of a response of 400 or more.
func (t *transfer) statusFailure(resp *http.Response) *failure {
	report, _ := bidehttp.ReportOf(resp)
	f := &failure{code: exit.HTTP, text: progress.StatusText(resp.StatusCode)}
	status := bidehttp.StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	later := status.Throttled() || slices.Contains(t.transport.ThrottleStatuses, resp.StatusCode) || !report.RetryAt.IsZero()
	if later && report.GaveUp() && report.Reason != bide.UnsafeToResend {
		f.code = exit.RateLimited
	}
	ending := &bide.Error{Reason: report.Reason, Detail: report.Detail, Attempts: report.Attempts, RetryAt: report.RetryAt}
	if (report.GaveUp() || report.Detail != "") && !t.polled(ending) {
		f.text += ": " + t.flags.call.Limits().Explain(ending)
	}
	return t.ended(f, ending)
}

// transitFailure is the failure of a request that got no response, or not all of its body.
func (t *transfer) transitFailure(err error) *failure {
	f := &failure{code: exit.Network, text: t.flags.call.Limits().Explain(err)}
	ending, ok := errors.AsType[*bide.Error](err)
	if !ok {
		ending = new(bide.Error)
	}
	if slow, ok := errors.AsType[*failure](err); ok { // -m, which the loop would name twice
		f.text = slow.text
	} else if t.polled(ending) && len(ending.Errors) > 0 {
		f.text = ending.Errors[len(ending.Errors)-1].Error()
	}
	if !ending.RetryAt.IsZero() {
		f.code = exit.RateLimited
	}
	t.queued += ending.Queued
	f = t.ended(f, ending)
	if errors.Is(err, wire.ErrExpired) && t.redirected { // the first URL can sign another
		f.retry = t.mayRepeat(t.from)
	}
	return f
}

// ended adds to f why the retries stopped, and what the user can do about it.
func (t *transfer) ended(f *failure, ending *bide.Error) *failure {
	f.reason, f.retryAt = ending.Reason, ending.RetryAt
	f.retry = t.flags.wait > 0 && f.reason != bide.UnsafeToResend
	switch wait := time.Until(f.retryAt); {
	case t.ran != "":
		// "Try later" would have the caller run the write again.
		if f.code == exit.RateLimited {
			f.code = exit.HTTP
		}
		f.text += "; the " + t.ran + " before the redirect may have run, so do not repeat it"
	case f.reason == bide.UnsafeToResend:
		f.text += "; --resend allows it"
	case wait > 0 && f.reason != bide.NotRetryable && t.flags.wait == 0:
		f.text += fmt.Sprintf("; try again in %v", progress.Round(wait))
	}
	return f
}

// polled reports whether an ending says no more than that a poll is one attempt.
func (t *transfer) polled(ending *bide.Error) bool {
	return t.flags.wait > 0 && ending.Reason == bide.AttemptsSpent
}
