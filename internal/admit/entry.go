package admit

import (
	"cmp"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/health"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/replica"
)

// An entry is one key of a gate. Nothing sleeps or does I/O under its lock.
type entry struct {
	gate    *Gate
	key     Key
	born    time.Time
	hedging limit.Hedging

	sync.Mutex
	target           string // as events name it
	permits          int
	usedAt, lookUpAt limit.Time
	dropped          bool

	lanes          lanes
	busy           busy
	serial         uint64
	flying         *Permit // the first of a list, so that a new limit can count those in flight
	flights, burst int     // in that list, and the most since it was empty
	admitted       limit.History
	answers        int // admitted ones, ever

	declares     bool // some limit has been declared
	declared     limit.Declared
	declaredHold limit.Hold // of the call that is next
	inFlight     int        // permits that count against MaxInFlight
	cold         limit.ColdStart
	outage

	replica *replica.Replica
	quiet   []chan struct{} // wake the calls that have so far waited only for the store

	alarm   *time.Timer // set only while somebody waits
	alarmAt limit.Time

	// Scratch space, which would otherwise be allocated for each call.
	reply    limit.Reply
	readings []limit.Reading
	shares   []limit.Share
	due      []*lane
}

func newEntry(g *Gate, key Key) *entry {
	e := &entry{gate: g, key: key, born: time.Now(), usedAt: limit.Start, lookUpAt: limit.Start.Add(limit.IdleTime)}
	e.lanes.root = &lane{Lane: limit.NewLane(limit.Timing{})}
	e.declared = limit.Declared{Requests: g.settings.Rate, Cost: g.settings.CostRate}
	e.declares = g.settings.Rate.N > 0 || g.settings.CostRate.N > 0 || g.settings.MaxInFlight > 0
	e.server.Breaker, e.budget.Reserve = g.settings.Breaker, cmp.Or(g.settings.Reserve, health.DefaultReserve)
	if link := g.settings.Link; link != nil {
		e.replica = link.Replica(key.digest(), e)
	}
	return e
}

// Now reads the key's clock.
func (e *entry) Now() limit.Time { return limit.Start.Add(time.Since(e.born)) }

// setAlarm has the queues served again at the given time, or never.
func (e *entry) setAlarm(now, at limit.Time) {
	switch {
	case at == limit.Never && e.alarm != nil:
		e.alarm.Stop()
		e.alarm = nil
	case at == limit.Never:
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
	e.dispatch(e.Now())
}
