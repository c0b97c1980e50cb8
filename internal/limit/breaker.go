package limit

import (
	"cmp"
	"math/bits"
	"time"
)

// A Breaker ends calls at once while most fail. The zero Breaker never does.
type Breaker struct {
	// It opens when Failures of the last Recent calls have failed, and then lets one
	// probe through in each Gap.
	Failures, Recent int
	Gap              time.Duration

	failed   uint64 // a bit for each call, the latest lowest
	calls    int    // that have a bit
	failedAt Time
	openedAt Time // zero while it is closed
	closedAt Time
	probedAt Time          // when the latest probe left
	probeAt  Time          // when the next may
	usual    time.Duration // what an answer takes
}

// Open reports whether only probes may go.
func (b *Breaker) Open() bool { return b.openedAt != 0 }

// Until is when the next call may go; not after now if one may.
func (b *Breaker) Until() Time { return b.probeAt }

// Sent records that an attempt leaves. While the breaker is open, that is its probe.
func (b *Breaker) Sent(now Time) {
	if b.Open() {
		b.probedAt, b.probeAt = now, now.Add(max(scale(b.Gap, lostProbe), overdueFactor*b.usual))
	}
}

// Overdue reports whether an attempt that was cut off by the caller's deadline had run
// so long that the server is at fault.
func (b *Breaker) Overdue(took time.Duration) bool {
	return took > cmp.Or(overdueFactor*b.usual, slowAnswer)
}

// Learn takes in the outcome of an attempt that left at the given time. A call counts once,
// so failedBefore is set if an earlier attempt of it has been counted as a failure.
func (b *Breaker) Learn(now, sent Time, outcome Outcome, failedBefore bool) {
	if outcome.Admitted() {
		took := now.Sub(sent)
		b.usual = cmp.Or(b.usual, took)
		b.usual += (took - b.usual) / timingMemory
	}
	switch {
	case b.Recent == 0 || sent < b.closedAt || b.Open() && sent <= b.openedAt:
		// It tells of a time that is over.
	case b.Open() && (outcome.Admitted() || outcome == Throttled):
		b.openedAt, b.closedAt, b.probeAt, b.failed, b.calls = 0, now, 0, 0, 0
	case b.Open():
		if sent >= b.probedAt {
			b.probeAt = max(now, sent.Add(b.Gap))
		}
	case outcome.Admitted() && failedBefore:
		b.failed &= b.failed - 1 // one call fewer has failed
	case outcome.Admitted():
		b.count(0)
	case outcome == Failed && !failedBefore:
		b.fail(now)
	}
}

// fail opens the breaker on a run of failures, or on scattered ones that the longer record bears
// out. Chance alone often puts 11 in 20 calls where 3 in 10 fail.
func (b *Breaker) fail(now Time) {
	if now.Sub(b.failedAt) > IdleTime {
		b.failed, b.calls = 0, 0
	}
	b.count(1)
	b.failedAt = now
	recent, run := bits.OnesCount64(b.failed<<(MaxRecent-b.Recent)), bits.TrailingZeros64(^b.failed)
	borneOut := bits.OnesCount64(b.failed)*b.Recent >= b.Failures*b.calls
	if run >= b.Failures || recent >= b.Failures && borneOut {
		b.openedAt, b.probeAt = now, now.Add(b.Gap)
	}
}

func (b *Breaker) count(failed uint64) {
	b.failed, b.calls = b.failed<<1|failed, min(b.calls+1, MaxRecent)
}

// Troubled reports whether forgetting b would matter.
func (b *Breaker) Troubled(now Time) bool { return now.Sub(max(b.failedAt, b.probeAt)) < IdleTime }
