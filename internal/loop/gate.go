package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/redact"
)

const (
	budgetDetail = "bide held the retry back: too many calls to this server are failing, and the retry budget is spent"

	// A held call keeps time for the attempts that it would have had with no gate: for
	// mostKept at most, and for foreverKept if there is no end to them.
	mostKept, foreverKept = 10, 3
	// storeShare of a call's time is the most that it waits for the store to hear of a reply.
	storeShare = 4
)

// enter reports whether the next attempt may go, once the gate lets it.
func (c *Call) enter(ctx context.Context) bool {
	if (c.End.Attempts == 0 || c.Pool != nil) && c.interrupted(ctx) {
		return false
	}
	for !c.takeTurn(ctx) {
		outlasts := c.End.Reason == BreakerOpen && c.Rules.Forever()
		if !outlasts || !c.outlastBreaker(ctx) {
			return false
		}
	}
	return true
}

func (c *Call) takeTurn(ctx context.Context) bool {
	if c.Pool != nil {
		return c.enterPool(ctx)
	}
	return c.enterGate(ctx)
}

// outlastBreaker sleeps until a probe may go, for a call that no outage is to end.
func (c *Call) outlastBreaker(ctx context.Context) bool {
	c.resume()
	left := time.Until(c.End.RetryAt)
	wait, ok := c.fit(ctx, c.Rules.Wait(1, left, c.Rules.random()), left)
	return ok && c.sleep(ctx, wait, time.Now())
}

func (c *Call) enterGate(ctx context.Context) bool {
	through := c.Gate == nil
	if !through && c.permit == nil {
		through = c.ask(c.owesBudget())
	}
	return through || c.queue(ctx)
}

// ask gets a permit, and reports whether its attempt may go with no more ado.
func (c *Call) ask(owesBudget bool) (through bool) {
	if owesBudget {
		c.permit = c.Gate.Reserve(&c.Request)
		return false
	}
	c.permit, through = c.Gate.Ask(&c.Request)
	return through
}

func (c *Call) queue(ctx context.Context) bool {
	need := c.need(ctx)
	turn := c.wait(ctx, &need, func(n admit.Notice) {
		cause := Cause(CauseGate)
		if n.Cause.Kind == limit.ByBudget {
			cause = CauseBudget
		}
		c.emit(ctx, Event{Kind: KindWait, Err: c.err, Wait: n.Estimate, Cause: cause, Ahead: n.Ahead, Limit: n.Cause})
	})
	c.queued, c.queuedFor = turn.Held, turn.Cause
	c.End.Waited += turn.Held
	c.End.Queued += turn.Held
	if turn.Cause.Kind != limit.ByBudget { // that wait stands in for the backoff
		c.hold(turn.Held)
	}
	if turn.Verdict != admit.Go {
		c.End.Limit = gate.Limit(turn.Cause)
	}

	switch {
	case c.interrupted(ctx):
		return false
	case turn.Verdict == admit.BudgetSpent:
		return c.stop(BudgetSpent, budgetDetail)
	case turn.Verdict == admit.BreakerOpen:
		return c.breakerOpen(turn.Estimate)
	case turn.Verdict == admit.TooCostly:
		return c.stop(TooCostly, fmt.Sprintf("a cost of %d can never fit in a limit of %d", turn.Cost, turn.Size))
	case turn.Verdict == admit.TooLate:
		return c.turnTooLate(ctx, turn)
	}
	return true
}

func (c *Call) need(ctx context.Context) admit.Need {
	r := c.Rules
	need := admit.Need{
		MaxWait:      max(r.MaxWait-c.held, 0),
		Patient:      c.patient(),
		Deadline:     c.toDeadline(ctx) - 1,
		SendBy:       math.MaxInt64,
		Attempts:     min(r.attemptsLeft(c.End.Attempts, c.counted+c.spared), mostKept),
		AfterFailure: c.owesBudget(),
		Inside:       c.Failed != nil,
		Unsafe:       c.Unsafe,
		Cancel:       c.Cancel,
	}
	if r.Forever() {
		need.Attempts = foreverKept
	}
	need.Backoff = r.backoffs(c.counted+c.spared+1, need.Attempts-1)
	if need.AfterFailure {
		need.Horizon = r.backoffs(c.backoffs+1, r.attemptsLeft(c.End.Attempts, c.counted)-1)
	}
	if c.SendBy != nil {
		if by := c.SendBy(); !by.IsZero() {
			need.SendBy = time.Until(by)
		}
	}
	return need
}

func (c *Call) patient() bool {
	return c.Gate != nil && c.Request.Demand.Patient && !c.Rules.HasMaxWait
}

// hold counts a wait against MaxWait. The default MaxWait is there for calls that have no
// other bound and are being turned away, so for others it bounds each wait alone.
func (c *Call) hold(d time.Duration) {
	if c.Rules.HasMaxWait || !c.patient() && c.Rules.TotalTimeout == 0 && c.outcome != limit.NotReady {
		c.held += d
	}
}

func (c *Call) breakerOpen(left time.Duration) bool {
	c.retryIn(left)
	c.End.Limit = gate.Limit{Kind: limit.ByOutage}
	return c.stop(BreakerOpen, fmt.Sprintf("the breaker is open, as most calls to this server have failed; the next probe may go in %v", round(left)))
}

func (c *Call) retryIn(d time.Duration) {
	if at := time.Now().Add(d); at.After(c.End.RetryAt) {
		c.End.RetryAt = at
	}
}

// turnTooLate ends a call to which the gate can give no turn in time.
func (c *Call) turnTooLate(ctx context.Context, turn admit.Turn) bool {
	away, left, allowed := turn.Estimate, c.toDeadline(ctx), max(c.Rules.MaxWait-c.held, 0)
	c.retryIn(away)
	reason, bound := Reason(WaitTooLong), "over "+c.maxWaitLeft()
	switch {
	case left <= away && (left <= allowed || c.patient()):
		reason, bound = Deadline, "past the deadline"
	case left <= allowed || c.patient() && away < allowed:
		reason, bound = Deadline, "too near the deadline for an answer"
	}
	if round(away) == 0 {
		return c.stop(reason, fmt.Sprintf("rate limited by %v: the call's turn had not come after %v", turn.Cause, round(c.End.Queued)))
	}
	return c.stop(reason, fmt.Sprintf("rate limited by %v: the call's turn is at least %v away, %s", turn.Cause, round(away), bound))
}

// answer is what the gate is told of an attempt, with CapHints applied.
func (c *Call) answer(ctx context.Context, v *Verdict) admit.Answer {
	a := admit.Answer{Outcome: v.outcome(), Quotas: v.Quotas, Capped: c.Rules.MaxAttempts > 0}
	if v.Err != nil && a.Outcome != limit.Throttled && c.left(ctx) != nil {
		a.Outcome, a.CutOff = limit.Unknown, errors.Is(c.left(ctx), context.DeadlineExceeded)
	}
	if v.Hint > 0 {
		a.Hint = c.Rules.floor(v.Hint)
	}
	for i := range a.Quotas {
		a.Quotas[i].Reset = c.Rules.floor(a.Quotas[i].Reset)
	}
	if a.Outcome == limit.Throttled {
		c.throttles++
	}
	return a
}

// heed does what the gate's word on an answer asks for.
func (c *Call) heed(ctx context.Context, outlook admit.Outlook) {
	if outlook.Disproved.Kind != "" {
		c.emit(ctx, Event{Kind: KindDisproved, Limit: outlook.Disproved})
	}
	if outlook.Stored != nil {
		c.Gate.Await(ctx, outlook.Stored, c.toDeadline(ctx)/storeShare)
	}
}

// tellOfStore reports that the gate's store was lost or is back. Each change
// is reported by one call only.
func (c *Call) tellOfStore(ctx context.Context) {
	if c.Gate == nil {
		return
	}
	for _, err := range c.Gate.Link().News() {
		kind := Kind(KindStoreRestored)
		if err != nil {
			kind = KindStoreLost
		}
		c.emit(ctx, Event{Kind: kind, Err: redact.Error(err)})
	}
}
