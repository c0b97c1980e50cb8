package limit

// A ceiling is a guess that the server limits the requests in flight, and not their rate.
// It applies only while its lane is paced.
type ceiling struct {
	flights *flights
	pacer   *pacer

	size     int     // 0 for none
	peak     int     // the most that have been at work at once
	proof    int     // refusals that fit the guess, less those that did not
	admitted float64 // since the last that fit
}

// Next lets the ceiling rise as admissions add up, to find out if it still holds.
func (c *ceiling) Next(Time, Load) Hold {
	if !c.pacer.pacing() {
		c.size = 0
	}
	cycles := c.admitted / max(usualCycle, float64(c.size))
	if c.size == 0 || c.flights.count() < c.size+int(cycles*cycles) {
		return Hold{}
	}
	return Hold{Until: Never, Cause: Cause{Kind: ByCeiling}}
}

func (c *ceiling) Sent(*Send) {}

// Landed explains a refusal that comes, and not for the first time, with as many sends at work
// as there have ever been.
func (c *ceiling) Landed(_ Time, r *Reply) {
	f, others := c.flights, r.Send.others
	c.peak = max(c.peak, f.working())
	if r.Outcome != Throttled || r.Own || r.Hint > Rounding || !f.timing.slow() || !c.pacer.pacing() {
		return
	}
	switch {
	case f.working() > 0 && others >= max(c.size, 1) && f.working() >= c.peak-1:
		c.size, c.admitted = max(min(others, f.count()), 1), 0
		c.proof = min(c.proof+1, ceilingProof)
		r.Explained = c.proof == ceilingProof
	case others < c.size:
		c.size, c.proof = 0, -ceilingProof
	}
	if p := c.pacer; r.Explained { // the ceiling does the holding, and the rate is free again
		p.phase, p.window, p.probeAt = paced, max(p.window, 1), 0
		p.bucket.rate, p.bucket.dryAt = 0, 0
		f.streak--
	}
}
