package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/pace"
	"github.com/bide-go/bide/internal/redact"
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

// decide takes in a verdict, and returns the wait before the next attempt if
// there is to be one.
func (c *Call) decide(ctx context.Context, v *Verdict) (Wait, bool) {
	c.status = v.Status
	if v.HintPanic != nil {
		c.emit(ctx, Event{Kind: KindHintPanic, Err: redact.Error(v.HintPanic)})
	}
	if v.succeeded() {
		c.won, c.End.RetryAt = true, time.Time{}
		if c.seat != nil {
			c.seat.Finish(c.answer(v))
			c.seat = nil
		}
		return Wait{}, false
	}
	return c.afterFailure(ctx, v)
}

func (c *Call) afterFailure(ctx context.Context, v *Verdict) (Wait, bool) {
	c.failure = v.Result != pace.Refused
	if c.err = redact.Error(v.Err); c.err != nil {
		c.End.remember(c.err)
	}
	c.End.RetryAt = time.Time{}
	if v.Hint > 0 {
		c.End.RetryAt = time.Now().Add(min(v.Hint, LongestDelay))
	}
	var outlook admit.Outlook
	if c.seat != nil {
		outlook = c.seat.Report(c.answer(v))
	}

	switch {
	// A final answer that arrived is kept, even if the caller has just left.
	case (v.Err != nil || v.Stop == "") && c.interrupted(ctx):
		return Wait{}, false
	case v.Stop != "":
		return Wait{}, c.stop(v.Stop, v.Detail)
	case c.End.Attempts >= c.Rules.MaxAttempts:
		return Wait{}, c.stop(AttemptsSpent, "")
	case c.failure && outlook.BudgetSpent:
		return Wait{}, c.stop(BudgetSpent, budgetDetail)
	}

	wait := c.Rules.Wait(c.End.Attempts, v.Hint, rand.Float64())
	if outlook.Crowded && !c.Rules.CapHints {
		wait.Hint = wait.Floor // the gate does the spreading
	}
	wait, reason := wait.Fit(c.Rules.MaxWait-c.held, c.toDeadline(ctx))
	switch {
	case reason == WaitTooLong:
		return wait, c.stop(reason, fmt.Sprintf("server asked for %v, over %s", round(min(v.Hint, LongestDelay)), c.maxWaitLeft()))
	case reason == Deadline:
		return wait, c.stop(reason, fmt.Sprintf("a wait of %v would reach the deadline", round(wait.Duration())))
	case outlook.Turn > wait.Duration() && outlook.Turn > c.patience(ctx, wait.Duration()-wait.Hint):
		return wait, c.turnTooLate(ctx, outlook.Turn)
	}
	return wait, true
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

// interrupted ends the call if the caller has left or its time is up.
func (c *Call) interrupted(ctx context.Context) bool {
	err := ctx.Err()
	if err == nil && c.Cancel != nil {
		select {
		case <-c.Cancel:
			// http.Client closes Cancel at its Timeout, racing the context.
			err = context.Canceled
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
				err = context.DeadlineExceeded
			}
		default:
		}
	}
	if err != nil {
		c.leftBy(err, context.Cause(ctx))
		return true
	}
	if !c.timeout.IsZero() && time.Until(c.timeout) <= 0 {
		c.stop(Deadline, fmt.Sprintf("TotalTimeout %v is over", c.Rules.TotalTimeout))
		return true
	}
	return false
}

func (c *Call) leftBy(err, cause error) {
	c.End.Cause = err
	if cause != nil && !errors.Is(err, cause) {
		c.End.Cause = fmt.Errorf("%w: %w", err, redact.Error(cause))
	}
	reason := Cancelled
	if errors.Is(err, context.DeadlineExceeded) {
		reason = Deadline
	}
	c.stop(reason, c.End.Cause.Error())
}

// stop records why the call ends. It returns false, for "do not go on".
func (c *Call) stop(reason Reason, detail string) bool {
	c.End.Reason, c.End.Detail = reason, detail
	return false
}

// toDeadline is the time until the context's deadline or the end of TotalTimeout.
func (c *Call) toDeadline(ctx context.Context) time.Duration {
	left := time.Duration(math.MaxInt64)
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	if !c.timeout.IsZero() {
		left = min(left, time.Until(c.timeout))
	}
	return left
}

func (c *Call) maxWaitLeft() string {
	if c.held == 0 {
		return fmt.Sprintf("MaxWait %v", c.Rules.MaxWait)
	}
	return fmt.Sprintf("the %v left of MaxWait %v", round(max(c.Rules.MaxWait-c.held, 0)), c.Rules.MaxWait)
}

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
