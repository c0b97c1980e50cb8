package loop

import (
	"context"
	"errors"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
)

var errPanicked = errors.New("the attempt panicked")

// A Call is one run of the loop. A front fills in the fields before Verdict,
// calls [Call.Run] once, and reads End.
type Call struct {
	Rules  *Rules
	Target string // names the server in events

	Gate *admit.Gate // nil for none
	// Request is what the gate is asked for. The loop fills in its Demand and Label.
	Request admit.Request
	// Pool, if not nil, has the targets that take Request's and Target's place.
	Pool *Pool
	// Lasting is set if an attempt is in flight until its result is closed.
	Lasting bool
	// Unsafe is set if an attempt that fails cannot be made again, so that it is a poor probe.
	Unsafe bool
	// SendBy, if not nil, returns when the request goes stale, as a signed one does; zero for
	// never. The gate does not hold it past then on a belief.
	SendBy func() time.Time

	// Start is when TotalTimeout began to count; zero for now.
	Start time.Time
	// Cancel ends the call as its context does; nil for none.
	Cancel <-chan struct{}
	// Failed is the error of an attempt 1 that is already over; nil for none.
	Failed error

	// Verdict is zero when an attempt starts, and the attempt fills it in.
	Verdict Verdict
	End     Ending[Reason]
	// MayHaveRun is set once an attempt has failed with no proof that it did not run.
	MayHaveRun bool
	// Permit is set if a Lasting call has ended on an attempt that counts against the
	// gate's MaxInFlight. The front must release it.
	Permit *admit.Permit

	permit  *admit.Permit
	timeout time.Time     // when TotalTimeout ends; zero for never
	held    time.Duration // what counts against MaxWait
	status  int           // of the latest attempt
	err     error         // of the latest attempt
	won     bool          // the latest attempt succeeded
	outcome limit.Outcome // of the latest attempt, unless it succeeded

	attemptAt time.Time // when the latest attempt began, if HealthyAfter asks
	counted   int       // attempts that count against MaxFailures
	spared    int       // attempts that would count with no gate, and do not
	throttles int
	// The attempt that is about to start has queued so long, for this limit.
	queued    time.Duration
	queuedFor limit.Cause
	backoffs  int // attempts that have made the backoff grow
}

// A Front makes and judges the attempts of a call.
type Front struct {
	// Attempt makes one, and fills in the call's Verdict.
	Attempt func(context.Context, Attempt)
	// Discard comes before each wait. It readies the next attempt and lets go of the last
	// one's result, taking no longer than it is given. An error means that there can be
	// no next attempt.
	Discard func(within time.Duration) error

	// Fork, unless it is nil, readies an attempt that can run beside another: the one that
	// Attempt would make, or else a second. It returns nil if that is not safe.
	Fork func(second bool) Runner
	// Keep makes a runner's result the call's. It must call cancel once the result no
	// longer needs the runner's context.
	Keep func(r Runner, cancel context.CancelFunc)
}

// Run makes attempts until one succeeds or there is a reason to stop, and fills in End.
func (c *Call) Run(ctx context.Context, f *Front) {
	ctx = c.begin(ctx)
	defer c.finish(ctx)

	for {
		if c.End.Attempts == 0 && c.Failed != nil {
			c.End.Attempts++
			c.Verdict = Verdict{Retry: true, Err: c.Failed}
			if c.Gate != nil {
				c.permit = c.Gate.Reserve(&c.Request)
			}
		} else {
			if !c.enter(ctx) {
				return
			}
			if !c.race(ctx, f) {
				f.Attempt(ctx, c.next(ctx))
			}
		}
		wait, ok := c.decide(ctx, &c.Verdict)
		if !ok {
			return
		}
		c.Verdict = Verdict{}
		began := time.Now()
		if err := f.Discard(wait.Duration()); err != nil {
			c.stop(BodyNotReplayable, err.Error())
			return
		}
		if c.Pool != nil {
			c.release()
			continue
		}
		if c.permit != nil {
			c.permit.Vacate()
		}
		if !c.sleep(ctx, wait, began) {
			return
		}
	}
}

func (c *Call) begin(ctx context.Context) context.Context {
	if c.Rules.TotalTimeout > 0 {
		start := c.Start
		if start.IsZero() {
			start = time.Now()
		}
		c.timeout = start.Add(c.Rules.TotalTimeout)
	}
	for _, hook := range c.Rules.OnCall {
		ctx = hook(ctx, c.Target)
	}
	if c.Gate != nil {
		c.Request.Demand, c.Request.Target = admit.DemandOf(ctx), c.Target
		c.Request.Key.Label = c.Request.Demand.Label
	}
	return ctx
}

// finish is deferred, so that an attempt that panics still frees its permit and ends the call.
func (c *Call) finish(ctx context.Context) {
	defer c.release()
	panicked := !c.won && c.End.Reason == ""
	if panicked {
		c.End.Reason, c.err = NotRetryable, errPanicked
	}
	c.End.Model = c.Request.Key.Label
	if c.observed() {
		c.tellOfStore(ctx)
		c.emit(ctx, Event{Kind: KindEnd, Err: c.err, Reason: c.End.Reason, RetryAt: c.End.RetryAt, Limit: limit.Cause(c.End.Limit)})
	}
	if c.permit != nil && c.Lasting && c.permit.Counted() && !panicked {
		c.Permit, c.permit = c.permit, nil
	}
}

func (c *Call) release() {
	if c.permit != nil {
		c.permit.Release()
		c.permit = nil
	}
}

// next counts and announces an attempt.
func (c *Call) next(ctx context.Context) Attempt {
	c.End.Attempts++
	c.status, c.err = 0, nil
	a := Attempt{Number: c.End.Attempts, Timeout: c.Rules.AttemptTimeout}
	if c.Pool != nil {
		a.Target, c.End.Target = c.Pool.current, c.Target
		c.Pool.Targets[a.Target].send()
	}
	if c.Rules.HealthyAfter > 0 {
		c.attemptAt = time.Now()
	}
	if c.observed() {
		c.tellOfStore(ctx)
		c.emit(ctx, Event{Kind: KindAttempt, Attempt: a.Number, Wait: c.queued, Limit: c.queuedFor})
		c.queued, c.queuedFor = 0, limit.Cause{}
	}
	if !c.timeout.IsZero() {
		if left := max(time.Until(c.timeout), 1); a.Timeout == 0 || left < a.Timeout {
			a.Timeout = left
		}
	}
	return a
}

// sleep announces a wait that began a moment ago, and sits out the rest.
func (c *Call) sleep(ctx context.Context, wait Wait, began time.Time) bool {
	cause := Cause(CauseBackoff)
	if wait.limit().Kind != "" {
		cause = CauseHint
	}
	c.emit(ctx, Event{Kind: KindWait, Err: c.err, Wait: wait.Duration(), Cause: cause, RetryAt: c.End.RetryAt, Limit: wait.limit()})

	timer := time.NewTimer(wait.Duration() - time.Since(began))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-c.Cancel:
	}
	c.hold(wait.Hint)
	c.End.Waited += time.Since(began)
	if c.interrupted(ctx) {
		c.End.Limit = gate.Limit(wait.limit())
		return false
	}
	return true
}
