package limit

import (
	"cmp"
	"time"
)

// Facts are what a lane tells people and other processes: what the server has said, and what
// has been measured.
type Facts struct {
	// ToldAt is when they were told, if by another process.
	ToldAt Time
	// PausedAt is zero unless the server is refusing everything.
	PausedAt, HintUntil, TestedAt Time
	Streak                        int

	// Rate is 0 unless it has been measured. Burst sends may go at once when the server reopens,
	// and it admitted Depth before it last refused. Falls counts how often the rate has halved.
	Rate, Burst, Depth, Falls float64
	// The rate rests on so many Cycles, and so many tests have Passed since ReopenedAt.
	Cycles, Passed int
	ReopenedAt     Time
	// AdmittedAt is told by a lane that has stopped pacing, so that a new process does not start
	// it again at one refusal.
	AdmittedAt Time

	Quotas []QuotaFacts
}

// QuotaFacts are the latest reading of one quota.
type QuotaFacts struct {
	Hash                      uint32
	Name                      string
	Unit                      Unit
	Limit, Left               float64 // Left is less the sends that the reading may not include
	Most                      float64 // that has been seen left
	SentAt, ResetAt           Time
	Rounding, Longest, Period time.Duration
	InStep                    bool
}

// Facts returns those of l. A quota that is in doubt is left out.
func (l *Lane) Facts(now Time) Facts {
	p := &l.pacer
	var f Facts
	if p.pacing() {
		f.ReopenedAt = p.reopenedAt
	} else {
		f.AdmittedAt = l.AdmittedAt
	}
	if p.bucket.measured() {
		f.Rate, f.Burst, f.Depth, f.Falls = p.bucket.rate, p.bucket.burst, p.bucket.depth, p.falls
		f.Cycles, f.Passed = p.bucket.fits, p.bucket.passed
	}
	if p.phase == paused {
		f.PausedAt, f.HintUntil = p.pausedAt, p.hintUntil
		f.TestedAt, f.Streak = p.refusedAt, min(l.Streak(), l.flights.inARow)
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
		all = append(all, QuotaFacts{l.hash, l.name, l.unit, l.limit, left, l.refill.top, l.sentAt, l.resetAt, l.rounding, l.refill.longest, l.period, l.inStep})
	}
	return all
}

// Adopt takes from another process's facts all that is later news than l's own.
func (l *Lane) Adopt(now Time, f *Facts) {
	p := &l.pacer
	l.HeardAt = now
	if f.ReopenedAt > p.reopenedAt.Add(retelling) && (p.phase != paused || f.ReopenedAt > p.refusedAt) {
		l.AdmittedAt = max(l.AdmittedAt, f.ReopenedAt)
		p.adoptPace(now, f)
	}
	if f.ReopenedAt.Sub(p.reopenedAt).Abs() <= retelling {
		p.bucket.passed = max(p.bucket.passed, f.Passed)
	}
	l.AdmittedAt = max(l.AdmittedAt, f.AdmittedAt)
	if f.PausedAt != 0 && max(f.PausedAt, f.TestedAt) > l.AdmittedAt {
		l.SentAt = max(l.SentAt, f.TestedAt)
		p.adoptPause(f)
	}
	for i := range f.Quotas {
		q := &f.Quotas[i]
		ledger := l.Quota.ledger(q.Hash, q.Name)
		if ledger != nil {
			ledger.adopt(now, f.ToldAt, q)
			l.SentAt = max(l.SentAt, ledger.sentAt)
		}
	}
}

// Passed records that a test has been admitted. The tests that it buys are of no use to other
// processes, so it raises the pace for them all.
func (l *Lane) Passed() { l.pacer.bucket.passed++ }

func (p *pacer) adoptPace(now Time, f *Facts) {
	b := &p.bucket
	switch {
	case p.phase == paused:
		p.reopen(f.ReopenedAt)
	case !p.pacing():
		p.phase, p.window, p.heldAt, p.unforgiven = paced, 1, now, tolerance
	}
	p.reopenedAt, p.falls = f.ReopenedAt, f.Falls
	b.restart(f.ReopenedAt)
	if p.phase == paced && f.Rate > 0 {
		b.rate, b.ratedAt, b.fits = f.Rate, cmp.Or(b.ratedAt, f.ReopenedAt), max(f.Cycles, 1)
		b.burst, b.tokens, b.depth, b.usual = f.Burst, f.Burst, f.Depth, max(usualCycle, f.Burst)
		p.unforgiven = tolerance
	}
}

func (p *pacer) adoptPause(f *Facts) {
	if p.phase == paused {
		f.Streak = max(f.Streak, 2) // this is news of a second refusal
	}
	p.bucket.refuse(f.PausedAt)
	p.pause(f.PausedAt)
	p.pausedAt = min(p.pausedAt, f.PausedAt)
	if f.HintUntil > p.hintUntil.Add(retelling) {
		p.hintUntil = f.HintUntil
	}
	p.refusedAt, p.unforgiven = max(p.refusedAt, f.TestedAt, f.PausedAt), tolerance
	p.flights.streak = max(p.flights.streak, float64(f.Streak))
	p.flights.inARow = max(p.flights.inARow, f.Streak)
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
	l.inStep, l.inFleet = f.InStep, f.InStep
	l.sentAt, l.readAt, l.resetAt, l.rounding = max(l.sentAt, f.SentAt), toldAt, f.ResetAt, f.Rounding
	l.period = max(l.period, f.Period)
	l.refill.top, l.refill.longest = max(l.refill.top, f.Left, f.Most), max(l.refill.longest, f.Longest, f.ResetAt.Sub(f.SentAt))
	l.minute.level, l.minute.at = f.Left, l.sentAt
	l.quota.confirmed = true
}
