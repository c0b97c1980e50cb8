package admit

import (
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// An Answer is how an attempt went.
type Answer struct {
	Outcome limit.Outcome
	Hint    time.Duration
	Quotas  []limit.Reading
	// CutOff is set if the caller's deadline ended it. The outcome is then unknown.
	CutOff bool
	// Capped is set if the call may be sent only so many times.
	Capped bool
}

// An Outlook is what the gate makes of an answer.
type Outlook struct {
	// Free is set if the attempt was the price of finding a limit or a recovery, and is not
	// the call's to pay.
	Free bool
	// Crowded is set if the retry will be released at the gate's pace, among others.
	Crowded bool
	// Debt is the part of a hint that only pays for answers already given.
	Debt time.Duration
	// Broken is how long the breaker will turn the retry away.
	Broken time.Duration
	// Disproved is the stated hold that the attempt got past, if any.
	Disproved limit.Cause
	// Stored is for [Gate.Await].
	Stored <-chan struct{}
}

// Report tells the gate how the permit's attempt went.
func (p *Permit) Report(a *Answer) Outlook {
	e := p.entry
	e.Lock()
	defer e.Unlock()
	now := e.Now()
	outlook := e.land(now, p, a)
	if !p.backlog {
		outlook.Broken = max(e.server.Breaker.Until().Sub(now), 0)
	}
	// The calls take turns at refusals that cost attempts, and at what may befall one resource alone.
	refusedAgain := a.Outcome == limit.Throttled && (a.Capped || !outlook.Free || p.refusals > 1)
	if p.serial == 0 || refusedAgain || a.Outcome == limit.Failed && e.server.Down() {
		e.sendToBack(now, p)
	}
	e.dispatch(now)
	return outlook
}

// land takes in the answer to p's send, if that is unanswered.
func (e *entry) land(now limit.Time, p *Permit, a *Answer) (outlook Outlook) {
	if p.state != flying {
		return outlook
	}
	e.readings = append(e.readings[:0], a.Quotas...)
	r := &e.reply
	*r = limit.Reply{Send: p.send, Outcome: a.Outcome, Hint: a.Hint, Quotas: e.readings, Burst: e.burst}
	p.took, p.tried = now.Sub(p.send.At), true
	e.lanes.root.Timing().Note(p.took, r.Outcome)

	l := e.laneOf(now, p, r)
	e.arrive(p)
	if r.Outcome.Admitted() {
		e.admitted.Add(p.send.At)
		e.answers++
		outlook.Disproved = p.against
	}
	p.against = limit.Cause{}
	l.guard.landed(p.send.At, r.Outcome)
	passed := r.Outcome.Admitted() && p.send.At == l.guard.scheduledAt
	if passed && e.replica.Shared() {
		l.Passed()
	}
	if l != e.lanes.root {
		r.Send, r.Resource, r.Crowded = p.send, p.routed().Resource, l.listed
		refusedBefore := p.refusals > 0
		outlook.Free = e.judge(now, l, p, r)
		outlook.Crowded = l.listed || l.Streak() > 1
		outlook.Debt = l.Quota.Debt(now)
		outlook.Stored = e.tell(l, r, refusedBefore)
	}
	e.lookAgain(l)
	outlook.Free = e.watch(now, p, a) || outlook.Free
	return outlook
}

// laneOf returns the lane that is to learn from r, with p's send under it.
func (e *entry) laneOf(now limit.Time, p *Permit, r *limit.Reply) *lane {
	if r.Outcome != limit.Throttled && len(r.Quotas) == 0 {
		e.move(p, e.lanes.find(p))
		return p.lane
	}
	r.Resource = p.routed().Resource
	l, widened := e.lanes.place(p, r)
	if widened {
		l.HeardAt, l.untold = now, true
		e.cover(l)
	}
	if widened && !l.wide {
		l.Inherit(now, e.admitted)
		l.wide = l.scope.Wide()
	}
	e.move(p, l)
	return l
}

// cover moves under a wide lane the sends in flight that it has come to cover. Those of one
// resource are too few to look for, and move as they land.
func (e *entry) cover(l *lane) {
	for p := e.flying; p != nil && l.resource == 0; p = p.next {
		e.move(p, e.lanes.find(p))
	}
	if l.resource == 0 {
		e.busy.lookAtAll()
	}
}

// lookAgain has l's queue looked at again, and that of each lane with the same quota.
func (e *entry) lookAgain(l *lane) {
	if len(e.busy) == 0 {
		return
	}
	e.busy.look(l, 0)
	for _, other := range e.lanes.group(l.resource) {
		if other.Quota == l.Quota && l.Quota != nil {
			e.busy.look(other, 0)
		}
	}
}
