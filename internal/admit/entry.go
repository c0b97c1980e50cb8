package admit

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/replica"
)

// An entry is one key of a gate. Nothing sleeps or does I/O under its lock.
type entry struct {
	permits permits

	gate *Gate
	key  Key
	born time.Time
	// open is set while nothing could hold a call or needs to hear of its success. That
	// lets a call go without taking the lock.
	open atomic.Bool
	// warm is set once a reply has shown what quotas the server has.
	warm     atomic.Bool
	failedAt atomic.Int64 // a limit.Time
	hedging  limit.Hedging

	sync.Mutex
	state   limit.State
	budget  limit.Budget
	breaker limit.Breaker
	replica *replica.Replica

	queues   []*queue   // one for each lane in use
	debtors  line       // retries that wait for the budget
	planned  []*Permit  // sends that wait for the store
	hurryAt  limit.Time // when the first of them stops waiting, or earlier
	inFlight int        // permits that count against MaxInFlight
	coldAt   limit.Time
	refused  int // answers, ever
	serial   uint64
	names    map[uint32]string // of quotas, by their hashes

	alarm   *time.Timer // set only while somebody waits
	alarmAt limit.Time
}

func newEntry(g *Gate, key Key) *entry {
	e := &entry{gate: g, key: key, born: time.Now(), breaker: g.settings.Breaker}
	e.state.Declared.Declare(e.Now(), g.settings.Rate, g.settings.CostRate)
	if link := g.settings.Link; link != nil {
		e.replica = link.Replica(key.digest(), e, &e.state)
	}
	e.open.Store(g.settings == Settings{})
	return e
}

// Now reads the key's clock.
func (e *entry) Now() limit.Time { return limit.Start.Add(time.Since(e.born)) }

// age lets time pass, and returns it.
func (e *entry) age() limit.Time {
	now := e.Now()
	if e.state.Advance(now) {
		e.warm.Store(!e.state.Empty())
		e.reroute()
	}
	return now
}

func (e *entry) queueOf(lane limit.Lane) *queue {
	for _, q := range e.queues {
		if q.lane == lane {
			return q
		}
	}
	q := &queue{lane: lane}
	e.queues = append(e.queues, q)
	return q
}

// enrol readies p for the limits, which a call through an open key never needs.
func (e *entry) enrol(p *Permit) {
	if p.enrolled {
		return
	}
	p.enrolled, p.route = true, limit.RouteOf(p.method, p.path)
	p.call.Load, p.call.Estimated = p.demand.load(), p.demand.Estimate != nil
	p.send = limit.Send{At: p.began, Load: p.call.Load, Estimated: p.call.Estimated}
}

// sendToBack gives p the last place in the order, among those of its priority.
func (e *entry) sendToBack(now limit.Time, p *Permit) {
	e.serial++
	p.order, p.serial = now, e.serial
}

// reroute moves each permit to the lane that its route takes now.
func (e *entry) reroute() {
	e.open.Store(false)
	for s := range e.permits.stripes {
		for p := s.first; p != nil; p = p.next {
			if !p.flying && p.queue == nil {
				continue
			}
			e.enrol(p)
			lane, from, send := e.state.Lane(&p.route), p.queue, p.send
			if p.flying && lane != send.Lane {
				if p.send = e.state.Move(send, lane); e.replica.Shared() {
					e.replica.Record(func(state *limit.State) { state.Move(send, lane) })
				}
			}
			if from == nil || from.lane == lane {
				continue
			}
			switch p.queue = e.queueOf(lane); p.line {
			case &from.waiting:
				p.queue.waiting.add(p)
			case &from.resting:
				p.queue.resting.add(p)
			}
			p.queue.answer, p.queue.movedAt = max(p.queue.answer, from.answer), max(p.queue.movedAt, from.movedAt)
		}
	}
	lanes := e.state.Lanes()
	e.queues = slices.DeleteFunc(e.queues, func(q *queue) bool {
		return !q.occupied() && q.lane != limit.Lane{} && !slices.Contains(lanes, q.lane) && !slices.Contains(lanes, limit.Lane{Quota: q.lane.Quota})
	})
}

// setAlarm has the queues served again at the given time, or never.
func (e *entry) setAlarm(now, at limit.Time) {
	switch {
	case at == limit.Never:
		if e.alarm != nil {
			e.alarm.Stop()
		}
		e.alarm = nil
	case e.alarm == nil:
		e.alarm = time.AfterFunc(at.Sub(now), e.ring)
	case at != e.alarmAt:
		e.alarm.Reset(at.Sub(now))
	}
	e.alarmAt = at
}

func (e *entry) ring() {
	e.Lock()
	defer e.Unlock()
	e.alarmAt = 0
	e.replica.Poll()
	e.dispatch(e.age())
}
