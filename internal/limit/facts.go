package limit

import "time"

// Facts are what a lane tells people and other processes: what the server has said, and what
// has been measured.
type Facts struct {
	// ToldAt is when they were told, if by another process.
	ToldAt Time
	// PausedAt is zero unless the server is refusing everything.
	PausedAt, HintUntil, TestedAt Time
	Streak                        int

	Rate, Burst float64
	ReopenedAt  Time

	Quotas []QuotaFacts
}

// QuotaFacts are the latest reading of one quota.
type QuotaFacts struct {
	Hash             uint32
	Name             string
	Unit             Unit
	Limit, Left      float64 // Left is less the sends that the reading may not include
	SentAt, ResetAt  Time
	Rounding, Period time.Duration
	InStep           bool
}

// Facts returns those of l. A quota that is in doubt is left out.
func (l *Lane) Facts(now Time) Facts {
	p := &l.pacer
	f := Facts{ReopenedAt: p.reopenedAt}
	if p.bucket.measured {
		f.Rate, f.Burst = p.bucket.rate, p.bucket.burst
	}
	if p.phase == paused {
		f.PausedAt, f.HintUntil, f.TestedAt, f.Streak = p.pausedAt, p.hintUntil, l.SentAt, min(l.Streak(), l.flights.inARow)
	}
	if l.Quota.believed(now) {
		f.Quotas = l.Quota.Facts()
	}
	return f
}

// Empty reports whether f would hold nobody.
func (f *Facts) Empty() bool { return f.PausedAt == 0 && f.ReopenedAt == 0 && len(f.Quotas) == 0 }

// Facts returns the readings of q, which may be nil.
func (q *Quota) Facts() (all []QuotaFacts) {
	for i := 0; q != nil && i < len(q.ledgers); i++ {
		l := &q.ledgers[i]
		left := max(-l.short(Load{}), 0)
		all = append(all, QuotaFacts{l.hash, l.name, l.unit, l.limit, left, l.sentAt, l.resetAt, l.rounding, l.period, l.inStep})
	}
	return all
}

// Adopt takes from another process's facts all that is later news than l's own.
func (l *Lane) Adopt(now Time, f *Facts) {
	p := &l.pacer
	l.HeardAt = now
	if f.ReopenedAt > max(p.reopenedAt.Add(retelling), p.refusedAt) {
		l.AdmittedAt = max(l.AdmittedAt, f.ReopenedAt)
		p.adoptPace(now, f)
	}
	if p.bucket.measured && f.ReopenedAt.Sub(p.reopenedAt).Abs() <= retelling {
		p.bucket.rate = max(p.bucket.rate, f.Rate)
	}
	if f.PausedAt != 0 && max(f.PausedAt, f.TestedAt) > l.AdmittedAt {
		l.SentAt, l.TestedAt = max(l.SentAt, f.TestedAt), f.TestedAt
		p.adoptPause(f)
	}
	for i := range f.Quotas {
		if ledger := l.Quota.ledger(f.Quotas[i].Hash, f.Quotas[i].Name); ledger != nil {
			ledger.adopt(now, f.ToldAt, &f.Quotas[i])
			l.SentAt = max(l.SentAt, ledger.sentAt)
		}
	}
}

// Hasten raises a pace that has been shown to be too low.
func (l *Lane) Hasten() { l.pacer.bucket.rate *= hastening }

// Cycle is when the cycle began over which the pace is being measured.
func (l *Lane) Cycle() Time { return l.pacer.bucket.cycleAt }

// CountAdmitted tells l how many sends of all processes have been admitted in this cycle.
func (l *Lane) CountAdmitted(n int) {
	l.pacer.bucket.admitted = max(l.pacer.bucket.admitted, float64(n))
}

func (p *pacer) adoptPace(now Time, f *Facts) {
	b := &p.bucket
	switch {
	case p.phase == paused:
		p.reopen(f.ReopenedAt)
	case p.phase == open && f.Rate > 0:
		p.phase, p.window, p.heldAt = paced, 1, now
	}
	p.reopenedAt = f.ReopenedAt
	b.restart(f.ReopenedAt)
	if p.phase == paced && f.Rate > 0 {
		b.rate, b.depth, b.tokens, b.usual, b.ratedAt = f.Rate, f.Burst, f.Burst, max(usualCycle, f.Burst), f.ReopenedAt
		p.strain, b.measured, b.burst = tolerance, true, f.Burst
	}
}

func (p *pacer) adoptPause(f *Facts) {
	p.pause(f.PausedAt)
	p.pausedAt = min(p.pausedAt, f.PausedAt)
	if f.HintUntil > p.hintUntil.Add(retelling) {
		p.hintUntil = f.HintUntil
	}
	p.refusedAt, p.strain = max(p.refusedAt, f.TestedAt, f.PausedAt), tolerance
	p.flights.streak = max(p.flights.streak, float64(f.Streak))
	p.flights.inARow = max(p.flights.inARow, f.Streak)
	p.bucket.refuse(f.PausedAt)
	if f.HintUntil == 0 {
		p.probeAt = max(p.probeAt, p.refusedAt.Add(p.probeGap(p.refusedAt)))
	}
}

func (l *ledger) adopt(now, toldAt Time, f *QuotaFacts) {
	overlaps := f.SentAt.Sub(l.sentAt).Abs() <= hiccup
	if l.resetAt > now && f.ResetAt.Sub(l.resetAt).Abs() < f.Rounding {
		l.resetAt = min(l.resetAt, f.ResetAt) // the same reset, less rounded
		f.ResetAt = l.resetAt
	}
	if overlaps && f.Left >= l.left || !overlaps && f.SentAt < l.sentAt {
		return
	}
	if l.left >= 1 || toldAt >= l.resetAt {
		l.roomAt = toldAt
	}
	if l.limit != f.Limit {
		l.stated = f.Unit
	}
	l.unit, l.limit, l.left = f.Unit, f.Limit, f.Left
	l.inStep, l.vouched = f.InStep, f.InStep
	l.sentAt, l.readAt, l.resetAt, l.rounding = max(l.sentAt, f.SentAt), now, f.ResetAt, f.Rounding
	l.period = max(l.period, f.Period)
	l.refill.top, l.refill.longest = max(l.refill.top, f.Left), max(l.refill.longest, f.Period, f.ResetAt.Sub(f.SentAt))
	l.minute.level, l.minute.at = f.Left, l.sentAt
	l.quota.confirmed = true
}
