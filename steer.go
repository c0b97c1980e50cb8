package bide

import (
	"errors"
	"time"

	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/pace"
)

// Permanent marks err as not worth retrying. It returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanent{err}
}

// RetryAfter marks err as a throttle, to be retried no sooner than d from now.
// With a d of 0, for a server that names no time, the retry backs off as usual.
// It returns nil if err is nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &retryAfter{err, d}
}

// A mark is one of bide's own errors. The outermost mark in a chain decides,
// and hides whatever it wraps.
type mark interface {
	error
	steer(v *loop.Verdict)
}

type permanent struct{ error }

func (e *permanent) Unwrap() error { return e.error }

func (e *permanent) steer(v *loop.Verdict) { v.Stop = loop.NotRetryable }

type retryAfter struct {
	error
	hint time.Duration
}

func (e *retryAfter) Unwrap() error { return e.error }

func (e *retryAfter) steer(v *loop.Verdict) { v.Hint, v.Result = max(e.hint, 0), pace.Refused }

// steer keeps stacked loops from multiplying their attempts.
func (e *Error) steer(v *loop.Verdict) {
	if !e.RetryAt.IsZero() {
		v.Hint = max(time.Until(e.RetryAt), 0)
	}
	if e.GaveUp() {
		v.Stop, v.Detail = loop.Reason(e.Reason), loop.InnerDetail
	}
}

// steer fills in v from what err says of itself. Without a word from err, the
// attempt is retried.
func steer(err error, v *loop.Verdict) {
	v.Err, v.Retry, v.Result = err, true, pace.Admitted
	if m, ok := errors.AsType[mark](err); ok {
		m.steer(v)
		return
	}
	if e, ok := errors.AsType[interface {
		error
		Retryable() bool
	}](err); ok {
		v.Retry = e.Retryable()
	}
	if e, ok := errors.AsType[interface {
		error
		RetryAfter() (time.Duration, bool)
	}](err); ok && v.SetHint(e.RetryAfter) {
		v.Result = pace.Refused
	}
	if e, ok := errors.AsType[interface {
		error
		Throttled() bool
	}](err); ok {
		v.Result = pace.Admitted
		if e.Throttled() {
			v.Result = pace.Refused
		}
	}
}
