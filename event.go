package bide

import (
	"context"
	"errors"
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

// The kinds of event.
const (
	EventAttempt       EventKind = loop.KindAttempt       // an attempt starts
	EventHedge         EventKind = loop.KindHedge         // the attempt that starts next is a hedge
	EventFailover      EventKind = loop.KindFailover      // the call leaves Target, where it met Status or Err, for another
	EventWait          EventKind = loop.KindWait          // a wait starts
	EventEnd           EventKind = loop.KindEnd           // the call is over; once a call
	EventHintPanic     EventKind = loop.KindHintPanic     // a hint function panicked, with Err
	EventDisproved     EventKind = loop.KindDisproved     // an attempt got through, although Limit was to hold it
	EventStoreLost     EventKind = loop.KindStoreLost     // the gate goes on without its store, because of Err
	EventStoreRestored EventKind = loop.KindStoreRestored // the gate shares its state again
)

// A WaitCause says why a call waits.
type WaitCause string

// The causes of a wait.
const (
	CauseBackoff WaitCause = loop.CauseBackoff // the policy's own schedule
	CauseHint    WaitCause = loop.CauseHint    // the server asked for it
	CauseGate    WaitCause = loop.CauseGate    // queued for a rate limit
	CauseBudget  WaitCause = loop.CauseBudget  // queued for the retry budget
)

// OnEvent adds a hook that is given each [Event], with the call's context.
// It runs on the call's goroutine, so it should be quick, and safe for
// concurrent use.
func OnEvent(hook func(context.Context, Event)) Option {
	return Option{func(r *loop.Rules) error {
		if hook == nil {
			return errors.New("bide: OnEvent(nil): needs a function")
		}
		r.OnEvent = append(r.OnEvent, func(ctx context.Context, e loop.Event) {
			hook(ctx, Event{
				Kind: EventKind(e.Kind), Target: e.Target, Attempt: e.Attempt,
				Status: e.Status, Err: e.Err, Waited: e.Waited,
				Wait: e.Wait, Cause: WaitCause(e.Cause), Ahead: e.Ahead,
				Reason: Reason(e.Reason), RetryAt: e.RetryAt,
				Limit: gate.Limit(e.Limit), Model: e.Model, Throttles: e.Throttles,
			})
		})
		return nil
	}}
}

// CallContext adds a function that derives each call's context as the call
// starts. Its attempts and events get that context, so this is where a tracer
// opens the span that it closes at [EventEnd]. The target is as in [Event].
func CallContext(derive func(ctx context.Context, target string) context.Context) Option {
	return Option{func(r *loop.Rules) error {
		if derive == nil {
			return errors.New("bide: CallContext(nil): needs a function")
		}
		r.OnCall = append(r.OnCall, derive)
		return nil
	}}
}
