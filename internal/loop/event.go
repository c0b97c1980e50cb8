package loop

import (
	"cmp"
	"context"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// Package bide exports the words below under types of its own, and documents them.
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
	AttemptsSpent     = "attempts spent"
	NotRetryable      = "not retryable"
	UnsafeToResend    = "unsafe to resend"
	BodyNotReplayable = "body not replayable"
	WaitTooLong       = "wait too long"
	Deadline          = "deadline"
	BudgetSpent       = "budget spent"
	Cancelled         = "cancelled"
	TooCostly         = "too costly"
	BreakerOpen       = "breaker open"
)

// Kinds of event.
const (
	KindAttempt       = "attempt"
	KindHedge         = "hedge"
	KindFailover      = "failover"
	KindWait          = "wait"
	KindEnd           = "end"
	KindHintPanic     = "hint panic"
	KindDisproved     = "disproved"
	KindStoreLost     = "store lost"
	KindStoreRestored = "store restored"
)

// Causes of a wait.
const (
	CauseBackoff = "backoff"
	CauseHint    = "hint"
	CauseGate    = "gate"
	CauseBudget  = "budget"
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
