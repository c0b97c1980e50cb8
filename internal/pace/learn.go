package pace

import (
	"cmp"
	"math"
	"time"
)

// advance counts as admitted the sends that are too old to be refused, and lets
// go of a window that is no longer needed.
func (l *Lane) advance(now Time) {
	for {
		sent, ok := l.Flights.age(now - l.Window.risk())
		if !ok {
			break
		}
		l.Quota.Slow++
		l.admit(now, sent)
	}
	if l.Window.bounded() && now > max(l.StrainAt, l.Closure.Until)+idleTime {
		l.relax()
		l.Contested, l.Wary, l.Trial = false, 0, trial{}
	}
}

// land ends the risk of a send. It reports whether the send had already counted
// as admitted, for its age.
func (l *Lane) land(t Ticket) (counted bool) {
	counted = !l.Flights.remove(t.At) && t.At <= l.Flights.AgedTo
	if counted && t.At >= l.Quota.SlowFrom {
		l.Quota.Slow = max(l.Quota.Slow-1, 0)
	}
	return counted
}

func (l *Lane) learn(now Time, r *Reply, counted bool) {
	if r.Quota != nil {
		l.Quota.describe(r.Quota)
	}
	switch r.Result {
	case Admitted:
		l.readAdmitted(now, r)
		if !counted {
			l.admit(now, r.Ticket.At)
		}
	case Refused:
		l.readRefused(now, r)
		l.refuse(now, r)
	}
}

func (l *Lane) readAdmitted(now Time, r *Reply) {
	sent := r.Ticket.At
	if r.Quota == nil {
		if (!l.Quota.Known || l.Quota.spent(0)) && sent > l.Quota.ReadAt {
			l.Quota.ResetAt = min(l.Quota.ResetAt, now) // the probe got through
		}
		l.lapse(now)
		return
	}
	// A limiter words its headers before the work, so a slow reply is old news.
	reading, judged := *r.Quota, min(now, sent+max(l.Window.risk(), unknownRisk))
	if judged+reading.Reset < now {
		l.lapse(now)
		return
	}
	q := &l.Quota
	q.Taken, q.Most = min(q.Taken+1, math.MaxInt32), max(q.Most, reading.Remaining)
	q.read(now, sent, judged, reading)

	// The reading counts whatever was out of risk when its send left.
	since := l.Sent - r.Ticket.settled - int64(l.Flights.n) - 1
	q.Slow, q.SlowFrom = int(min(int64(q.Slow), max(since, 0))), max(q.SlowFrom, sent-l.Window.risk())
}

func (l *Lane) readRefused(now Time, r *Reply) {
	q := &l.Quota
	if r.Quota == nil || r.Quota.Remaining > 0 {
		l.Contested = l.Contested || q.Known
		return
	}
	switch afterReset := q.Known && r.Ticket.At >= q.ResetAt; {
	case afterReset && q.Early:
		q.Punctual = true
	case afterReset || r.Ticket.promised:
		l.Contested = true
	}

	reading, known := *r.Quota, q.Known
	reading.Reset = max(reading.Reset, r.Hint)
	q.read(now, r.Ticket.At, now, reading)
	q.Known, q.Refused = known, true
}

// lapse drops a quota that has expired and is not being read again. The window
// takes over, at no more than the quota allowed at once.
func (l *Lane) lapse(now Time) {
	if q := &l.Quota; q.Known && q.ResetAt <= now {
		if q.spent(0) {
			l.Window.limit(float64(max(q.Limit, 1)))
			l.StrainAt = max(l.StrainAt, now)
		}
		q.Known, q.Remaining = false, 0
	}
}

func (l *Lane) admit(now, sent Time) {
	l.Wary = max(l.Wary-1, 0)
	l.Trial.admit(sent)
	if c := &l.Closure; c.closed() && sent > c.Since {
		l.reopen(sent)
	}
	l.Closure.admit()
	if l.Trial.aside(now) && l.Window.bounded() {
		l.Window.Size++
	} else {
		l.Window.grow()
	}
}

// reopen resumes at the rate that the last cycle achieved, or over it. Without a
// hint it stays near that, since each refusal then costs several probes.
func (l *Lane) reopen(sent Time) {
	c, w := &l.Closure, &l.Window
	silent, guess := !c.Hinted, (sent-c.Since)/time.Duration(c.Admissions+1)
	c.open(sent)
	if c.Fair > 0 {
		w.Size = max(w.Size, w.sizeFor(1/c.Fair.Seconds()))
	}
	if gap := min(cmp.Or(c.Fair, guess)/2, guessedGap); silent && gap > 0 {
		w.limit(w.sizeFor(1 / gap.Seconds()))
	}
}

func (l *Lane) refuse(now Time, r *Reply) {
	w := &l.Window
	w.measure(now - r.Ticket.At)
	lone := l.Wary == 0 && !w.bounded() && (r.AfterSuccess || l.Flights.n > 0)
	l.Wary, l.StrainAt = growth, max(l.StrainAt, now)

	if r.Ticket.Lone && l.Flights.n+r.Queued == 0 {
		// There is no herd to slow down, but whoever comes next should know of a hint.
		if r.Hint > 0 && !r.AfterSuccess {
			w.limit(1)
			l.Closure.hold(now, r.Hint, 0, 0)
		}
		return
	}
	if l.Trial.refuse(now) {
		// The window doubles with each round trip from here. To open it at once would
		// cost the whole queue an attempt, should the trial be wrong.
		w.Size, l.Closure = max(w.Size, 2), closure{}
	}
	if lone || l.Trial.aside(now) {
		return
	}

	if !l.Closure.closed() {
		others := l.Flights.n + r.Queued
		if r.AfterSuccess {
			others++
		}
		if w.limit(float64(others + 1)); w.Size >= 2 {
			w.Size--
			return
		}
		if r.Ticket.slow {
			w.halve(l.Trial.BestRate / (2 * collapse))
		}
	}
	if c := &l.Closure; c.Hinted && r.Ticket.At >= c.Until {
		c.Misled = true
	}
	l.Closure.hold(now, r.Hint, w.gap(), r.Queued)
}
