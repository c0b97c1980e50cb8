package admit

import (
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// A call that has waited agedTime gets every agedShare-th turn, so that a low priority is
// delayed and not for ever.
const (
	agedTime  = 10 * time.Second
	agedShare = 10
)

// dispatch lets go whoever may, ends the calls whose turn cannot come, and sets the alarm.
// It runs after everything that could change either.
func (e *entry) dispatch(now limit.Time) {
	if !e.waits() && e.alarm == nil {
		e.replica.Start()
		return
	}
	next := limit.Never
	for e.waits() {
		next = e.serveOutage(now)
		l, c := e.choose(now)
		if c.permit == nil {
			break
		}
		e.declaredHold = e.holdForDeclared(now, l, c.permit)
		if e.declaredHold.Until > now {
			next = min(next, e.declaredHold.Until, e.endLateTurns(now))
			break
		}
		e.grant(now, l, c)
	}
	_, due := e.busy.appendDue(e.due[:0], 0, now)
	if !e.waits() {
		next = limit.Never
	}
	e.setAlarm(now, min(next, due, e.nextLook(now)))
	e.replica.Start()
}

func (e *entry) waits() bool {
	return len(e.busy) > 0 || e.parked.root != nil || e.overBudget.root != nil
}

// choose returns the first, in the gate's order, of the calls that their lanes let go.
func (e *entry) choose(now limit.Time) (from *lane, first choice) {
	// A call that changes lanes may make another lane due.
	for first.permit == nil && len(e.busy) > 0 && e.busy[0].due <= now {
		e.due, _ = e.busy.appendDue(e.due[:0], 0, now)
		for _, l := range e.due {
			c, due := e.pick(now, l)
			e.busy.look(l, due)
			if c.permit != nil && (first.permit == nil || c.permit.before(first.permit)) {
				from, first = l, c
			}
		}
	}
	return from, first
}

// pick returns the call that l lets go or, if there is none, when to look again.
func (e *entry) pick(now limit.Time, l *lane) (_ choice, due limit.Time) {
	for l.waiting.root != nil {
		head := l.head(now)
		if e.lanes.find(head) != l {
			e.enqueue(now, head)
			continue
		}
		head.send.Load = head.load()
		if e.endIfTooCostly(now, l, head) {
			continue
		}
		hold := e.beliefHold(now, l, head)
		if hold.Until <= now {
			hold = e.fleetHold(now, l, head)
		}
		if hold.Until <= now {
			l.release(now)
			return choice{head, itsTurn}, 0
		}
		c, due := e.overrule(now, l, hold)
		if c.permit != nil {
			return c, 0
		}
		if l.head(now) == head {
			return c, due
		}
	}
	return choice{}, limit.Never
}

// head returns the permit whose turn is next, or nil.
func (l *lane) head(now limit.Time) *Permit {
	switch {
	case l.Paused():
		return l.bestProbe()
	case l.waiting.root != nil && l.overtakes >= agedShare-1 && now.Sub(l.waiting.root.sum.order) >= agedTime:
		return l.waiting.oldest()
	}
	return l.waiting.first()
}

// bestProbe prefers a resource that has not been refused, since only that can tell a limit from
// URLs that are always refused.
func (l *lane) bestProbe() *Permit {
	return l.waiting.prefer(func(p *Permit) bool { return l.refusals.byResource[p.routed().Resource].times == 0 })
}

// beliefHold is until when what this process has learned holds p.
func (e *entry) beliefHold(now limit.Time, l *lane, p *Permit) (hold limit.Hold) {
	if l != e.lanes.root {
		l.Advance(now)
		hold = l.Next(now, p.send.Load)
	}
	if e.isCold(now, l, p) {
		hold = hold.Later(e.cold.Next())
	}
	return hold
}

func (e *entry) isCold(now limit.Time, l *lane, p *Permit) bool {
	return p.demand.ColdStart && l.Quota == nil && now.Sub(e.admitted.Last) > limit.Lately
}

// declaredTurn is when the declared limits let p go, by what this process has sent.
func (e *entry) declaredTurn(now limit.Time, p *Permit) limit.Time {
	full := e.counts(p) && e.inFlight >= e.gate.settings.MaxInFlight
	if _, _, exceeds := e.exceeds(e.lanes.root, p); full || exceeds {
		return limit.Never
	}
	return e.declared.Turn(now, limit.Load{}, p.send.Load)
}

// exceeds returns the size of a limit that p can never fit in, and p's cost in its unit.
func (e *entry) exceeds(l *lane, p *Permit) (size, cost int64, exceeds bool) {
	size, cost = int64(e.declared.Cost.N), p.send.Load[limit.Tokens]
	switch {
	case p.send.Estimated:
		return 0, 0, false
	case size > 0 && cost > size:
		return size, cost, true
	case l.Quota != nil:
		return l.Quota.Exceeds(p.send.Load)
	}
	return 0, 0, false
}

func (e *entry) endIfTooCostly(now limit.Time, l *lane, p *Permit) bool {
	size, cost, exceeds := e.exceeds(l, p)
	if exceeds {
		p.resolve(now, Turn{Verdict: TooCostly, Size: size, Cost: cost})
	}
	return exceeds
}

// endLateTurns ends the calls that their lanes would let go, but to which the declared limits
// cannot give a turn in time. It returns when the next may run out of it.
func (e *entry) endLateTurns(now limit.Time) limit.Time {
	if e.declaredHold == byStore {
		return now.Add(storeCheck)
	}
	next, first := limit.Never, e.declaredHold.Until
	if first == limit.Never { // it waits for an attempt to end
		first = now + 1
	}
	var turn limit.Time
	late := func(p *Permit, s *summary, ahead limit.Load) bool {
		var own limit.Load
		if p != nil {
			own = s.load
		}
		turn = max(e.declared.Turn(now, ahead, own), first)
		return turn > s.latest
	}
	e.due, _ = e.busy.appendDue(e.due[:0], 0, now)
	for _, l := range e.due {
		for p := l.waiting.find(late); p != nil; p = l.waiting.find(late) {
			p.tooLate(now, limit.Hold{Until: turn, Cause: byDeclared})
			next = now + 1 // another call may now be first
		}
		next = min(next, l.waiting.soonest().latest)
	}
	return next
}

var byDeclared = limit.Cause{Kind: limit.ByDeclared, Proven: true}

// grant lets a call go, unless the server is down or the call has gone elsewhere.
func (e *entry) grant(now limit.Time, l *lane, c choice) {
	p := c.permit
	if e.keptBack(now, p) {
		return
	}
	if p.claim != nil && !p.claim.CompareAndSwap(nil, p) {
		p.resolve(now, Turn{Verdict: Left})
		return
	}

	l.overtakes++
	if p.order == l.waiting.root.sum.order {
		l.overtakes = 0
	}
	if c.reason != itsTurn && l.hold.Until > now {
		l.guard.tested(now)
		if l.hold.Stated.Sub(now) > limit.Rounding {
			p.against = l.hold.Cause
		}
	}
	p.send.Load = p.load()
	e.takeShares(now, l, c)
	p.resolve(now, Turn{Verdict: Go})
	e.depart(now, l, p)
}

// load is what p's attempt would take now, since an estimate may change while it waits.
func (p *Permit) load() limit.Load {
	if p.send.Estimated {
		return p.demand.load()
	}
	return p.send.Load
}
