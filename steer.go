package bide

import (
	"cmp"
	"time"

	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/loop"
)

// Permanent marks err as not worth retrying. It returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &marked{error: err, permanent: true}
}

// RetryAfter marks err as a throttle, to be retried no sooner than d from now.
// With a d of 0, for a server that names no time, the retry backs off as usual.
// It returns nil if err is nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &marked{error: err, hint: d}
}

// A marked error is permanent, or else a throttle.
type marked struct {
	error
	permanent bool
	hint      time.Duration
}

func (e *marked) Unwrap() error { return e.error }

// NotReady returns the error with which a poller asks to be called again. The wait is the
// given time, but at least [InitialDelay]; with 0 it is the growing backoff.
//
// It is neither a failure nor a throttle, and it starts the count of failures again, so
// bound the polling with [TotalTimeout], [MaxAttempts] or the context. A wait that is over
// [MaxWait] ends the call. With [errors.Is], any two of these errors match.
func NotReady(after time.Duration) error { return notReady(after) }

type notReady time.Duration

func (notReady) Error() string { return "not ready" }

func (notReady) Is(target error) bool {
	_, ok := target.(notReady)
	return ok
}

// The methods by which other errors steer.
type (
	retryable interface{ Retryable() bool }
	hinting   interface{ RetryAfter() (time.Duration, bool) }
	throttled interface{ Throttled() bool }
)

// A steering collects what the errors in one tree say.
type steering struct {
	loop.Verdict
	forever  bool
	retryIf  func(error) bool // the policy's, unless an error overrules it
	retry    retryable        // the outermost
	throttle throttled        // the outermost
}

// verdictOn is what err says of itself. Without a word from err, the attempt is retried.
func verdictOn(err error, rules *loop.Rules) loop.Verdict {
	s := steering{forever: rules.Forever(), retryIf: rules.RetryIf}
	s.Verdict = loop.Verdict{Err: err, Retry: true, Outcome: limit.Succeeded}
	s.walk(err)
	if s.retry != nil {
		s.Retry = s.retry.Retryable()
	}
	if s.retryIf != nil && s.Stop == "" {
		s.Retry = s.retryIf(err)
	}
	if s.throttle != nil {
		s.Outcome = limit.Succeeded
		if s.throttle.Throttled() {
			s.Outcome = limit.Throttled
		}
	}
	return s.Verdict
}

// walk visits err's tree in the order of [errors.As], which itself can neither stop at
// one of bide's own errors nor find one in each of several joined errors.
func (s *steering) walk(err error) {
	if own, ok := as[ownError](err); ok {
		own.steer(s)
		return
	}
	if h, ok := as[hinting](err); ok {
		earlier := s.Hint
		hinted := s.SetHint(h.RetryAfter)
		if hinted {
			s.Hint, s.Outcome = max(s.Hint, earlier), limit.Throttled
		}
	}
	if s.retry == nil {
		s.retry, _ = as[retryable](err)
	}
	if s.throttle == nil {
		s.throttle, _ = as[throttled](err)
	}
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		s.walk(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, err := range err.Unwrap() {
			s.walk(err)
		}
	}
}

// An ownError is one of bide's. It speaks for whatever it wraps.
type ownError interface{ steer(*steering) }

func (e *marked) steer(s *steering) {
	s.retryIf = nil
	if e.permanent {
		s.Stop = cmp.Or(s.Stop, loop.NotRetryable)
		return
	}
	s.Hint, s.Outcome = max(s.Hint, e.hint), limit.Throttled
}

func (e notReady) steer(s *steering) {
	s.retryIf = nil
	s.Hint, s.Pending = max(s.Hint, time.Duration(e)), true
}

// steer keeps stacked loops from multiplying their attempts.
func (e *Error) steer(s *steering) {
	if !e.RetryAt.IsZero() {
		s.Hint = max(s.Hint, time.Until(e.RetryAt))
	}
	switch {
	case !e.GaveUp():
	case !s.forever || !loop.MayPass(loop.Reason(e.Reason), e):
		s.Stop, s.Detail = loop.Reason(e.Reason), loop.InnerDetail
	case loop.IsRelay(s.retry): // which says no only because e has given up
		s.retry = nil
	}
}

// as is [errors.As] for err alone, without what it wraps.
func as[T any](err error) (T, bool) {
	if found, ok := err.(T); ok {
		return found, true
	}
	var found T
	custom, ok := err.(interface{ As(any) bool })
	ok = ok && custom.As(&found)
	return found, ok
}
