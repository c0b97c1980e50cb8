package limit

import (
	"math"
	"time"
)

// A stated reset is rounded, and may mean "one more" or "full". To wait it out each
// time would leave much of a quota unused, so a ledger learns how the quota comes back:
// a window gives each send back after its period, and a bucket refills all the time.

// A refill is what a ledger has seen of a bucket.
type refill struct {
	// top is the most that a reading has had left, and longest the longest reset.
	top     float64
	longest time.Duration
	// mark is a reading whose reset has not come: what it had left, and its reset.
	mark      float64
	markReset time.Duration
	markUntil Time
	// untilFull is set once the reset has been seen to grow as the quota is used.
	// stated is then the refill in a second that the resets imply.
	untilFull bool
	stated    float64

	// Of late, the quota has risen by rise, in span seconds in which we spent spent by our
	// own count. read is the cost of the unanswered sends that spent includes.
	rise, spent, span, read float64
}

// A trial finds out whether a reset of one second is most of a second, or a small fraction.
type trial struct {
	passed int  // sends in a row that were admitted soon after the quota was spent
	failed bool // one was refused
}

// vague reports whether the quota may, for all that is known, come back at once.
func (l *ledger) vague() bool { return l.refill.longest <= l.rounding && !l.trial.failed }

func (l *ledger) judgeTrial(s *Send, refused bool) {
	if refused {
		l.trial.passed = 0 // however soon it came, it shows that the quota is enforced
	}
	switch {
	case !l.vague() || l.left >= 1 || l.readAt == 0:
	case refused:
		l.trial.failed = s.At >= l.roomAt.Add(trialTime)
	case s.At >= l.readAt.Add(trialTime) && s.At < l.readAt.Add(2*trialTime):
		l.trial.passed++
	}
}

// rate is the refill in a second, at least: what overflows a full bucket is not seen.
func (r *refill) rate() float64 {
	if r.span < shortestSpan.Seconds() {
		return r.stated
	}
	return max(r.stated, (r.rise+r.spent-1)/r.span)
}

// refills reports whether the quota is a bucket whose reset does not say when one
// more may go.
func (l *ledger) refills() bool {
	if l.inFleet && l.fills() && !l.refill.untilFull {
		return false // one process of a fleet sees too little to tell a window from a bucket
	}
	return l.mayRefill() && l.refill.top > 0 && l.refill.rate() > 0
}

func (l *ledger) mayRefill() bool {
	return l.refill.untilFull || l.refill.longest <= l.rounding+shortReset
}

// fills reports whether the quota has been seen nearly whole, as a small bucket never is.
func (l *ledger) fills() bool { return l.refill.top+1 > fullShare*l.limit && !l.vague() }

// refilled is when the bucket will hold load.
func (l *ledger) refilled(load Load) Time {
	r, need := &l.refill, l.weigh(load)
	rate, size := r.rate(), max(r.top+1, need)
	if r.untilFull {
		size = max(size, l.left+rate*(l.resetAt.Sub(l.sentAt)-l.rounding).Seconds())
	}
	if l.left >= r.top && rate > r.stated {
		rate *= hiddenRefill
	}
	level, at := l.drain(l.left, l.sentAt, rate, size, l.quota.flights.from(l.unread()))
	latest := max(l.resetAt, at.Add(max(r.longest, Rounding)))
	return min(at.Add(seconds((need-level)/rate)), latest)
}

// drain returns what a bucket holds after some sends, and when the last of them left.
func (l *ledger) drain(level float64, at Time, rate, size float64, sends []entry) (float64, Time) {
	for _, e := range sends {
		refilled := rate * max(e.At.Sub(at), 0).Seconds()
		level = min(level+refilled, size) - l.weigh(e.Load)
		at = max(at, e.At)
	}
	return level, at
}

// renewed is when enough of our own sends have left the window for load to fit, both
// by the reading and by our own count; Never if they cannot make up what is short.
func (l *ledger) renewed(load Load, short float64) Time {
	spent, period := &l.quota.spent, l.period+l.quota.timing.overlap()
	byReading := spent.reaches(l.sentAt.Add(1-period), l.unit, short)
	byCount := spent.reaches(0, l.unit, l.weigh(spent.total.Plus(load))-l.limit)
	at := max(max(byReading, byCount).Add(period), l.resetAt.Add(-l.rounding))
	// A send may have been slow to arrive, which the stated reset allows for and our own
	// count does not.
	return min(max(at, l.resetAt), at.Add(min(scale(l.period, arrivalShare), trialTime)))
}

// forecast learns from a reading how the quota comes back.
func (l *ledger) forecast(lastLeft float64, lastSentAt Time, s *Send, reading *Reading, refused bool) {
	q, r, left := l.quota, &l.refill, float64(reading.Remaining)
	r.top, r.longest = max(r.top, left), max(r.longest, reading.Reset)
	r.compareResets(s, reading, q.timing)
	if l.mayRefill() {
		l.measureRefill(lastLeft, lastSentAt, s, refused)
	}
	if refused && !r.untilFull && l.fills() {
		r.rise, r.spent, r.span = 0, 0, 0 // it may well be a window, so wait for its reset
	}

	// The quota renews if it fills up, and our sends of the last period account for all
	// that is used of it.
	began, overlap := s.At.Add(-l.period), q.timing.overlap()
	if l.sentAt != lastSentAt && l.limit > 0 && l.period > 0 && !r.untilFull {
		l.renews = q.since < began && l.fills() && l.accounts(l.limit-left, began.Add(-overlap), s.At.Add(overlap+scale(l.period, arrivalShare)))
	}
}

// accounts reports whether our sends between two times add up to what is used.
func (l *ledger) accounts(used float64, from, to Time) bool {
	return used <= l.weigh(l.quota.spent.between(from, to))*countSlack+1
}

// compareResets finds out whether the reset is the time until a bucket is full. Until a
// window's reset has come it only shrinks, whereas a bucket's grows with its use.
func (r *refill) compareResets(s *Send, reading *Reading, t *Timing) {
	left, noise := float64(reading.Remaining), max(reading.rounding(), Rounding)+t.overlap()
	until, grown := s.At.Add(reading.Reset-noise), reading.Reset-r.markReset
	grewWithUse := left < r.mark && grown > noise && (s.At < r.markUntil || r.untilFull)
	shrankWithRoom := left > r.mark && -grown > noise && r.markUntil.Sub(until) > noise
	if grewWithUse || shrankWithRoom {
		r.untilFull, r.stated = true, max(r.stated, math.Abs(r.mark-left)/(grown.Abs()+noise).Seconds())
	}
	markIsOver := s.At >= r.markUntil && !r.untilFull
	betterMark := left > r.mark && (until > s.At || r.untilFull)
	if markIsOver || betterMark {
		r.mark, r.markReset, r.markUntil = left, reading.Reset, until
	}
}

// measureRefill adds up how the quota has risen, and what we have taken from it meanwhile.
func (l *ledger) measureRefill(lastLeft float64, lastSentAt Time, s *Send, refused bool) {
	r := &l.refill
	read := float64(l.quota.flights.between(0, l.unread())[l.unit])
	spent := read - r.read
	if !refused {
		spent += float64(s.Load[l.unit])
	}
	r.read = read
	passed := l.sentAt.Sub(lastSentAt).Seconds()
	if lastSentAt == 0 || passed == 0 && r.span == 0 {
		return
	}
	keep := 1.0
	if rate := r.rate(); rate > 0 {
		keep = math.Exp(-passed / max(refillMemory*l.weigh(s.Load)/rate, 1))
	}
	r.rise, r.spent, r.span = r.rise*keep+l.left-lastLeft, r.spent*keep+spent, r.span*keep+passed
}
