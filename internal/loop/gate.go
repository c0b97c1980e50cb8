package loop

import (
	"context"
	"fmt"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/pace"
	"github.com/bide-go/bide/internal/redact"
)

const budgetDetail = "bide held the retry back: too many calls to this server are failing, and the retry budget is spent"

// join takes a seat for a call whose first attempt is already over.
func (r *run) join() {
	if r.Gate != nil {
		r.seat = r.Gate.Join(&r.Key, r.Path)
	}
}

// enter reports whether the next attempt may go, once the gate lets it.
func (r *run) enter(ctx context.Context) bool {
	if r.end.Attempts == 0 && r.interrupted(ctx) {
		return false
	}
	if r.Gate == nil {
		return true
	}
	if r.seat == nil {
		var through bool
		if r.seat, through = r.Gate.Pass(&r.Key, r.Path); through {
			return true
		}
	}
	return r.queue(ctx)
}

func (r *run) queue(ctx context.Context) bool {
	need := admit.Need{
		AttemptsLeft: r.Rules.MaxAttempts - r.end.Attempts,
		Patience:     r.patience(ctx, 0),
		MaxWait:      r.Rules.MaxWait,
		AfterFailure: r.failure,
		Cancel:       r.Cancel,
	}
	turn := r.seat.Enter(ctx, need, func(hold admit.Hold) {
		cause := CauseGate
		if hold.ForBudget {
			cause = CauseBudget
		}
		r.emit(ctx, Event{Kind: KindWait, Err: r.err, Wait: hold.Estimate, Cause: cause, Ahead: hold.Ahead})
	})
	r.held += turn.Held
	r.end.Waited += turn.Held
	r.end.Queued += turn.Held

	switch {
	case r.interrupted(ctx):
		return false
	case turn.Outcome == admit.BudgetSpent:
		return r.stop(BudgetSpent, budgetDetail)
	case turn.Outcome == admit.TooLate:
		return r.turnTooLate(ctx, turn.Estimate)
	}
	return true
}

// patience is how far off the call's turn may be. The part of that time that
// is spent in backoff does not count against MaxWait.
func (r *run) patience(ctx context.Context, backoff time.Duration) time.Duration {
	return min(max(r.Rules.MaxWait-r.held, 0)+backoff, r.toDeadline(ctx)-1)
}

// turnTooLate ends a call whose turn is at least the given time away.
func (r *run) turnTooLate(ctx context.Context, turn time.Duration) bool {
	if at := time.Now().Add(turn); at.After(r.end.RetryAt) {
		r.end.RetryAt = at
	}
	reason, limit := WaitTooLong, "over "+r.maxWaitLeft()
	if r.toDeadline(ctx) <= r.Rules.MaxWait-r.held {
		reason, limit = Deadline, "past the deadline"
	}
	return r.stop(reason, fmt.Sprintf("rate limited: the call's turn is at least %v away, %s", round(turn), limit))
}

// answer is what the gate is told of an attempt, with CapHints applied.
func (r *run) answer(v *Verdict) admit.Answer {
	a := admit.Answer{Result: v.Result, Quota: v.Quota, Healthy: v.Result == pace.Admitted && v.succeeded()}
	if v.Result == pace.Admitted && v.Stop == NotRetryable && v.Status < 500 {
		a.Healthy = true // a 404 shows a working server as well as a 200 does
	}
	if v.Hint > 0 {
		a.Hint = r.Rules.floor(v.Hint)
	}
	if v.Quota != nil {
		v.Quota.Reset = r.Rules.floor(v.Quota.Reset)
	}
	return a
}

// tellOfStore reports that the gate's store was lost or is back. Each change
// is reported by one call only.
func (r *run) tellOfStore(ctx context.Context) {
	if r.Gate == nil {
		return
	}
	for news, ok := r.Gate.News(); ok; news, ok = r.Gate.News() {
		kind := KindStoreRestored
		if news.Err != nil {
			kind = KindStoreLost
		}
		r.emit(ctx, Event{Kind: kind, Err: redact.Error(news.Err)})
	}
}
