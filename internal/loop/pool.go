package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/health"
	"github.com/bide-go/bide/internal/limit"
)

// A Target is one of several places that a call's attempts may go to.
type Target struct {
	Name    string // for events and reports
	Request admit.Request
	Health  *health.Target // shared by all calls

	sends  int
	sentAt time.Time
	failed bool      // the call's latest attempt there was a failure
	owes   bool      // the retry of that failure has yet to draw on the budget
	gone   bool      // it will never serve this call
	wait   Wait      // what the call must sit out before it goes there again
	since  time.Time // when that began

	// What the call has found while it looks for a place for one attempt.
	heldFor time.Duration
	broken  bool // it would refuse the call however long that waited
	refused bool // it has done so
}

func (t *Target) rest() time.Duration { return max(t.wait.Duration()-time.Since(t.since), 0) }

func (t *Target) send() {
	t.sends, t.sentAt = t.sends+1, time.Now()
	t.Health.Sent()
}

func (t *Target) miss() { t.Health.Missed(t.sentAt) }

// A Pool is the targets of one call, in the order in which they are tried.
type Pool struct {
	Targets []Target
	// Sticky is set if the request may be resent only because it has a key, which one
	// target alone would know again.
	Sticky bool
	// Spill is the target to queue at when none can say how long its queue will take.
	Spill int
	// Hedges rations the hedges of all the targets together, since one that is avoided
	// has too few calls to earn any. It is shared by all calls.
	Hedges *limit.Hedging

	current int
	pinned  bool
}

// aim makes target i the call's.
func (c *Call) aim(i int) {
	if p := c.Pool; p != nil {
		t := &p.Targets[i]
		p.current, c.Target, c.Request = i, t.Name, c.requestTo(t)
	}
}

// requestTo is what the call asks of the gate for an attempt at t.
func (c *Call) requestTo(t *Target) admit.Request {
	r := t.Request
	if c.Gate != nil {
		r.Demand, r.Target = c.Request.Demand, t.Name
		r.Key.Label = cmp.Or(r.Key.Label, r.Demand.Label)
	}
	return r
}

// excuse turns a Stop that holds only for the current target into a retry, if another
// target is left. It reports whether it has.
func (p *Pool) excuse(v *Verdict) bool {
	if p == nil || !v.OnlyHere || p.Sticky && (p.pinned || !v.NotRun) {
		return false
	}
	p.Targets[p.current].gone = true
	if !slices.ContainsFunc(p.Targets, func(t Target) bool { return !t.gone }) {
		return false
	}
	v.Stop, v.Retry = "", true
	return true
}

// listen records what an attempt showed of the current target's health.
func (c *Call) listen(ctx context.Context, v *Verdict) {
	if c.Pool == nil {
		return
	}
	t := &c.Pool.Targets[c.Pool.current]
	switch {
	case errors.Is(v.Err, context.DeadlineExceeded), v.Status == 0 && errors.Is(c.left(ctx), context.DeadlineExceeded):
		t.miss()
	case v.Err != nil && c.left(ctx) != nil:
	case v.Unusable || v.outcome() == limit.Failed || v.OnlyHere && v.Status == 0:
		t.Health.Failed()
	case v.outcome() != limit.Unknown:
		t.Health.Answered()
	}
}

// note records that an attempt at the current target did not succeed.
func (c *Call) note(v *Verdict, outcome limit.Outcome) {
	c.MayHaveRun = c.MayHaveRun || !v.NotRun
	if p := c.Pool; p != nil {
		t := &p.Targets[p.current]
		t.failed, t.owes = outcome == limit.Failed, outcome == limit.Failed
		p.pinned = p.Sticky && c.MayHaveRun
	}
}

// rest keeps the call from the current target, and from no other, for a while.
func (p *Pool) rest(wait Wait) {
	p.Targets[p.current].wait, p.Targets[p.current].since = wait, time.Now()
}

// exploring reports whether the latest attempt was the call's first at its target, and
// another target has had none.
func (p *Pool) exploring() bool {
	return p != nil && !p.pinned && p.Targets[p.current].sends == 1 &&
		slices.ContainsFunc(p.Targets, func(t Target) bool { return t.sends == 0 })
}

// candidates returns the targets that the next attempt may go to: first those that the
// call has not tried, and of equals those that are not down.
func (c *Call) candidates() []int {
	p := c.Pool
	var ranks [4][]int
	for i := range p.Targets {
		t, rank := &p.Targets[i], 0
		if t.gone || t.refused || p.pinned && i != p.current {
			continue
		}
		if t.sends > 0 {
			rank += 2
		}
		if t.Health.Avoided(c.Unsafe) {
			rank++
		}
		ranks[rank] = append(ranks[rank], i)
	}
	all := slices.Concat(ranks[:]...)

	// A call's last chance is worth a wait for a target that has not failed it.
	failed := func(i int) bool { return p.Targets[i].failed }
	if c.Rules.spent(c.End.Attempts+1, c.counted+1) && slices.ContainsFunc(all, func(i int) bool { return !failed(i) }) {
		return slices.DeleteFunc(all, failed)
	}
	return all
}

// enterPool finds a target for the next attempt. If there is none, the call's target stays
// that of its latest attempt.
func (c *Call) enterPool(ctx context.Context) bool {
	p := c.Pool
	latest := p.current
	entered := c.choose(ctx)
	for i := range p.Targets {
		p.Targets[i].refused = false
	}
	switch {
	case c.End.Attempts == 0:
	case !entered:
		c.aim(latest)
	case p.current != latest:
		c.emit(ctx, Event{Kind: KindFailover, Target: p.Targets[latest].Name, Err: c.err})
	}
	return entered
}

// choose takes the first target that can have an attempt now. Only if all are held does
// the call wait, for the one that can have it soonest. A target that turns the call away
// leaves it the others, and if they all do, the first one's reason stands.
func (c *Call) choose(ctx context.Context) bool {
	p := c.Pool
	var first Ending[Reason]
	for {
		soonest := -1
		for _, i := range c.candidates() {
			t := &p.Targets[i]
			t.heldFor, t.broken = t.rest(), false
			if t.heldFor == 0 && c.try(ctx, i, false) {
				return true
			}
			if soonest < 0 || p.sooner(i, soonest) {
				soonest = i
			}
		}
		if soonest < 0 {
			c.End.RetryAt, c.End.Limit = first.RetryAt, first.Limit
			return c.stop(first.Reason, first.Detail)
		}

		t := &p.Targets[soonest]
		c.aim(soonest)
		c.End.RetryAt = time.Time{}
		switch {
		case t.rest() > 0:
			if c.sitOut(ctx, t) {
				continue
			}
		case c.enterGate(ctx):
			return true
		}
		c.release()
		if c.interrupted(ctx) {
			return false
		}
		if first.Reason == "" {
			first = c.End
		}
		t.refused = true
		c.resume()
	}
}

// sitOut sleeps until the call may go to t again, if it can wait that long.
func (c *Call) sitOut(ctx context.Context, t *Target) bool {
	if t.wait.Floor > 0 {
		c.End.RetryAt = t.since.Add(t.wait.Floor)
	}
	wait, ok := c.fit(ctx, t.wait.after(time.Since(t.since)), t.wait.Floor)
	if !ok || !c.sleep(ctx, wait, time.Now()) {
		return false
	}
	t.wait = Wait{}
	return true
}

// sooner reports whether target i is a better one to wait for than target j.
func (p *Pool) sooner(i, j int) bool {
	switch a, b := &p.Targets[i], &p.Targets[j]; {
	case a.broken != b.broken:
		return b.broken
	case a.heldFor == 0 && b.heldFor == 0:
		return i == p.Spill
	default:
		return a.heldFor < b.heldFor
	}
}

// try takes a permit from target i, if it has one to give without a wait.
func (c *Call) try(ctx context.Context, i int, hedge bool) bool {
	c.aim(i)
	owes := !hedge && c.owesBudget()
	if c.Gate == nil || c.ask(owes || hedge) {
		return true
	}
	need := c.need(ctx)
	need.NoWait, need.Spare, need.AfterFailure = true, hedge, owes
	turn := c.permit.Wait(ctx, &need, nil)
	if turn.Verdict == admit.Go {
		return true
	}
	c.release()
	if !hedge {
		t := &c.Pool.Targets[i]
		t.heldFor, t.broken = turn.Estimate, turn.Verdict != admit.TooLate
		t.owes = t.owes && t.broken // or it has paid
	}
	return false
}

// wait waits in the current target's queue. In a pool, it stands by at the others that are well,
// and takes the first turn: a batch joins its queues before anyone knows how fast each will move.
func (c *Call) wait(ctx context.Context, need *admit.Need, announce func(admit.Notice)) admit.Turn {
	if c.Pool == nil {
		return c.permit.Wait(ctx, need, announce)
	}
	others := slices.DeleteFunc(c.candidates(), func(i int) bool {
		t := &c.Pool.Targets[i]
		return i == c.Pool.current || t.failed || t.rest() > 0 || !t.Health.Well()
	})
	standby := make([]*admit.Permit, len(others))
	for n, i := range others {
		request := c.requestTo(&c.Pool.Targets[i])
		standby[n] = c.Gate.Reserve(&request)
	}
	defer func() { // also if a hook panics
		for _, p := range standby {
			p.Release()
		}
	}()
	turn := c.permit.Wait(ctx, need, announce, standby...)
	if n := slices.Index(standby, turn.Permit); n >= 0 {
		c.aim(others[n])
		c.permit, standby[n] = standby[n], c.permit
	}
	return turn
}

// enterForHedge takes a permit for a hedge, from another target if there is one.
func (c *Call) enterForHedge(ctx context.Context) bool {
	p := c.Pool
	switch {
	case p == nil:
		return c.outcome != limit.Throttled && c.try(ctx, 0, true)
	case p.Sticky:
		return c.try(ctx, p.current, true)
	}
	return slices.ContainsFunc(c.candidates(), func(i int) bool { return p.Targets[i].rest() == 0 && c.try(ctx, i, true) })
}
