package limit

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A minute follows a quota of a model API: a bucket that refills its limit in a minute,
// and whose reset is the time until it is full. One reading shows such a bucket, so it
// needs no forecast. The work here is that costs are estimates, and readings are as old
// as the answers are slow.
type minute struct {
	// trust is positive while the readings fit such a bucket.
	trust int
	// redundant is set if the quota only restates those of input and output.
	redundant bool

	// level is what the bucket held at the time at. It is negative if that was overdrawn.
	level float64
	at    Time

	// Of late, the server has counted counted for sends that we put at estimated.
	counted, estimated float64
}

func (m *minute) holds() bool { return m.trust > 0 || m.redundant }

// scale is the server's count over our estimate.
func (m *minute) scale() float64 {
	if m.estimated == 0 {
		return 1
	}
	return min(max(m.counted/m.estimated, leastScale), mostScale)
}

func (l *ledger) perSecond() float64 { return l.limit / time.Minute.Seconds() }

// estimates reports whether costs in l's unit are guesses.
func (l *ledger) estimates() bool { return l.unit >= Tokens }

// most is the most that load is likely to take from the bucket.
func (l *ledger) most(load Load) float64 {
	if !l.estimates() {
		return float64(load[l.unit])
	}
	return float64(load[l.unit]) * l.minute.scale() * margin
}

// unwritten is the estimated output that sends had yet to draw at the given time.
func (l *ledger) unwritten(at Time) (sum float64) {
	for _, e := range l.quota.spent.from(at.Add(-writingTime)) {
		sum += float64(e.Load[OutputTokens]) * min(1-at.Sub(e.At).Seconds()/writingTime.Seconds(), 1)
	}
	return sum
}

// minuteNext is when the bucket will hold load.
func (l *ledger) minuteNext(load Load) Time {
	q, m, rate := l.quota, &l.minute, l.perSecond()
	if m.redundant {
		return 0
	}
	need := min(l.need(load)+rate*q.timing.overlap().Seconds()+l.countRounding(), l.limit)
	// reaches is when the bucket gets there from a level at m.at, after some sends.
	reaches := func(level float64, sends []entry) Time {
		level, at := l.drain(level, m.at, rate, l.limit, sends)
		return at.Add(seconds(max(need-level, 0) / rate))
	}
	if l.unit != OutputTokens {
		return reaches(m.level, q.flights.from(m.at.Add(-q.timing.overlap())))
	}
	begun := l.unwritten(m.at) - float64(q.spent.since(m.at + 1)[OutputTokens])
	// What is yet to be written is a guess, and only a send brings a reading to check it.
	check := max(reaches(m.level, nil), q.spent.latest().Add(writingTime/2))
	return min(reaches(m.level-begun*m.scale(), q.spent.from(m.at+1)), check)
}

// Debt is how long an overdrawn quota of output takes to refill. Its answers were let in
// before they were written, so a wait that long is a queue that moves.
func (q *Quota) Debt(now Time) time.Duration {
	const longest = time.Hour // more is likelier a wrong header
	if !q.believed(now) {
		return 0
	}
	for i := range q.ledgers {
		if l := &q.ledgers[i]; l.minute.holds() && l.minute.level < 0 {
			return min(seconds(-l.minute.level/l.perSecond()), longest)
		}
	}
	return 0
}

// need is what the bucket should hold before load goes. The scale is a mean, which says
// little of one send, and to wait for more than is then taken leaves the rest to the next.
func (l *ledger) need(load Load) float64 {
	if l.unit != Tokens && l.unit != InputTokens {
		return l.most(load)
	}
	return max(l.most(load), float64(load[l.unit])*margin) + l.limit*spareShare
}

func (l *ledger) countRounding() float64 {
	if l.estimates() && l.rounding > Rounding {
		return countRounding
	}
	return 0
}

// readMinute takes in what the reply to s states.
func (l *ledger) readMinute(now Time, s *Send, r *Reading, refused bool) {
	m := &l.minute
	m.redundant = s.Estimated && l.restates()
	if m.redundant || !s.Estimated || r.Limit == 0 {
		m.trust = 0
		return
	}
	level, at, fits := l.levelIn(now, s, r)
	if !fits {
		m.trust = max(m.trust-distrust, -mostTrust)
		return
	}
	m.trust = min(m.trust+1, mostTrust)
	l.quota.confirmed = true // even by a refusal, since the first answer may take minutes
	l.period = max(l.period, time.Minute)

	overlap := l.quota.timing.overlap()
	switch {
	case at > m.at.Add(overlap):
		if m.at != 0 && l.estimates() {
			l.correct(s, level, at, refused)
		}
		m.level, m.at = level, at
	case at >= m.at.Add(-overlap):
		m.level = min(m.level, level) // of two sends that overlap, the one with less left came later
	}
}

// restates reports whether l counts tokens that two other quotas count too.
func (l *ledger) restates() bool {
	all := l.quota.ledgers
	input := slices.IndexFunc(all, func(o ledger) bool { return o.unit == InputTokens })
	output := slices.IndexFunc(all, func(o ledger) bool { return o.unit == OutputTokens })
	if l.unit != Tokens || input < 0 || output < 0 {
		return false
	}
	in, out := all[input].limit, all[output].limit
	return l.limit == in || l.limit == out || l.limit == in+out
}

// levelIn returns what the bucket held by r, and when, and whether r fits such a bucket.
func (l *ledger) levelIn(now Time, s *Send, r *Reading) (level float64, at Time, fits bool) {
	level, rate := float64(r.Remaining), l.perSecond()
	slack := r.rounding() + hiccup + seconds((1+l.countRounding())/rate)
	// A reset that is stated as an instant has come nearer while the answer was written.
	early, took := seconds((l.limit-level)/rate)-r.Reset, now.Sub(s.At)
	if r.Remaining == 0 && early < 0 && l.unit == OutputTokens {
		return l.limit - rate*r.Reset.Seconds(), now, true
	}
	fits = -slack <= early && (early <= slack || r.Coarse && early <= slack+took)
	if l.unit == OutputTokens && (r.Reset > 0 || early <= slack) {
		return level, now.Add(-min(max(early-slack, 0), took)), fits
	}
	return level, s.At, fits
}

// correct learns the scale from what the bucket has lost since the last reading.
func (l *ledger) correct(s *Send, level float64, at Time, refused bool) {
	m := &l.minute
	estimated, known := l.sentBetween(m.at, at)
	if !refused && l.unit != OutputTokens {
		estimated += float64(s.Load[l.unit])
	}
	refilled := m.level + l.perSecond()*at.Sub(m.at).Seconds()
	counted := refilled - level
	mayHaveOverflowed := refilled > l.limit && counted > estimated*m.scale()
	if !known || mayHaveOverflowed {
		return
	}
	prior := l.limit * inputPrior
	if l.unit == OutputTokens {
		prior = l.limit * outputPrior
	}
	keep := math.Exp(-estimated * m.scale() / l.limit / scaleMemory)
	m.counted, m.estimated = cmp.Or(m.counted, prior)*keep+counted, cmp.Or(m.estimated, prior)*keep+estimated
}

// sentBetween is what unanswered sends are estimated to have drawn between two readings. That
// is not known if either was part of a burst, since a reading includes any part of one.
func (l *ledger) sentBetween(from, to Time) (estimated float64, known bool) {
	if l.unit == OutputTokens {
		return l.unwritten(from) - l.unwritten(to), true
	}
	flights, overlap := &l.quota.flights, l.quota.timing.overlap()
	near := func(t Time) float64 { return l.most(flights.between(t.Add(-overlap), t.Add(overlap+1))) }
	return float64(flights.between(from+1, to)[l.unit]), near(from)+near(to) <= l.limit*burstShare
}
