package loop

import (
	"context"
	"fmt"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/redact"
)

// An attempt that does not count makes the backoff grow half as fast, and only mostSparedBackoffs
// times, since the gate does the spacing.
const mostSparedBackoffs = 3

// decide takes in a verdict, and returns the wait before the next attempt if
// there is to be one.
func (c *Call) decide(ctx context.Context, v *Verdict) (Wait, bool) {
	c.status = v.Status
	c.listen(ctx, v)
	if v.HintPanic != nil {
		c.emit(ctx, Event{Kind: KindHintPanic, Err: redact.Error(v.HintPanic)})
	}
	if !v.succeeded() {
		return c.afterFailure(ctx, v)
	}
	c.won, c.End.RetryAt = true, time.Time{}
	answer := c.answer(ctx, v)
	switch permit := c.permit; {
	case permit == nil:
	case permit.Counted():
		c.heed(ctx, permit.Report(&answer))
	default:
		c.permit = nil
		c.heed(ctx, permit.Finish(&answer))
	}
	return Wait{}, false
}

func (c *Call) afterFailure(ctx context.Context, v *Verdict) (Wait, bool) {
	excused := c.Pool.excuse(v)
	answer := c.answer(ctx, v)
	c.err = redact.Error(v.Err)
	if c.err != nil {
		c.End.remember(c.err)
	}
	c.End.RetryAt = time.Time{}
	if v.Hint > 0 {
		c.End.RetryAt = time.Now().Add(min(v.Hint, LongestDelay))
	}
	var outlook admit.Outlook
	if c.permit != nil {
		outlook = c.permit.Report(&answer)
		c.heed(ctx, outlook)
	}
	c.note(v, answer.Outcome)
	c.outcome = answer.Outcome
	if !excused { // which happens at most once for each target
		c.count(v, outlook.Free)
	}

	switch {
	// A final answer that arrived is kept, even if the caller has just left.
	case (v.Err != nil || v.Stop == "") && c.interrupted(ctx):
		return Wait{}, false
	case v.Stop != "":
		return Wait{}, c.stop(v.Stop, v.Detail)
	case c.Rules.spent(c.End.Attempts, c.counted):
		return Wait{}, c.stop(AttemptsSpent, "")
	case c.Pool != nil: // what holds this target back may not hold another
	case outlook.Broken > 0 && !c.Rules.Forever():
		return Wait{}, c.breakerOpen(outlook.Broken)
	}

	if c.patient() {
		c.held = -outlook.Debt // nothing else counts against a patient call
	}
	wait := c.Rules.Wait(max(c.backoffs, 1), v.Hint, c.Rules.random())
	if outlook.Crowded && !c.Rules.CapHints {
		wait.Hint = wait.Floor // the gate does the spreading
	}
	if c.Pool != nil {
		c.Pool.rest(wait)
		return Wait{}, true
	}
	return c.fit(ctx, wait, v.Hint)
}

// count decides whether an attempt that did not succeed counts against MaxFailures, and
// whether the backoff grows.
func (c *Call) count(v *Verdict, free bool) {
	if c.ranWell() {
		c.counted, c.spared, c.backoffs, c.held = 0, 0, 0, 0
	}
	switch {
	case v.Pending && v.Hint > 0: // the server is well, so a long poll outlives scattered failures
		c.counted, c.spared, c.backoffs = 0, 0, 0
	case v.Pending:
		c.counted, c.spared = 0, 0
		c.backoffs++
	case free || c.outcome == limit.Throttled && c.Pool.exploring():
		c.spared++
		if c.Rules.MaxAttempts > 0 || c.spared%2 == 1 && c.backoffs < mostSparedBackoffs {
			c.backoffs++
		}
	default:
		c.counted++
		c.backoffs++
	}
}

// ranWell reports whether the latest attempt lasted for HealthyAfter, other than by hanging
// until its timeout.
func (c *Call) ranWell() bool {
	if c.Rules.HealthyAfter == 0 {
		return false
	}
	ran := time.Since(c.attemptAt)
	return ran >= c.Rules.HealthyAfter && (c.Rules.AttemptTimeout == 0 || ran < c.Rules.AttemptTimeout)
}

// owesBudget reports whether the next attempt draws on the retry budget. In a pool, one
// that goes where the call has not failed multiplies nobody's load.
func (c *Call) owesBudget() bool {
	if p := c.Pool; p != nil {
		return p.Targets[p.current].owes && !c.Rules.Forever()
	}
	return c.outcome == limit.Failed && !c.Rules.Forever()
}

// fit ends the call unless wait fits in what is left of MaxWait and the deadline.
func (c *Call) fit(ctx context.Context, wait Wait, asked time.Duration) (Wait, bool) {
	wait, reason := wait.Fit(c.Rules.MaxWait-c.held, c.toDeadline(ctx))
	if reason != "" {
		c.End.Limit = gate.Limit(wait.limit())
	}
	switch reason {
	case WaitTooLong:
		return wait, c.stop(reason, fmt.Sprintf("server asked for %v, over %s", round(min(asked, LongestDelay)), c.maxWaitLeft()))
	case Deadline:
		return wait, c.stop(reason, fmt.Sprintf("a wait of %v would reach the deadline", round(wait.Duration())))
	}
	return wait, true
}

// stop records why the call ends. It returns false, for "do not go on".
func (c *Call) stop(reason Reason, detail string) bool {
	c.End.Reason, c.End.Detail = reason, detail
	return false
}

// resume takes back the reason to stop.
func (c *Call) resume() { c.End.Reason, c.End.Detail, c.End.Limit = "", "", gate.Limit{} }

func (c *Call) maxWaitLeft() string {
	if round(c.held) <= 0 {
		return fmt.Sprintf("MaxWait %v", c.Rules.MaxWait)
	}
	return fmt.Sprintf("the %v left of MaxWait %v", round(max(c.Rules.MaxWait-c.held, 0)), c.Rules.MaxWait)
}

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
