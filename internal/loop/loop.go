package loop

import (
	"context"
	"errors"
	"time"

	"github.com/bide-go/bide/internal/admit"
)

var errPanicked = errors.New("the attempt panicked")

// A Call is one run of the loop. A front fills in the fields before Verdict,
// calls [Call.Run] once, and reads End.
type Call struct {
	Rules  *Rules
	Target string // names the server in events

	Gate *admit.Gate // nil for none
	Key  admit.Key
	Path string

	// Start is when TotalTimeout began to count; zero for now.
	Start time.Time
	// Cancel ends the call as its context does; nil for none.
	Cancel <-chan struct{}
	// Failed is the error of an attempt 1 that is already over; nil for none.
	Failed error

	// Verdict is zero when an attempt starts, and the attempt fills it in.
	Verdict Verdict
	End     Ending

	seat    *admit.Seat
	timeout time.Time     // when TotalTimeout ends; zero for never
	held    time.Duration // what counts against MaxWait
	status  int           // of the latest attempt
	err     error         // of the latest attempt
	won     bool          // the latest attempt succeeded
	failure bool          // the latest attempt failed, and not by a throttle
}

// Run makes attempts until one succeeds or there is a reason to stop, and
// fills in End. Before each wait it calls discard, which readies the next
// attempt and lets go of the last one's result, taking no longer than it is
// given. An error from discard means that there can be no next attempt.
func (c *Call) Run(ctx context.Context, attempt func(context.Context, Attempt), discard func(within time.Duration) error) {
	ctx = c.begin(ctx)
	defer c.finish(ctx)

	for {
		if c.End.Attempts == 0 && c.Failed != nil {
			c.End.Attempts++
			c.Verdict = Verdict{Retry: true, Err: c.Failed}
			c.join()
		} else {
			if !c.enter(ctx) {
				return
			}
			attempt(ctx, c.next(ctx))
		}
		wait, ok := c.decide(ctx, &c.Verdict)
		if !ok {
			return
		}
		c.Verdict = Verdict{}
		began := time.Now()
		if err := discard(wait.Duration()); err != nil {
			c.stop(BodyNotReplayable, err.Error())
			return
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
	return ctx
}

// finish is deferred, so that an attempt that panics still frees its seat and ends the call.
func (c *Call) finish(ctx context.Context) {
	if c.seat != nil {
		c.seat.Leave()
	}
	if !c.won && c.End.Reason == "" {
		c.End.Reason, c.err = NotRetryable, errPanicked
	}
	if c.observed() {
		c.tellOfStore(ctx)
		c.emit(ctx, Event{Kind: KindEnd, Err: c.err, Reason: c.End.Reason, RetryAt: c.End.RetryAt})
	}
}

// next counts and announces an attempt.
func (c *Call) next(ctx context.Context) Attempt {
	c.End.Attempts++
	c.status, c.err = 0, nil
	a := Attempt{Number: c.End.Attempts, Timeout: c.Rules.AttemptTimeout}
	if c.observed() {
		c.tellOfStore(ctx)
		c.emit(ctx, Event{Kind: KindAttempt, Attempt: a.Number})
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
	cause := CauseBackoff
	if wait.Floor > 0 && wait.Hint >= wait.Backoff {
		cause = CauseHint
	}
	c.emit(ctx, Event{Kind: KindWait, Err: c.err, Wait: wait.Duration(), Cause: cause, RetryAt: c.End.RetryAt})

	timer := time.NewTimer(wait.Duration() - time.Since(began))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-c.Cancel:
	}
	c.held += wait.Hint
	c.End.Waited += time.Since(began)
	return !c.interrupted(ctx)
}
