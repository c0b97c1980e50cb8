package admit

import (
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// recheckStep is how far a queue's end must slip before every turn is checked
// again, so that a burst of refusals costs one pass over the queue.
const recheckStep = 100 * time.Millisecond

// arrive lets s go, or puts it in its queue.
func (e *entry) arrive(now pace.Time, s *Seat) {
	e.age(now)
	lane := e.state.Route(s.path)
	q := e.queueOf(lane, s.path)
	if q.len() == 0 && e.bypass(now, lane) {
		if at, c := e.clock(now), e.caller(now, s); e.state.Next(at, lane, c) <= at {
			e.sendUnasked(at, s, lane, c)
			s.resolve(Go)
			return
		}
	}
	s.hold = Hold{ForBudget: s.hold.ForBudget, Ahead: q.len()}
	if !s.tried {
		s.hold.Ahead += q.resting.len // retries come first
	}
	q.listFor(s).pushBack(s)
	e.share.newcomers = append(e.share.newcomers, s)
	e.advance(now)
}

// withdraw takes a caller that has stopped waiting out of its queue.
func (e *entry) withdraw(now pace.Time, s *Seat, why Outcome) {
	if why == TooLate && s.hold.ForBudget {
		why = BudgetSpent
	}
	at := e.clock(now)
	s.hold.Estimate = e.state.Turn(at, e.state.Route(s.path), 0, e.gate.settings.Rate) - at
	s.resolve(why)
	e.advance(now)
}

// advance lets go whoever may, now or as soon as the store agrees.
func (e *entry) advance(now pace.Time) {
	if e.sharing(now) {
		e.sync()
		return
	}
	next := e.plan(now)
	e.commit()
	e.settle(now, next)
}

// plan moves the callers that may go to e.share.granted, and records their sends.
// It returns when to plan again, on the gate's clock.
func (e *entry) plan(now pace.Time) pace.Time {
	e.age(now)
	at := e.clock(now)
	for {
		// Of the heads that are due, the oldest goes, since lanes share a declared rate.
		var first *Seat
		var firstLane *pace.Lane
		next := pace.Never
		for _, q := range e.queues {
			lane := e.state.Lane(q.lane)
			s := q.head(lane.Order(at))
			if s == nil {
				continue
			}
			due := e.state.Next(at, lane, e.caller(now, s))
			if due = e.takeTurns(now, s, lane, due); due > at {
				next = min(next, now+due-at)
			} else if first == nil || s.since < first.since {
				first, firstLane = s, lane
			}
		}
		if first == nil {
			return next
		}
		first.ticket = e.state.Send(at, firstLane, e.caller(now, first), e.gate.settings.Rate)
		first.unlink()
		e.grant(first)
	}
}

// commit lets go the callers that plan chose.
func (e *entry) commit() {
	for s := range e.share.granted.all {
		s.resolve(Go)
	}
}

// settle tells the callers who are left how they stand, and sets the alarm.
func (e *entry) settle(now, next pace.Time) {
	at, rate := e.clock(now), e.gate.settings.Rate
	for _, s := range e.share.newcomers {
		if s.entry != e || s.outcome != pending || s.list == nil || e.isDebtor(s) {
			continue // it has gone, and the seat may be another call's
		}
		turn := e.state.Turn(at, e.state.Route(s.path), s.hold.Ahead, rate) - at
		if s.hold.Estimate = turn; now+turn > s.deadline || now >= s.deadline {
			s.resolve(TooLate)
		} else {
			s.setHeld(Hold{Estimate: turn, Ahead: s.hold.Ahead})
		}
	}
	clear(e.share.newcomers)
	e.share.newcomers = e.share.newcomers[:0]

	waiting := false
	for _, q := range e.queues {
		e.evict(now, q)
		waiting = waiting || q.len() > 0
	}
	if !waiting {
		next = pace.Never
	}
	e.alarm.set(e, now, min(next, e.serveDebtors(now)))
}

// evict ends the callers in q whose turn can no longer come in time.
func (e *entry) evict(now pace.Time, q *queue) {
	if q.len() == 0 {
		return
	}
	at, lane, rate := e.clock(now), e.state.Lane(q.lane), e.gate.settings.Rate
	end := now + e.state.Turn(at, lane, q.len()-1, rate) - at
	if end <= q.soonest || (end-q.checked).Abs() < recheckStep {
		return
	}
	q.soonest, q.checked = pace.Never, end
	ahead := 0
	for s := range q.all {
		if turn := e.state.Turn(at, lane, ahead, rate) - at; now+turn > s.deadline {
			s.hold.Estimate = turn
			s.resolve(TooLate)
			continue
		}
		q.soonest = min(q.soonest, s.deadline)
		ahead++
	}
}

// An alarm is an entry's one timer. It is set only while somebody waits.
type alarm struct {
	timer *time.Timer
	at    pace.Time // zero if it is not set
}

func (a *alarm) set(e *entry, now, at pace.Time) {
	switch {
	case at == pace.Never:
		if a.timer != nil {
			a.timer.Stop()
		}
		*a = alarm{}
	case a.timer == nil:
		a.timer, a.at = time.AfterFunc(at-now, e.ring), at
	case at != a.at:
		a.timer.Reset(at - now)
		a.at = at
	}
}

func (e *entry) ring() {
	e.gate.mu.Lock()
	defer e.gate.mu.Unlock()
	e.alarm.at, e.share.poll = 0, true
	e.advance(e.gate.now())
}
