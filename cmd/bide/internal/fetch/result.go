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

// A result is how one job went.
type result struct {
	failure *failure // nil for a success

	response *http.Response // the latest; nil if there was none
	answered request        // what that answers

	body  *excerpt // for the report; nil if the body went elsewhere
	file  string   // where the body is, once it is whole
	bytes int64

	attempts, redirects, pages int
	waited, queued, took       time.Duration
	redirectTime               time.Duration // until the last redirect
	timing                     timing
}

func (r *result) code() exit.Code {
	if r.failure == nil {
		return exit.OK
	}
	return r.failure.code
}

func (r *result) excerpt() *excerpt {
	if r.body == nil {
		r.body = new(excerpt)
	}
	return r.body
}

// A failure is an error in the command's terms. It wraps nothing, so the endings of
// the Transport's loop do not steer the loop around a transfer.
type failure struct {
	code    exit.Code
	text    string
	reason  bide.Reason
	retryAt time.Time
	passing bool // starting the transfer again may help, and is safe
	atOnce  bool // and that is no retry, as it goes on from the part or does without it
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

// statusFailure is the failure of a response of 400 or more.
func (t *transfer) statusFailure(resp *http.Response) *failure {
	report, _ := bidehttp.ReportOf(resp)
	f := &failure{code: exit.HTTP, text: progress.StatusText(resp.StatusCode)}
	status := bidehttp.StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	later := status.Throttled() || slices.Contains(t.Transport.ThrottleStatuses, resp.StatusCode) || !report.RetryAt.IsZero()
	if later && report.GaveUp() && report.Reason != bide.UnsafeToResend {
		f.code = exit.RateLimited
	}
	ending := &bide.Error{Reason: report.Reason, Detail: report.Detail, Attempts: report.Attempts, RetryAt: report.RetryAt}
	if (report.GaveUp() || report.Detail != "") && !t.polled(ending) {
		f.text += ": " + t.Limits.Explain(ending)
	}
	return t.ended(f, ending)
}

// transitFailure is the failure of a request that got no response, or not all of its body.
func (t *transfer) transitFailure(err error) *failure {
	f := &failure{code: exit.Network, text: t.Limits.Explain(err)}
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
		f.passing = t.mayRepeat(t.from)
	}
	return f
}

// ended adds to f why the retries stopped, and what the user can do about it.
func (t *transfer) ended(f *failure, ending *bide.Error) *failure {
	f.reason, f.retryAt = ending.Reason, ending.RetryAt
	f.passing = t.Wait > 0 && f.reason != bide.UnsafeToResend
	switch wait := time.Until(f.retryAt); {
	case t.ran != "":
		// "Try later" would have the caller run the write again.
		if f.code == exit.RateLimited {
			f.code = exit.HTTP
		}
		f.text += "; the " + t.ran + " before the redirect may have run, so do not repeat it"
	case f.reason == bide.UnsafeToResend:
		f.text += "; --resend allows it"
	case wait > 0 && f.reason != bide.NotRetryable && t.Wait == 0:
		f.text += fmt.Sprintf("; try again in %v", progress.Round(wait))
	}
	return f
}

// gravity lists the codes by how little a plain rerun would help. So "try later"
// is the answer only if that is all that went wrong.
var gravity = []exit.Code{exit.OK, exit.RateLimited, exit.Network, exit.HTTP, exit.Failure}

// worst returns the exit code for several jobs, and how many of them failed.
func worst(codes []exit.Code) (code exit.Code, failed int) {
	for _, c := range codes {
		if c != exit.OK {
			failed++
		}
		if slices.Index(gravity, c) > slices.Index(gravity, code) {
			code = c
		}
	}
	return code, failed
}
