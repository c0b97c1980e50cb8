package loop

import (
	"cmp"
	"context"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// The words below are the values of the public constants in package bide,
// which documents them.
type (
	// A Reason says why a call ended without success.
	Reason string
	// A Kind says what an event reports.
	Kind string
	// A Cause says why a call waits.
	Cause string
)

// Reasons.
const (
	AttemptsSpent     Reason = "attempts spent"
	NotRetryable      Reason = "not retryable"
	UnsafeToResend    Reason = "unsafe to resend"
	BodyNotReplayable Reason = "body not replayable"
	WaitTooLong       Reason = "wait too long"
	Deadline          Reason = "deadline"
	BudgetSpent       Reason = "budget spent"
	Cancelled         Reason = "cancelled"
	TooCostly         Reason = "too costly"
	BreakerOpen       Reason = "breaker open"
)

// Kinds of event.
const (
	KindAttempt       Kind = "attempt"
	KindHedge         Kind = "hedge"
	KindFailover      Kind = "failover"
	KindWait          Kind = "wait"
	KindEnd           Kind = "end"
	KindHintPanic     Kind = "hint panic"
	KindDisproved     Kind = "disproved"
	KindStoreLost     Kind = "store lost"
	KindStoreRestored Kind = "store restored"
)

// Causes of a wait.
const (
	CauseBackoff Cause = "backoff"
	CauseHint    Cause = "hint"
	CauseGate    Cause = "gate"
	CauseBudget  Cause = "budget"
)

// An Event has the fields of bide.Event.
type Event struct {
	Kind      Kind
	Target    string
	Attempt   int
	Status    int
	Err       error
	Waited    time.Duration
	Wait      time.Duration
	Cause     Cause
	Ahead     int
	Reason    Reason
	RetryAt   time.Time
	Limit     limit.Cause
	Model     string
	Throttles int
}

// emit completes e with the state of the call, and hands it to the hooks.
func (c *Call) emit(ctx context.Context, e Event) {
	e.Target, e.Status, e.Waited = cmp.Or(e.Target, c.Target), c.status, c.End.Waited
	e.Model, e.Throttles = c.Request.Key.Label, c.throttles
	if e.Kind != KindAttempt {
		e.Attempt = c.End.Attempts
	}
	for _, hook := range c.Rules.OnEvent {
		hook(ctx, e)
	}
}

func (c *Call) observed() bool { return len(c.Rules.OnEvent) > 0 }
