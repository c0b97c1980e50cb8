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
	fits          int  // the cycles that the rate rests on, but for a first one that admitted next to nothing

	cycleAt         Time
	admitted, usual float64 // in this cycle, and in a usual one
	passed          int     // the tests that a fleet has had admitted in this cycle
	dryAt           Time    // when this cycle's first refused send left
}

// pace is the rate, grown as the cycle goes on: slowly, and then fast.
func (b *bucket) pace() float64 {
	if b.rate == 0 {
		return 0
	}
	cycles := max(b.admitted/b.usual, b.filledAt.Sub(b.cycleAt).Seconds()/slowCycle.Seconds())
	growth := probeGain*cycles*cycles + passedGain*float64(b.passed)
	return b.rate * math.Exp(min(growth, mostGrowth))
}

// measured reports whether the rate is worth telling other processes.
func (b *bucket) measured() bool { return b.rate > 0 && b.fits > 0 }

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

// fit readies the next cycle to go at the rate of the one that ends at the given time. The server
// last refused a send that left at refusedAt, and stated is set if it said how long to wait.
func (b *bucket) fit(at, refusedAt Time, stated bool) {
	n, span, dry := b.admitted, max(at.Sub(b.cycleAt), time.Millisecond).Seconds(), at.Sub(b.dryAt).Seconds()
	sinceRefusal := at.Sub(refusedAt).Seconds()
	mostlyDry := dry > span/2 // as a window is, which opens all at once

	b.fits++
	switch {
	case b.rate == 0:
		if mostlyDry && !stated {
			span -= min(sinceRefusal, span) / 2 // it opened at some time between two probes
		}
		b.rate, b.ratedAt, b.fits = max(n, fewAdmissions)/span, at, 1
		if n <= fewAdmissions {
			b.fits = 0
		}
	case n <= fewAdmissions && b.depth > fewAdmissions && b.ratedAt == b.cycleAt:
		// Replies out of order ended the first cycle too soon, and this is the rest of its pause.
		b.rate, b.ratedAt = (n+b.depth)/(span+b.depth/b.rate), at
	default:
		// A long pause pays for earlier cycles too, as when a minute's limit ends many seconds'.
		past := priorSends/b.rate + max(min(b.cycleAt.Sub(b.ratedAt).Seconds(), pausePays*dry), 0)
		b.rate = (n + b.rate*past) / (span + past)
	}

	b.depth = n
	b.burst = min(n, b.rate*sinceRefusal-1)
	if mostlyDry && stated {
		b.burst = n - 1
	}
	b.tokens = b.burst
	b.usual = max(usualCycle, n*min(2*dry/span, 1))
}

func (b *bucket) restart(at Time) { b.cycleAt, b.admitted, b.passed, b.dryAt = at, 0, 0, 0 }
