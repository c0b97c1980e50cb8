package limit

import (
	"math"
	"time"
)

// A bucket is a token bucket that is fitted to the server's refusals.
//
// A cycle runs from one reopening to the next. The server's limiter was empty at both
// ends, so what it admitted in between is what it refilled, be it a window or a bucket.
type bucket struct {
	rate          float64 // a second, as last measured; 0 for no bound
	depth, tokens float64
	burst         float64 // the tokens that this cycle began with
	filledAt      Time
	ratedAt       Time // the first measure
	measured      bool // the rate is worth telling other processes

	cycleAt         Time
	admitted, usual float64 // in this cycle, and in a usual one
	dryAt           Time    // when this cycle's first refused send left
}

// pace is the rate, grown as the cycle goes on: slowly, and then fast.
func (b *bucket) pace() float64 {
	if b.rate == 0 {
		return 0
	}
	cycles := max(b.admitted/b.usual, b.filledAt.Sub(b.cycleAt).Seconds()/slowCycle.Seconds())
	return b.rate * math.Exp(min(probeGain*cycles*cycles, mostGrowth))
}

func (b *bucket) fill(now Time) {
	elapsed := now.Sub(b.filledAt)
	b.filledAt = now
	if b.rate > 0 {
		b.tokens = min(b.tokens+b.pace()*elapsed.Seconds(), max(b.depth, leastDepth))
	}
}

// next is when the bucket holds a token.
func (b *bucket) next(now Time) Time {
	const whole = 1 - 1e-6 // so that rounding never leaves a wait of no time
	if b.rate == 0 || b.tokens >= whole {
		return 0
	}
	return now.Add(seconds((1 - b.tokens) / b.pace()))
}

func (b *bucket) take(at Time) {
	b.tokens = max(b.tokens-1, -b.depth)
	if b.cycleAt == 0 || b.rate == 0 && at < b.cycleAt {
		b.cycleAt = at
	}
}

func (b *bucket) refuse(sent Time) {
	if b.dryAt == 0 {
		b.dryAt = sent
	}
}

// fit readies the next cycle to go at the rate of the one that ends at the given time.
func (b *bucket) fit(at, refusedAt Time) {
	n, span, dry := b.admitted, max(at.Sub(b.cycleAt), time.Millisecond).Seconds(), at.Sub(b.dryAt).Seconds()
	b.measured = b.rate > 0 || n > fewAdmissions
	if b.rate == 0 {
		b.rate, b.ratedAt = max(n, fewAdmissions)/span, at
	} else {
		// A long pause pays for earlier cycles too, as when a minute's limit ends many seconds'.
		past := priorSends/b.rate + max(min(b.cycleAt.Sub(b.ratedAt).Seconds(), pausePays*dry), 0)
		b.rate = (n + b.rate*past) / (span + past)
	}
	b.depth = n
	b.tokens = min(n, b.rate*at.Sub(refusedAt).Seconds()-1)
	b.burst = max(b.tokens, 0)
	if dry > span/2 {
		b.burst = n // it opens all at once, as a window does
	}
	b.usual = max(usualCycle, n*min(2*dry/span, 1))
}

func (b *bucket) restart(at Time) { b.cycleAt, b.admitted, b.dryAt = at, 0, 0 }
