package limit

// A Budget keeps the retries of failures from multiplying an outage.
type Budget struct {
	// Reserve is how many retries may go at once.
	Reserve float64

	debt float64 // what is missing from the reserve, as of at
	at   Time
}

func (b *Budget) refill(now Time) {
	b.debt = max(b.debt-now.Sub(b.at).Seconds()*sharePerSecond*b.Reserve, 0)
	b.at = now
}

// Pay takes one retry from the reserve, and reports whether there was one.
func (b *Budget) Pay(now Time) bool {
	b.refill(now)
	if b.debt+1 > b.Reserve {
		return false
	}
	b.debt++
	return true
}

// Earn records a healthy reply.
func (b *Budget) Earn() { b.debt = max(b.debt-perSuccess, 0) }

// Low reports whether forgetting b would matter.
func (b *Budget) Low(now Time) bool {
	b.refill(now)
	return b.debt > b.Reserve/2
}
