package admit

import (
	"slices"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// A cold start sends coldSends at once, and then one in each coldGap until a reply comes.
const (
	coldSends = 4
	coldGap   = 250 * time.Millisecond
)

// dispatch lets go whoever may, ends the calls whose turn cannot come, and sets the alarm.
// It runs after everything that could change either.
func (e *entry) dispatch(now limit.Time) {
	next := e.serveDebtors(now)
	for {
		p, at := e.nextToGo(now)
		if p == nil {
			next = min(next, at)
			break
		}
		e.grant(now, p)
	}
	for _, q := range e.queues {
		next = min(next, e.evict(now, q))
	}
	waiting := e.debtors.root != nil || slices.ContainsFunc(e.queues, func(q *queue) bool { return q.waiting.root != nil })
	if !waiting {
		next = limit.Never
	}
	e.setAlarm(now, min(next, e.hurry(now)))
	e.open.Store(!waiting && e.gate.settings == Settings{} && e.state.Empty() && e.budget.Full(now))
	e.replica.Sync(now)
}

// nextToGo returns the permit that may go now or, if none may, when to look again.
//
// The queues' heads are taken in the gate's order. One that waits for a limit keeps later
// ones from that limit, so that a costly call is not starved by cheap ones.
func (e *entry) nextToGo(now limit.Time) (*Permit, limit.Time) {
	heads, taken := make([]*Permit, 0, 8), make([]limit.ID, 0, 8)
	for _, q := range e.queues {
		if p := e.headOf(now, q); p != nil {
			heads = append(heads, p)
		}
	}
	slices.SortFunc(heads, func(p, q *Permit) int {
		if p.before(q) {
			return -1
		}
		return 1
	})

	next := limit.Never
	for _, p := range heads {
		lane := p.queue.lane
		if slices.Contains(taken, lane.Quota) {
			continue
		}
		hold := e.state.Next(now, lane, &p.call)
		if hold.Until() > now && e.state.Doubts(now, lane, p.call.Load, p.maxWait) {
			hold = limit.Hold{}
		}
		due := max(hold.Until(), e.ownHold(p))
		if e.replica.Shared() {
			due = e.replica.Turn(now, due, p.since, lane, e.state.Status(now, lane, &p.call).Busy)
		}
		switch next = min(next, due); {
		case due <= now:
			return p, 0
		case hold.Pacer > now:
		case hold.Quota > now:
			taken = append(taken, lane.Quota)
		case hold.Declared > now:
			return nil, next
		}
	}
	return nil, next
}

// headOf returns the first permit in q that there is no reason to end.
func (e *entry) headOf(now limit.Time, q *queue) *Permit {
	for {
		p := q.head(now)
		if p != nil {
			p.call.Load = p.demand.load()
		}
		switch {
		case p == nil:
			return nil
		case e.breaker.Until() > now && !p.replanned():
			p.resolve(Turn{Verdict: BreakerOpen, Estimate: e.breaker.Until().Sub(now)})
		case e.exceeds(p):
		case p.call.Held && now.Add(q.answer) > p.deadline:
			e.tooLate(now, p, now)
		case p.patient && max(now, e.state.Turn(now, q.lane, limit.Load{}, p.call.Load)) > e.stalledAt(p):
			e.tooLate(now, p, now)
		default:
			return p
		}
	}
}

// stalledAt is when a patient call gives up, unless its queue moves first.
func (e *entry) stalledAt(p *Permit) limit.Time { return max(p.since, p.queue.movedAt).Add(p.maxWait) }

// exceeds ends p if its cost can never fit.
func (e *entry) exceeds(p *Permit) bool {
	size, cost, exceeds := e.state.Exceeds(p.queue.lane, &p.call)
	if exceeds {
		p.resolve(Turn{Verdict: TooCostly, Size: size, Cost: cost})
	}
	return exceeds
}

// ownHold is until when the limits that this process keeps to itself hold p.
func (e *entry) ownHold(p *Permit) limit.Time {
	switch {
	case e.counts(p) && e.inFlight >= e.gate.settings.MaxInFlight:
		return limit.Never
	case p.demand.ColdStart && !e.warm.Load() && !p.replanned():
		return e.coldAt
	}
	return 0
}

func (e *entry) counts(p *Permit) bool { return e.gate.settings.MaxInFlight > 0 && !p.inside }

// evict ends the calls in q whose turn is known to come too late, and returns when the
// next may run out of time.
//
// A call that is held only on a guess, and has never been sent, goes at its last moment
// instead, as it would have gone without a gate.
func (e *entry) evict(now limit.Time, q *queue) limit.Time {
	for q.waiting.root != nil {
		var turn limit.Time
		p := q.waiting.find(func(p *Permit, s *summary, ahead limit.Load) bool {
			if p == nil {
				turn = e.state.Turn(now, q.lane, ahead.Plus(loadOf(q.resting.root)), limit.Load{})
			} else {
				turn = e.state.Turn(now, q.lane, ahead.Plus(q.resting.ahead(p)), p.call.Load)
			}
			return turn > q.lastMoment(s) || now >= q.lastMoment(s)
		})
		switch {
		case p == nil:
			next := q.lastMoment(&q.waiting.root.sum)
			if head := q.head(now); head.patient {
				next = min(next, e.stalledAt(head).Add(1))
			}
			return next
		case turn <= now && !p.tried && !p.noWait && now.Add(q.answer) <= p.deadline && e.ownHold(p) != limit.Never:
			e.grant(now, p)
		default:
			e.tooLate(now, p, turn)
		}
	}
	return limit.Never
}

func (e *entry) tooLate(now limit.Time, p *Permit, turn limit.Time) {
	// What has kept it may be a guess, which a turn leaves out.
	turn = max(turn, e.state.Status(now, p.queue.lane, &p.call).Until)
	p.resolve(Turn{Verdict: TooLate, Estimate: turn.Sub(now)})
}

// grant records p's send, and lets it go at once or as soon as the store agrees.
func (e *entry) grant(now limit.Time, p *Permit) {
	lane, call := p.queue.lane, p.call
	p.queue.serve(p)
	if e.counts(p) {
		e.inFlight++
		p.counted = true
	}
	if p.demand.ColdStart && !p.replanned() {
		e.coldAt = max(e.coldAt, now.Add(-(coldSends-1)*coldGap)).Add(coldGap)
	}
	e.breaker.Send(now)

	shared, room := e.replica.Shared(), 0
	if shared {
		room = e.state.Status(now, lane, &call).Room
	}
	p.send = e.state.Send(now, lane, &call)
	limited := lane != limit.Lane{} || room == 0
	switch p.agreed = shared && !e.replica.Ample(room); {
	case shared && !e.replica.Spares(now, room):
		e.replica.Plan(lane, limited)
		e.plan(now, p)
		return
	case shared && limited:
		call := call
		e.replica.Record(func(state *limit.State) { state.Send(now, lane, &call) })
	}
	p.resolve(Turn{Verdict: Go})
}
