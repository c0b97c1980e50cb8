package health

import "github.com/bide-go/bide/internal/limit"

const (
	// DefaultReserve is the retries that a key may make at once. It covers a small
	// program's outage whole, and adds a tenth to a herd of a thousand.
	DefaultReserve = 100
	// The reserve is refilled by each success, and by a share of it each second.
	perSuccess, sharePerSecond = 0.1, 0.01
)

// A Budget keeps the retries of failures from multiplying an outage.
type Budget struct {
	// Reserve is how many retries may go at once.
	Reserve float64

	debt float64 // what is missing from the reserve, as of at
	at   limit.Time
}

func (b *Budget) refill(now limit.Time) {
	b.debt = max(b.debt-now.Sub(b.at).Seconds()*sharePerSecond*b.Reserve, 0)
	b.at = now
}

// Pay takes one retry from the reserve, and reports whether there was one.
func (b *Budget) Pay(now limit.Time) bool {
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
func (b *Budget) Low(now limit.Time) bool {
	b.refill(now)
	return b.debt > b.Reserve/2
}
