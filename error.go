package bide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/loop"
)

// A Reason says why a call ended without success.
type Reason string

// The reasons for which a call ends. The value of each is the text in quotes, which errors
// and logs show. Later releases may add reasons.
const (
	AttemptsSpent     Reason = loop.AttemptsSpent     // "attempts spent": it reached MaxFailures or MaxAttempts
	NotRetryable      Reason = loop.NotRetryable      // "not retryable": trying again would not help
	UnsafeToResend    Reason = loop.UnsafeToResend    // "unsafe to resend": the server may have run the request
	BodyNotReplayable Reason = loop.BodyNotReplayable // "body not replayable": the request's body cannot be sent whole again
	WaitTooLong       Reason = loop.WaitTooLong       // "wait too long": a hint or the gate would hold the call past MaxWait
	Deadline          Reason = loop.Deadline          // "deadline": TotalTimeout or the context's deadline came, or would have
	BudgetSpent       Reason = loop.BudgetSpent       // "budget spent": the server stayed down while a retry waited for the gate's budget
	Cancelled         Reason = loop.Cancelled         // "cancelled": the caller left
	TooCostly         Reason = loop.TooCostly         // "too costly": its cost is more than a limit ever allows
	BreakerOpen       Reason = loop.BreakerOpen       // "breaker open": most calls to the server have just failed
)

// An Error says why a call ended without success. [errors.Is] and [errors.As]
// reach the last error met, and the context's.
type Error struct {
	Reason Reason
	// Detail is the reason in words, with its figures. It may be empty.
	Detail   string
	Attempts int
	// Waited is the time spent in all waits, and Queued the part of it spent
	// in the gate.
	Waited, Queued time.Duration
	// RetryAt is when the server would accept a retry; zero if unknown.
	RetryAt time.Time
	// Errors holds the first error that an attempt met, and the latest four.
	Errors []error
	// Cause is the context's error, if the caller's context ended the call.
	Cause error
	// Hedges counts the attempts that started beside another.
	Hedges int
	// Target names the target of the last attempt, if the call had a pool of them.
	Target string
	// Limit is what held the call as it ended; zero for nothing.
	Limit gate.Limit
	// Model is the model that a call under package bidellm asked for.
	Model string
}

// newError returns nil for a success.
func newError(end *loop.Ending[loop.Reason]) error {
	if end.Reason == "" {
		return nil
	}
	return new(Error(loop.As[Reason](end)))
}

// Error returns text such as "gave up after 3 attempts: attempts spent: connection refused".
func (e *Error) Error() string {
	attempts := fmt.Sprintf("after %d attempts", e.Attempts)
	switch e.Attempts {
	case 0:
		attempts = "before the first attempt"
	case 1:
		attempts = "after 1 attempt"
	}
	why := cmp.Or(e.Detail, string(e.Reason))
	if last := e.last(); last != nil && last.Error() != why {
		why += ": " + last.Error()
	}
	return "gave up " + attempts + ": " + why
}

// Unwrap returns the last error met and the context's, where there are such.
func (e *Error) Unwrap() []error {
	return slices.DeleteFunc([]error{e.last(), e.Cause}, func(err error) bool { return err == nil })
}

// Is makes every [Deadline] ending match [context.DeadlineExceeded], also one
// that came by TotalTimeout, or early because the next wait would not have fit.
func (e *Error) Is(target error) bool {
	return e.Reason == Deadline && target == context.DeadlineExceeded
}

// Timeout reports whether time ran out, for the call or for its last attempt.
// It keeps [net/url.Error.Timeout] working, which looks one level down only.
func (e *Error) Timeout() bool {
	var last interface{ Timeout() bool }
	return e.Reason == Deadline || errors.As(e.last(), &last) && last.Timeout()
}

// GaveUp reports whether the loop did all that retrying can do, so that a
// loop around it should stop too; bide's own loops do, but see [Forever]. It is
// false when the failure was [NotRetryable] or the caller's context ended.
func (e *Error) GaveUp() bool { return loop.GaveUp(loop.Reason(e.Reason), e.Cause) }

func (e *Error) last() error {
	if len(e.Errors) == 0 {
		return nil
	}
	return e.Errors[len(e.Errors)-1]
}
