package limit

import (
	"cmp"
	"time"
)

// A Lane is what is believed of the limit that some routes share. It is a [Limit] made of
// others, and waits for the latest of them.
type Lane struct {
	// Quota is nil unless replies state one. Lanes of different methods may share it.
	Quota *Quota
	// SentAt is when a send last left, of any process, and HeardAt when a reply last showed a limit.
	SentAt, HeardAt Time
	// AdmittedAt is when the latest admitted send left, and Admissions counts them all.
	AdmittedAt Time
	Admissions int

	uncounted Count
	timing    Timing
	flights   flights
	pacer     pacer
	ceiling   ceiling
	limits    []Limit
}

// NewLane returns a lane that holds nobody yet, at a server that has been replying so fast.
func NewLane(timing Timing) *Lane {
	l := &Lane{timing: timing}
	l.flights.timing = &l.timing
	l.pacer.flights = &l.flights
	l.ceiling.flights, l.ceiling.pacer = &l.flights, &l.pacer
	l.limits = []Limit{&l.ceiling, &l.pacer}
	return l
}

// Follow puts the lane, and its unanswered sends, under a stated quota; nil for none.
func (l *Lane) Follow(q *Quota) {
	if q == nil {
		return
	}
	q.timing = cmp.Or(q.timing, &l.timing)
	l.Quota, l.limits = q, []Limit{q, &l.pacer}
	for _, e := range l.flights.entries {
		q.Sent(&Send{At: e.At, Load: e.Load})
	}
}

// Inherit is for a lane that has so far covered only a few routes. It has not seen what the
// server admitted on their like, so it goes by what was admitted on all.
func (l *Lane) Inherit(now Time, h History) {
	l.AdmittedAt = max(l.AdmittedAt, h.Last)
	if now.Sub(h.Last) < IdleTime {
		l.pacer.inherit(h)
	}
}

// Timing tells how fast the lane's replies come.
func (l *Lane) Timing() *Timing { return &l.timing }

// Advance lets time pass. It comes before anything else that is given the time.
func (l *Lane) Advance(now Time) {
	for l.flights.nextToSettle() <= now {
		sent, n := l.flights.settleNext()
		for range n {
			l.admit(now, sent)
		}
	}
	l.pacer.bucket.fill(now)
}

func (l *Lane) admit(now, sent Time) {
	l.AdmittedAt = max(l.AdmittedAt, sent)
	l.Admissions++
	l.uncounted.Admitted++
	l.flights.streak = max(l.flights.streak-streakRelief, 0)
	l.flights.inARow = 0
	l.ceiling.admitted++
	l.pacer.admit(now, sent)
}

// Next says when load may go.
func (l *Lane) Next(now Time, load Load) (hold Hold) {
	for _, limit := range l.limits {
		hold = hold.Later(limit.Next(now, load))
	}
	hold.Cause.Proven = hold.Stated > now && (hold.Counted || l.flights.sure() && l.flights.inARow >= SureStreak)
	return hold
}

// Ample reports whether load may go with no closer look, as it usually may.
func (l *Lane) Ample(load *Load) bool {
	return l.pacer.phase == open && (l.Quota == nil || l.Quota.ample(load))
}

// Held records that a call is being held.
func (l *Lane) Held(now Time) { l.pacer.heldAt = now }

// Sent records a send. It may have left a while ago, under another lane.
func (l *Lane) Sent(s *Send) {
	l.SentAt = max(l.SentAt, s.At)
	settled := l.flights.depart(s)
	for _, limit := range l.limits {
		limit.Sent(s)
	}
	if settled {
		l.pacer.bucket.admitted++
	}
}

// Forget takes out a send that belongs to another lane.
func (l *Lane) Forget(s *Send) {
	l.flights.land(s)
	if l.Quota != nil {
		l.Quota.forget(s)
	}
}

// Landed takes in a reply.
func (l *Lane) Landed(now Time, r *Reply) {
	settled := l.flights.land(&r.Send)
	l.timing.Note(now.Sub(r.Send.At), r.Outcome)
	l.Advance(now)
	if r.Outcome == Throttled || len(r.Quotas) > 0 {
		l.HeardAt = now
	}
	switch {
	case r.Own:
		r.Explained = true
	case r.Outcome == Throttled:
		l.flights.streak++
		l.flights.inARow++
		if l.flights.inARow > 1 && !l.pacer.pacing() {
			l.uncounted.Refused++
		}
		r.Crowded = r.Crowded || l.flights.count() > 0
	case r.Outcome.Admitted() && !settled:
		l.admit(now, r.Send.At)
	}
	l.pacer.everAdmitted = l.AdmittedAt != 0
	believed := l.Quota.believed(now)
	for _, limit := range l.limits {
		limit.Landed(now, r)
	}
	if believed && l.Quota.idles(r) {
		l.pacer.bucket.rate *= hastening
	}
	if believed && !l.Quota.believed(now) && r.Crowded && !l.Paused() {
		l.pacer.standAside() // or all whom it held would go at once
	}
}

// Drop gives up what has been learned, which was true of some other routes.
func (l *Lane) Drop(now Time) {
	if l.pacer.phase != open {
		l.pacer.standAside()
	}
	if l.Quota != nil {
		l.Quota.doubt(now)
	}
}

// NextToSettle is when another unanswered send counts as admitted; Never if all do.
func (l *Lane) NextToSettle() Time { return l.flights.nextToSettle() }

// InFlight counts the unanswered sends.
func (l *Lane) InFlight() int { return l.flights.count() }

// Streak counts the refusals in a row.
func (l *Lane) Streak() int { return int(l.flights.streak) }

// Paced reports whether the lane holds callers to anything.
func (l *Lane) Paced(now Time) bool { return l.pacer.phase != open || l.Quota.believed(now) }

// Refusing reports whether the server has refused here of late.
func (l *Lane) Refusing() bool { return l.pacer.phase != open || l.pacer.unforgiven > 0 }

// Pace is the sends a second that the lane lets through; 0 for no bound.
func (l *Lane) Pace() float64 { return l.pacer.bucket.pace() }

// TrustedUntil is when the pace is first worth a test.
func (l *Lane) TrustedUntil() Time { return l.pacer.trustedUntil() }

// Paused reports whether the server is refusing everything.
func (l *Lane) Paused() bool { return l.pacer.phase == paused }

// Gap is about how long the lane takes to let load through, once it is open; 0 if not known.
func (l *Lane) Gap(now Time, load Load) (gap time.Duration) {
	if pace := l.Pace(); pace > 0 {
		gap = seconds(float64(load.Count()) / pace)
	}
	if l.Quota.believed(now) {
		gap = max(gap, l.Quota.gap(load))
	}
	return gap
}

// Expiry is when the lane may be forgotten, if it is left alone.
func (l *Lane) Expiry() Time {
	at := max(l.HeardAt, l.pacer.heldAt, l.pacer.hintUntil, l.pacer.probeAt)
	if l.Quota != nil {
		at = max(at, l.Quota.lastReset())
	}
	return at.Add(IdleTime)
}
