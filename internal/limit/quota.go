package limit

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// A Quota is the quotas that replies state together, and the sends under them.
type Quota struct {
	// ID is the same in every process. Name is the hash of the first quota's name.
	ID, Name uint32

	timing  *Timing
	ledgers []ledger
	// confirmed is set once a reply that was no refusal has stated them. A server that
	// states a quota only when it refuses has given a hint, and no more.
	confirmed  bool
	doubtUntil Time
	blamed     bool // the latest refusal showed it spent

	flights tally
	// spent holds the sends of the last periods that were not refused. The first of all
	// left at since.
	spent tally
	since Time
}

// NewQuota returns a quota that has yet to be read.
func NewQuota(id, name uint32) *Quota { return &Quota{ID: id, Name: name} }

// believed reports whether q, which may be nil, has a say.
func (q *Quota) believed(now Time) bool { return q != nil && q.confirmed && now >= q.doubtUntil }

func (q *Quota) doubt(now Time) { q.doubtUntil = now.Add(doubtTime) }

// Next says when every ledger has room for load.
func (q *Quota) Next(now Time, load Load) (hold Hold) {
	if !q.believed(now) {
		return hold
	}
	for i := range q.ledgers {
		hold = hold.Later(q.ledgers[i].hold(now, load))
	}
	return hold
}

// ample reports whether every ledger has far more room than load and the sends in flight need.
func (q *Quota) ample(load *Load) bool {
	for i := range q.ledgers {
		l := &q.ledgers[i]
		if l.unit == InFlight || l.left < ampleRoom*float64(q.flights.total[l.unit]+load[l.unit]) {
			return false
		}
	}
	return true
}

// Sent records a send.
func (q *Quota) Sent(s *Send) {
	s.sure = q.confirmed && (q.ample(&s.Load) || q.Next(s.At, s.Load).Until == 0)
	q.flights.add(s.At, s.Load)
	period := q.period()
	q.spent.addWithin(period/windowGrain, s.At, s.Load)
	q.spent.forget(s.At.Add(-keptPeriods * period))
	q.since = min(cmp.Or(q.since, s.At), s.At)
}

// forget takes out a send that the server has not counted here.
func (q *Quota) forget(s *Send) {
	q.flights.remove(s.At, s.Load)
	if s.At >= q.spent.latest().Add(-keptPeriods*q.period()) {
		q.spent.remove(s.At, s.Load)
	}
}

// Landed reads what r states. A refusal with no hint gets the reset of a spent quota as one.
func (q *Quota) Landed(now Time, r *Reply) {
	refused := r.Outcome == Throttled
	if refused {
		q.forget(&r.Send)
	} else {
		q.flights.remove(r.Send.At, r.Send.Load)
	}
	if len(r.Quotas) == 0 {
		if r.Outcome.Admitted() && !r.Send.sure {
			q.confirmed = false // it would wait for a reading that never comes
		}
		return
	}
	if !refused {
		q.confirmed = true
		q.keepOnly(r.Quotas)
	}

	var wait time.Duration
	for i := range r.Quotas {
		stated := &r.Quotas[i]
		l := q.ledger(Hash(stated.Name), stated.Name)
		if l == nil {
			continue
		}
		if l.disproved(r, stated) {
			q.doubt(now)
		}
		// A reset promises room, so a refusal after it shows that others share the quota.
		// In a fleet that is known already, and its processes may race for the last of the room.
		promised := !l.inFleet && (r.Send.sure || l.resetAt != 0 && r.Send.At >= l.resetAt)
		l.read(now, r, stated)
		if refused && l.lacks(stated, r.Send.Load) {
			wait = max(wait, stated.Reset)
			r.Explained = r.Explained || q.believed(now) && !promised && r.Hint <= stated.Reset+Rounding
		}
	}
	if refused {
		q.blamed = wait > 0
	}
	r.Hint = cmp.Or(r.Hint, wait)
}

// idles reports whether the quota that caused the last refusal is going unused, by r's reading.
func (q *Quota) idles(r *Reply) bool {
	if !q.blamed || !r.Outcome.Admitted() || len(r.Quotas) == 0 {
		return false
	}
	stated := &r.Quotas[0]
	return stated.Remaining > stated.Limit/2 && stated.Reset < q.period()/2
}

// Fits reports whether what r states could be a reading of q, and not of another quota
// with the same name.
func (q *Quota) Fits(r *Reply) bool {
	stated := &r.Quotas[0]
	i := q.index(Hash(stated.Name))
	return i < 0 || q.ledgers[i].limit == float64(stated.Limit) && !q.ledgers[i].rose(r, stated)
}

// Exceeds returns the size of a quota that load can never fit in, and load's cost in its unit.
func (q *Quota) Exceeds(load Load) (size, cost int64, exceeds bool) {
	for i := range q.ledgers {
		l := &q.ledgers[i]
		if l.unit != InFlight && l.limit > 0 && float64(load[l.unit]) > max(l.limit, l.refill.top+1) {
			return int64(l.limit), load[l.unit], true
		}
	}
	return 0, 0, false
}

func (q *Quota) keepOnly(stated []Reading) {
	if len(q.ledgers) <= len(stated) {
		return
	}
	q.ledgers = slices.DeleteFunc(q.ledgers, func(l ledger) bool {
		return !slices.ContainsFunc(stated, func(r Reading) bool { return Hash(r.Name) == l.hash })
	})
}

func (q *Quota) index(hash uint32) int {
	for i := range q.ledgers {
		if q.ledgers[i].hash == hash {
			return i
		}
	}
	return -1
}

// ledger finds or adds a ledger; nil if there are too many.
func (q *Quota) ledger(hash uint32, name string) *ledger {
	i := q.index(hash)
	if i < 0 && len(q.ledgers) == MaxLedgers {
		return nil
	}
	if i < 0 {
		i = len(q.ledgers)
		q.ledgers = append(q.ledgers, ledger{quota: q, hash: hash})
	}
	if l := &q.ledgers[i]; l.name == "" {
		l.name = strings.Clone(name)
	}
	return &q.ledgers[i]
}

// period is the longest of the ledgers'.
func (q *Quota) period() time.Duration {
	period := Rounding
	for i := range q.ledgers {
		period = max(period, q.ledgers[i].period)
	}
	return period
}

// gap is the time that the slowest quota takes to make room for load, in whole periods.
func (q *Quota) gap(load Load) (gap time.Duration) {
	for i := range q.ledgers {
		if l := &q.ledgers[i]; l.unit != InFlight && l.limit > 0 {
			gap = max(gap, scale(l.period, math.Floor(float64(load[l.unit])/l.limit)))
		}
	}
	return gap
}

func (q *Quota) lastReset() (at Time) {
	for i := range q.ledgers {
		at = max(at, q.ledgers[i].resetAt)
	}
	return at
}
