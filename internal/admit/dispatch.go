package admit

import (
	"slices"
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
			next = min(next, e.declaredHold.Until)
			break
		}
		e.grant(now, l, c)
	}

	e.busy = slices.DeleteFunc(e.busy, func(l *lane) bool {
		next = min(next, e.endLateTurns(now, l))
		l.listed = l.waiting.root != nil
		if !l.listed {
			l.release(now)
		} else if l.due > now {
			next = min(next, l.due)
		}
		return !l.listed
	})
	if !e.waits() {
		next = limit.Never
	}
	e.setAlarm(now, min(next, e.nextLook(now)))
	e.replica.Start()
}

func (e *entry) waits() bool { return len(e.busy) > 0 || e.parked.root != nil || e.debtors.root != nil }

// choose returns the first, in the gate's order, of the calls that their lanes let go.
func (e *entry) choose(now limit.Time) (from *lane, first choice) {
	for i := 0; i < len(e.busy); i++ { // a call that changes lanes may add one
		l := e.busy[i]
		if l.due > now {
			continue
		}
		c := e.pick(now, l)
		if c.permit == nil {
			continue
		}
		l.due = 0 // until the call has gone
		if first.permit == nil || c.permit.before(first.permit) {
			from, first = l, c
		}
	}
	if first.permit == nil && slices.ContainsFunc(e.busy, func(l *lane) bool { return l.due <= now }) {
		return e.choose(now) // or go back to one that has been passed
	}
	return from, first
}

// pick returns the call that l lets go. If there is none, it sets when to look again.
func (e *entry) pick(now limit.Time, l *lane) choice {
	for l.waiting.root != nil {
		head := l.head(now)
		if e.lanes.find(head) != l {
			e.enqueue(now, head)
			continue
		}
		if head.send.Estimated {
			head.send.Load = head.demand.load()
		}
		if e.endIfTooCostly(now, l, head) {
			continue
		}
		hold := e.beliefHold(now, l, head)
		if hold.Until <= now {
			hold = e.fleetHold(now, l, head)
		}
		switch {
		case hold.Until <= now:
			l.release(now)
			return choice{head, itsTurn}
		case hold.Cause.Kind == limit.ByStore:
			l.due = l.waiting.soonest().lastCall
			l.hold.Until = 0
			return choice{l.waiting.calledBy(now), itsLastCall}
		}
		l.hold = hold
		c := e.overrule(now, l)
		if c.permit != nil || l.head(now) == head {
			return c
		}
	}
	l.due = limit.Never
	return choice{}
}

// head returns the permit whose turn is next, or nil.
func (l *lane) head(now limit.Time) *Permit {
	if l.waiting.root != nil && l.overtakes >= agedShare-1 && now.Sub(l.waiting.root.sum.order) >= agedTime {
		return l.waiting.oldest()
	}
	return l.waiting.first()
}

// beliefHold is until when what this process has learned holds p.
func (e *entry) beliefHold(now limit.Time, l *lane, p *Permit) (hold limit.Hold) {
	if l != e.lanes.root {
		l.Advance(now)
		hold = l.Next(now, p.send.Load)
	}
	if e.isCold(now, l, p) {
		hold = hold.Later(e.cold.Next(now, p.send.Load))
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

// endLateTurns ends the calls in l to which the declared limits cannot give a turn in time,
// and returns when the next may run out of it.
func (e *entry) endLateTurns(now limit.Time, l *lane) limit.Time {
	if l.due > now && e.declared.Requests.N+e.declared.Cost.N == 0 {
		return limit.Never
	}
	first := now
	if l.due <= now && e.declaredHold.Until != limit.Never {
		first = e.declaredHold.Until
	}
	var turn limit.Time
	for {
		p := l.waiting.find(func(p *Permit, s *summary, ahead limit.Load) bool {
			var own limit.Load
			if p != nil {
				own = s.load
			}
			turn = max(e.declared.Turn(now, ahead, own), first)
			return turn > max(s.latest, now) || l.due <= now && s.latest <= now && e.declaredHold.Cause.Kind == limit.ByDeclared
		})
		if p == nil {
			break
		}
		p.tooLate(now, limit.Hold{Until: turn, Cause: byDeclared})
	}
	soonest := l.waiting.soonest()
	switch {
	case l.due > now:
		return limit.Never
	case e.declaredHold.Cause.Kind == limit.ByStore:
		return max(soonest.lastCall, now.Add(time.Millisecond))
	}
	return soonest.latest
}

var byDeclared = limit.Cause{Kind: limit.ByDeclared, Proven: true}

// grant lets a call go, unless the server is down or the call has gone elsewhere.
func (e *entry) grant(now limit.Time, l *lane, c choice) {
	p := c.permit
	l.due = 0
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
	p.send.Load = p.reweigh()
	e.takeShares(now, l, c)
	p.resolve(now, Turn{Verdict: Go})
	e.depart(now, l, p)
}

func (p *Permit) reweigh() limit.Load {
	if p.send.Estimated {
		return p.demand.load()
	}
	return p.send.Load
}
