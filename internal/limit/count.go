package limit

// A Count is what became of a lane's sends. A process reports its own since its last report,
// and hears those of all processes from Since on.
type Count struct {
	Since    Time
	Admitted int
	// Refused leaves out a refusal that follows an admission, since those come back first in a
	// burst. It is counted only while the lane is not paced.
	Refused int
}

// Count returns what other processes have yet to hear. A lane that is paced asks for the sum of
// its cycle, and any other for that of the last moments.
func (l *Lane) Count(now Time) Count {
	c := l.uncounted
	l.uncounted, c.Since = Count{}, l.pacer.bucket.cycleAt
	if !l.pacer.pacing() {
		c.Since = now.Add(-countTime)
	}
	return c
}

// Counted takes in the count of all processes. Each of them may be refused too seldom to see a
// limit that is plain from their sum. It reports whether that has paused the lane.
func (l *Lane) Counted(now Time, all Count) (paused bool) {
	p := &l.pacer
	streak := float64(all.Refused) - streakRelief*float64(all.Admitted)
	switch {
	case p.pacing() && all.Since == p.bucket.cycleAt:
		p.bucket.admitted = max(p.bucket.admitted, float64(all.Admitted+l.uncounted.Admitted))
	case !p.pacing() && l.flights.inARow > 1 && streak >= SureStreak:
		p.adoptPause(&Facts{PausedAt: now, TestedAt: p.refusedAt})
		return true
	}
	return false
}
