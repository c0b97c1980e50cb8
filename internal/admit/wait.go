package admit

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// A Need describes the attempt that a call is about to make.
type Need struct {
	// MaxWait is how long it may be held. If it is Patient, that bounds only the time for
	// which the key's queues do not move.
	MaxWait time.Duration
	Patient bool
	// Deadline is the time by which it must have its answer, and SendBy that by which it must leave.
	Deadline, SendBy time.Duration
	// Attempts is how many it would still have with no gate, this one included, and Backoff
	// the waits between them. Horizon is the same, for a policy with very many.
	Attempts         int
	Backoff, Horizon time.Duration
	// AfterFailure is set for a retry that draws on the budget.
	AfterFailure bool
	// Inside is set if it continues an attempt that already counts against MaxInFlight.
	Inside bool
	// Unsafe is set if it cannot be made again after a failure.
	Unsafe bool
	// NoWait is set if the call has elsewhere to go, and Spare if the attempt is worth
	// making only while the server is not throttling and nobody waits.
	NoWait, Spare bool
	// Cancel ends the wait as the context does; nil for none.
	Cancel <-chan struct{}
}

// A Notice announces a wait in a queue.
type Notice struct {
	Cause    limit.Cause
	Estimate time.Duration
	Ahead    int
}

// A Verdict says how a wait ended.
type Verdict uint8

// The verdicts.
const (
	Left        Verdict = iota // it was cancelled
	Go                         // the attempt may go
	TooLate                    // its turn is beyond its MaxWait or deadline
	TooCostly                  // its cost is more than a limit ever allows
	BudgetSpent                // the retry would multiply an outage
	BreakerOpen                // most calls are failing
)

// A Turn is the result of [Permit.Wait].
type Turn struct {
	Verdict Verdict
	// Permit is the one whose attempt may go.
	Permit *Permit
	Held   time.Duration
	Cause  limit.Cause
	// Estimate is how far off the next chance is, at least.
	Estimate time.Duration
	// Size and Cost are the figures of TooCostly.
	Size, Cost int64
}

// A waiter is the state of a permit inside [Permit.Wait].
type waiter struct {
	since, deadline, maxWaitAt, sendBy limit.Time
	// It goes against a belief at lastCall, and is of no use after latest.
	lastCall, latest          limit.Time
	allowed                   time.Duration // the longest that the call could wait at first
	maxWait, backoff, horizon time.Duration
	attempts                  int

	patient, mustGo, inside, unsafe, noWait bool
	// standby is set if the call waits at another target too. The first permit to get a turn takes claim.
	standby bool
	claim   *atomic.Pointer[Permit]

	announced *limit.Cause // nil until the call has been told that it waits
	turn      Turn
	wake      chan struct{} // signalled when its line or turn changes; nil until it waits
	untimed   bool          // its last call was planned before any answer had been timed
}

// Wait waits until an attempt may go, or cannot. It calls announce before it sleeps, without
// the lock. The call takes a turn from any of the standby permits if that comes sooner.
func (p *Permit) Wait(ctx context.Context, need *Need, announce func(Notice), standby ...*Permit) Turn {
	var claim *atomic.Pointer[Permit]
	if len(standby) > 0 {
		claim = new(atomic.Pointer[Permit])
	}
	wake := p.join(need, claim, nil)
	if wake == nil {
		return p.turn
	}
	for _, s := range standby {
		s.join(need, claim, wake)
	}

	for left := false; !left; {
		notice, over := p.check(need)
		if over || claim != nil && claim.Load() != nil {
			break
		}
		if notice != nil {
			announce(*notice)
		}
		select {
		case <-wake:
		case <-ctx.Done():
			left = true
		case <-need.Cancel:
			left = true
		}
	}

	turn := p.leave()
	for _, s := range standby {
		if s.leave().Verdict == Go {
			turn.Verdict, turn.Permit = Go, s
		}
	}
	return turn
}

// join puts p in its queue. It returns the channel that will wake it, or nil if its wait is
// over already. A standby permit is given the channel of the call's own.
func (p *Permit) join(need *Need, claim *atomic.Pointer[Permit], wake chan struct{}) chan struct{} {
	e := p.entry
	e.Lock()
	defer e.Unlock()
	now := e.Now()
	p.ready(now, need)
	p.claim, p.wake, p.standby = claim, wake, wake != nil
	if p.serial == 0 {
		e.sendToBack(now, p)
	}

	l := e.lanes.find(p)
	switch {
	case need.Spare && (l.listed || l.Refusing() || e.overBudget.root != nil || e.server.Down()):
		p.resolve(now, Turn{Verdict: TooLate})
	case e.server.Breaker.Until() > now && !p.backlog:
		p.breakerOpen(now)
	case e.endIfTooCostly(now, l, p):
	case (p.attempts < 1 || p.refusals > 1) && now > p.tooLateToFinish(l.Timing()): // with no gate it would be later still
		p.tooLate(now, l.Next(now, p.send.Load))
	case need.AfterFailure && !p.backlog && !p.standby && !e.budget.Pay(now):
		e.waitForBudget(now, p)
	default:
		e.enqueue(now, p)
	}
	e.dispatch(now)
	if p.state != waiting {
		return nil
	}
	if p.wake == nil {
		p.wake = make(chan struct{}, 1)
	}
	return p.wake
}

func (p *Permit) ready(now limit.Time, need *Need) {
	p.state = waiting
	p.waiter = waiter{
		since: now, deadline: now.Add(need.Deadline), maxWaitAt: now.Add(need.MaxWait), sendBy: now.Add(need.SendBy),
		allowed: max(p.allowed, min(need.MaxWait, need.Deadline)), maxWait: need.MaxWait,
		attempts: need.Attempts, backoff: need.Backoff, horizon: need.Horizon,
		patient: need.Patient, inside: need.Inside, unsafe: need.Unsafe, noWait: need.NoWait,
	}
	if p.patient {
		p.maxWaitAt = limit.Never
	}
	if need.AfterFailure && p.failedAt == 0 {
		p.failedAt = now // in a pool, each attempt has a new permit
	}
	if p.inside {
		p.priority = math.MaxInt // those ahead may be waiting for its place in flight
	}
}

// sendToBack gives p the last place in the order, among those of its priority.
func (e *entry) sendToBack(now limit.Time, p *Permit) {
	e.serial++
	p.order, p.serial = now, e.serial
}

// enqueue puts p in the queue of its lane.
func (e *entry) enqueue(now limit.Time, p *Permit) {
	l := e.lanes.find(p)
	p.leaveQueue(now)
	p.plan(now, l)
	p.lane = l
	l.waiting.add(p)
	e.busy.look(l, 0)
}

// check reports whether p's wait is over, and returns a notice if the call is to be told of it.
func (p *Permit) check(need *Need) (_ *Notice, over bool) {
	e := p.entry
	e.Lock()
	defer e.Unlock()
	if p.state != waiting {
		return nil, true
	}
	now := e.Now()
	notice := e.notice(now, p)
	cause := &notice.Cause
	switch {
	case cause.Kind == limit.ByStore:
		e.quiet = append(e.quiet, p.wake)
		return nil, false
	case need.NoWait && cause.Kind == limit.ByBudget:
		p.resolve(now, Turn{Verdict: BudgetSpent, Cause: *cause})
	case need.NoWait:
		p.resolve(now, Turn{Verdict: TooLate, Estimate: notice.Estimate, Cause: *cause})
	case p.announced == nil:
		e.gate.waiting.Add(1)
		p.backlog = p.backlog || cause.Kind != limit.ByBudget && !e.server.Down()
		fallthrough
	case cause.Kind == limit.ByOutage && p.announced.Kind != limit.ByOutage:
		p.announced = cause
		return notice, false
	default:
		return nil, false
	}
	e.dispatch(now)
	return nil, true
}

// notice describes p's wait.
func (e *entry) notice(now limit.Time, p *Permit) *Notice {
	ahead := p.line.ahead(p)
	n := &Notice{Ahead: ahead.Count(), Cause: e.causeOf(now, p)}
	if l := p.lane; l != nil && p.line == &l.waiting {
		n.Estimate = e.declared.Turn(now, ahead, p.own().load).Sub(now)
		if until := l.hold.Until; until > now && until != limit.Never {
			n.Estimate = max(n.Estimate, until.Sub(now)+l.Gap(now, ahead))
		}
	}
	return n
}

func (e *entry) causeOf(now limit.Time, p *Permit) limit.Cause {
	switch {
	case p.line == &e.overBudget:
		return limit.Cause{Kind: limit.ByBudget}
	case p.line == &e.parked:
		return limit.Cause{Kind: limit.ByOutage}
	case p.lane.due <= now:
		return e.declaredHold.Cause
	case p.lane.hold.Until > now:
		return p.lane.hold.Cause
	}
	return limit.Cause{Kind: limit.ByStore}
}

// leave ends p's wait if nothing else has, and returns how it ended.
func (p *Permit) leave() Turn {
	e := p.entry
	e.Lock()
	defer e.Unlock()
	if p.state == waiting {
		now := e.Now()
		p.resolve(now, Turn{Verdict: Left, Cause: e.causeOf(now, p)})
		e.dispatch(now)
	}
	return p.turn
}

func (p *Permit) tooLate(now limit.Time, hold limit.Hold) {
	until := hold.Until
	if until == limit.Never {
		until = now
	}
	p.resolve(now, Turn{Verdict: TooLate, Estimate: until.Sub(now), Cause: hold.Cause})
}

// resolve ends p's wait.
func (p *Permit) resolve(now limit.Time, turn Turn) {
	if p.announced != nil {
		p.entry.gate.waiting.Add(-1)
		turn.Held = now.Sub(p.since)
	}
	if turn.Verdict == Go && p.announced != nil {
		turn.Cause = *p.announced
		if turn.Cause.Kind == limit.ByColdStart && p.lane.hold.Cause.Kind != "" {
			turn.Cause = p.lane.hold.Cause // what the first reply showed has held it since
		}
	}
	turn.Permit = p
	p.leaveQueue(now)
	p.state, p.announced, p.turn = resting, nil, turn
	signal(p.wake)
}

func (p *Permit) leaveQueue(now limit.Time) {
	p.leaveLine()
	if l := p.lane; l != nil && l.listed {
		p.entry.busy.look(l, 0)
		if !l.listed {
			l.release(now)
		}
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
