package loop

import (
	"fmt"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/limit"
)

// An Attempt is what the loop asks a front to do.
type Attempt struct {
	Number  int           // from 1
	Timeout time.Duration // for the front to apply; 0 for none
	Target  int           // its place in the call's Pool
}

// A Verdict is a front's judgement of one attempt. The zero Verdict is a success.
type Verdict struct {
	// Retry asks for another attempt. Stop ends the call, and wins over Retry.
	Retry bool
	Stop  Reason
	// Detail says more about Stop than the reason does, if there is more to say.
	Detail string

	// Pending is set if the attempt asks to be made again, and does not count as a failure.
	Pending bool
	// NotRun is set if there is proof that the server did not run the request.
	NotRun bool
	// OnlyHere is set if the reason to Stop may not hold for another target, as with a wrong
	// certificate or an account with no credit. In a pool, the call goes on to another.
	OnlyHere bool
	// Unusable is set beside OnlyHere if the target can serve no other call either, as with a
	// revoked token. Calls then avoid it as they do one that is down.
	Unusable bool
	// Contested is set if the other attempt of a hedged call may still do better than this
	// answer, as when the second of two deletions finds nothing. It then does not win.
	Contested bool

	// Answered is set if Err is a working server's answer, and so no failure.
	Answered bool

	Err    error
	Status int // of the HTTP response, if there is one

	// Hint is how long the server asked for; 0 if it did not ask.
	Hint time.Duration
	// HintPanic is set if the caller's hint function panicked.
	HintPanic error

	// Outcome is what the server's reply showed, if there was one, and Quotas are those
	// that it stated.
	Outcome limit.Outcome
	Quotas  []limit.Reading
}

// outcome is what the gate is told. An error that is worth a retry is a failure, and an
// answer that is worth one is not ready.
func (v *Verdict) outcome() limit.Outcome {
	switch {
	case v.Outcome == limit.Throttled:
	case v.Pending:
		return limit.NotReady
	case v.Err != nil && v.Stop != NotRetryable && !v.Answered && v.Status/100 != 4:
		return limit.Failed
	case v.Retry && v.Stop == "" && v.Outcome == limit.Succeeded:
		return limit.NotReady
	}
	return v.Outcome
}

func (v *Verdict) succeeded() bool { return !v.Retry && v.Stop == "" }

// SetHint takes the hint from a caller's function. A panic counts as no hint.
func (v *Verdict) SetHint(read func() (time.Duration, bool)) (ok bool) {
	defer func() {
		if p := recover(); p != nil {
			v.HintPanic = fmt.Errorf("hint function panicked: %v", p)
		}
	}()
	hint, ok := read()
	if ok {
		v.Hint = max(hint, 0)
	}
	return ok
}

// keptErrors bounds the memory of a call with very many attempts.
const keptErrors = 5

// An Ending says how a call went. Its Reason is empty after a success.
// It is generic so that package bide can convert it to an Error, which has its fields.
type Ending[R ~string] struct {
	Reason   R
	Detail   string // the reason in words, with its figures
	Attempts int
	Waited   time.Duration // all waits, Queued included
	Queued   time.Duration
	RetryAt  time.Time
	Errors   []error // the first and the latest few
	Cause    error   // the context's error, if the caller's context ended
	Hedges   int
	Target   string // of the last attempt, if there is a pool
	Limit    gate.Limit
	Model    string
}

// As returns e with another type of reason.
func As[R ~string](e *Ending[Reason]) Ending[R] {
	return Ending[R]{R(e.Reason), e.Detail, e.Attempts, e.Waited, e.Queued, e.RetryAt, e.Errors, e.Cause, e.Hedges, e.Target, e.Limit, e.Model}
}

func (e *Ending[R]) remember(err error) {
	if len(e.Errors) == keptErrors {
		e.Errors = append(e.Errors[:1], e.Errors[2:]...)
	}
	e.Errors = append(e.Errors, err)
}
