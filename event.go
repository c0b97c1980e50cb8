package bide

import (
	"context"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/loop"
)

// An Event reports one step of a call. It holds no credential, and no URL's
// userinfo or query values.
type Event struct {
	Kind EventKind
	// Target is the host of an HTTP call, the name of a pool's target, or the Key of a [Retrier].
	Target string
	// Attempt is the number of the attempt that starts, or else of the latest
	// one. It is 0 for a call that has made none.
	Attempt int
	// Status and Err are the latest attempt's HTTP status and error, if any.
	Status int
	Err    error
	// Waited is the time that the call has spent waiting so far.
	Waited time.Duration

	// Throttles counts the call's attempts that have been refused for going too fast.
	Throttles int
	// Model is the model that a call under package bidellm asks for.
	Model string

	// Wait and Cause describe an [EventWait]. In a queue, Wait is what the gate
	// expects, and Ahead counts the callers already waiting. In the [EventAttempt]
	// that follows, Wait is how long the call did queue.
	Wait  time.Duration
	Cause WaitCause
	Ahead int
	// Limit is what the call waits for, has queued for, was ended by or has disproved.
	Limit gate.Limit

	// Reason is why the call ended in an [EventEnd]; it is empty for a success.
	Reason Reason
	// RetryAt is when the server would accept a retry; zero if unknown.
	RetryAt time.Time
}

// An EventKind says what an [Event] reports. Later releases may add kinds.
type EventKind string

// The kinds of event. The value of each is the text in quotes.
const (
	EventAttempt       EventKind = loop.KindAttempt       // "attempt": an attempt starts
	EventHedge         EventKind = loop.KindHedge         // "hedge": the attempt that starts next is a hedge
	EventFailover      EventKind = loop.KindFailover      // "failover": the call leaves Target, where it met Status or Err, for another
	EventWait          EventKind = loop.KindWait          // "wait": a wait starts
	EventEnd           EventKind = loop.KindEnd           // "end": the call is over; each call has one
	EventHintPanic     EventKind = loop.KindHintPanic     // "hint panic": a hint function panicked, with Err
	EventDisproved     EventKind = loop.KindDisproved     // "disproved": an attempt got through, although Limit was to hold it
	EventStoreLost     EventKind = loop.KindStoreLost     // "store lost": the gate goes on without its store, because of Err
	EventStoreRestored EventKind = loop.KindStoreRestored // "store restored": the gate shares its state again
)

// A WaitCause says why a call waits.
type WaitCause string

// The causes of a wait. The value of each is the text in quotes.
const (
	CauseBackoff WaitCause = loop.CauseBackoff // "backoff": the policy's own schedule
	CauseHint    WaitCause = loop.CauseHint    // "hint": the server asked for it
	CauseGate    WaitCause = loop.CauseGate    // "gate": queued for a rate limit
	CauseBudget  WaitCause = loop.CauseBudget  // "budget": queued for the retry budget
)

// OnEvent adds a hook that is given each [Event], with the call's context.
// It runs on the call's goroutine, so it should be quick, and safe for
// concurrent use.
func OnEvent(hook func(context.Context, Event)) Option {
	if hook == nil {
		return invalid("OnEvent(nil): needs a function")
	}
	report := func(ctx context.Context, e loop.Event) {
		hook(ctx, Event{
			Kind: EventKind(e.Kind), Target: e.Target, Model: e.Model,
			Attempt: e.Attempt, Throttles: e.Throttles, Status: e.Status, Err: e.Err, Waited: e.Waited,
			Wait: e.Wait, Cause: WaitCause(e.Cause), Ahead: e.Ahead, Limit: gate.Limit(e.Limit),
			Reason: Reason(e.Reason), RetryAt: e.RetryAt,
		})
	}
	return Option{set: func(r *loop.Rules) { r.OnEvent = append(r.OnEvent, report) }}
}

// CallContext adds a function that derives each call's context as the call
// starts. Its attempts and events get that context, so this is where a tracer
// opens the span that it closes at [EventEnd]. The target is as in [Event].
func CallContext(derive func(ctx context.Context, target string) context.Context) Option {
	if derive == nil {
		return invalid("CallContext(nil): needs a function")
	}
	return Option{set: func(r *loop.Rules) { r.OnCall = append(r.OnCall, derive) }}
}
