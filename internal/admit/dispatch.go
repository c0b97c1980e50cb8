package admit

import (
	"slices"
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
		if at, c := e.clock(now), e.caller(now, s); e.state.Next(at, lane, c, e.gate.settings.Rate) <= at {
			e.sendUnasked(at, s, lane, c)
			return
		}
	}
	s.hold = Hold{Ahead: q.len() + q.resting.len} // retries come first
	if s.tried {
		s.hold.Ahead = q.aheadOfRetry(s.need.AttemptsLeft, lane.Order(e.clock(now)))
	}
	q.listFor(s).pushBack(s)
	s.unsettled, e.newcomers = true, append(e.newcomers, s)
	e.advance(now)
}

// withdraw takes a caller that has stopped waiting out of its queue.
func (e *entry) withdraw(now pace.Time, s *Seat, why Outcome) {
	if why == TooLate && s.hold.ForBudget {
		why = BudgetSpent
	}
	// The hold that kept it may be a guess, which Turn leaves out.
	at, lane, rate := e.clock(now), e.state.Route(s.path), e.gate.settings.Rate
	s.hold.Estimate = max(e.state.Turn(at, lane, 0, rate), e.state.Status(at, lane, rate).Until) - at
	e.revoke(s)
	s.resolve(why)
	e.serveDebtors(now)
	e.advance(now)
}

// advance lets go whoever may, now or as soon as the store agrees.
func (e *entry) advance(now pace.Time) {
	if e.sharing(now) {
		e.sync()
		return
	}
	e.settle(now, e.plan(now))
}

// plan records the sends of the callers that may go, and moves to e.granted those
// that the store must first agree to. It returns when to plan again, on the gate's clock.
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
			due := e.state.Next(at, lane, e.caller(now, s), e.gate.settings.Rate)
			if due = e.takeTurns(now, s, lane, due); due > at {
				next = min(next, now+due-at)
			} else if first == nil || s.since < first.since {
				first, firstLane = s, lane
			}
		}
		if first == nil {
			return next
		}
		if c := e.caller(now, first); e.bypass(now, firstLane) {
			e.sendUnasked(at, first, firstLane, c)
		} else {
			e.grant(now, first, firstLane, c)
		}
	}
}

// commit lets go the callers that plan chose.
func (e *entry) commit() {
	for s := range e.granted.all {
		s.resolve(Go)
	}
}

// settle tells the callers who are left how they stand, and sets the alarm.
func (e *entry) settle(now, next pace.Time) {
	at, settings := e.clock(now), &e.gate.settings
	e.newcomers = slices.DeleteFunc(e.newcomers, func(s *Seat) (done bool) {
		if s.entry != e || !s.unsettled {
			return true // it has gone, and the seat may be another call's by now
		}
		if s.list == &e.granted && now-s.since < settings.StoreTimeout {
			return false
		}
		turn := e.state.Turn(at, e.state.Route(s.path), s.hold.Ahead, settings.Rate) - at
		if s.hold.Estimate = turn; now+turn > s.deadline || now >= s.deadline {
			e.revoke(s)
			s.resolve(TooLate)
		} else {
			s.setHeld(Hold{Estimate: turn, Ahead: s.hold.Ahead})
		}
		return true
	})

	waiting := false
	for _, q := range e.queues {
		e.evict(now, q)
		waiting = waiting || q.len() > 0
	}
	if !waiting {
		next = pace.Never
	}
	e.alarm.set(now, next, e, (*entry).ring)
}

func (e *entry) ring(now pace.Time) {
	e.share.poll = true
	e.advance(now)
}

// evict ends the callers in q whose turn can no longer come in time.
func (e *entry) evict(now pace.Time, q *queue) {
	if q.len() == 0 {
		return
	}
	at, lane, rate := e.clock(now), e.state.Lane(q.lane), e.gate.settings.Rate
	endOf := func(n int) pace.Time { return now + e.state.Turn(at, lane, n-1, rate) - at }
	// Callers who come and go move the end, but delay nobody, so one place is watched.
	if endOf(q.len()) <= q.soonest || q.len() <= 2*q.checkedLen && (endOf(q.checkedLen)-q.checked).Abs() < recheckStep {
		return
	}
	q.soonest, q.checked, q.checkedLen = pace.Never, endOf(q.len()), q.len()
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
