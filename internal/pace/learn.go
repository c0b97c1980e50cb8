package pace

// advance counts as admitted the sends that are too old to be refused, and lets
// go of a window that is no longer needed.
func (l *Lane) advance(now Time) {
	for {
		sent, ok := l.Flights.age(now - l.Window.risk())
		if !ok {
			break
		}
		l.Quota.Remaining = max(l.Quota.Remaining-1, 0)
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
	return !l.Flights.remove(t.At) && t.At <= l.Flights.AgedTo
}

func (l *Lane) learn(now Time, r *Reply, counted bool) {
	if r.Quota != nil {
		l.Quota.describe(r.Quota)
	}
	switch r.Result {
	case Admitted:
		l.readAdmitted(now, r, counted)
		if !counted {
			l.admit(now, r.Ticket.At)
		}
	case Refused:
		l.readRefused(now, r)
		l.refuse(now, r)
	}
}

func (l *Lane) readAdmitted(now Time, r *Reply, counted bool) {
	sent := r.Ticket.At
	if r.Quota == nil {
		if l.Quota.spent(0) && sent > l.Quota.ReadAt {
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
	if counted {
		since := l.Sent - r.Ticket.serial - int64(l.Flights.n)
		reading.Remaining = int(max(int64(reading.Remaining)-max(since, 0), 0))
	}
	l.Quota.read(now, sent, judged, reading)
}

func (l *Lane) readRefused(now Time, r *Reply) {
	q := &l.Quota
	if r.Quota == nil || r.Quota.Remaining > 0 {
		l.Contested = l.Contested || q.Known
		return
	}
	l.Contested = l.Contested || r.Ticket.promised
	q.Punctual = q.Punctual || q.Early && r.Ticket.At >= q.ResetAt

	reading, known := *r.Quota, q.Known
	reading.Reset = max(reading.Reset, r.Hint)
	q.read(now, r.Ticket.At, now, reading)
	q.Known = known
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
	if c := &l.Closure; c.closed() && sent >= c.Since {
		if c.open(sent); c.Fair > 0 {
			l.Window.Size = max(l.Window.Size, min(1, l.Window.sizeFor(1/c.Fair.Seconds())))
		}
	}
	l.Closure.Admissions++
	if l.Window.bounded() {
		l.Window.grow()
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
			l.Closure.hold(now, r.Hint, 0)
		}
		return
	}
	if l.Trial.refuse(now) {
		l.relax()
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
	l.Closure.hold(now, r.Hint, w.gap())
}
