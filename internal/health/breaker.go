package health

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// MaxRecent is the most calls that a breaker can look back on.
	MaxRecent = 64
	// A probe that has had no answer for lostProbe gaps, and is overdue, no longer holds the next
	// back. So one that hangs delays the recovery by little.
	lostProbe = 2.5
	// What an answer usually takes is a mean over about answerMemory. If there has been none, an
	// attempt is overdue after slowAnswer.
	answerMemory = 8
	slowAnswer   = 5 * time.Second
)

// A Breaker ends calls at once while most fail. The zero Breaker never does.
type Breaker struct {
	// It opens when Failures of the last Recent calls have failed, and then lets one
	// probe through in each Gap.
	Failures, Recent int
	Gap              time.Duration

	failed   uint64 // a bit for each call, the latest lowest
	calls    int    // that have a bit
	failedAt limit.Time
	openedAt limit.Time // zero while it is closed
	closedAt limit.Time
	probedAt limit.Time    // when the latest probe left
	probeAt  limit.Time    // when the next may
	usual    time.Duration // what an answer takes
}

// Open reports whether only probes may go.
func (b *Breaker) Open() bool { return b.openedAt != 0 }

// Until is when the next call may go; not after now if one may.
func (b *Breaker) Until() limit.Time { return b.probeAt }

// Sent records that an attempt leaves. While the breaker is open, that is its probe.
func (b *Breaker) Sent(now limit.Time) {
	if b.Open() {
		lost := time.Duration(lostProbe * float64(b.Gap))
		b.probedAt, b.probeAt = now, now.Add(max(lost, overdueFactor*b.usual))
	}
}

// Overdue reports whether an attempt that was cut off by the caller's deadline had run
// so long that the server is at fault.
func (b *Breaker) Overdue(took time.Duration) bool {
	return took > cmp.Or(overdueFactor*b.usual, slowAnswer)
}

// Learn takes in the outcome of an attempt that left at the given time. A call counts once,
// so failedBefore is set if an earlier attempt of it has been counted as a failure.
func (b *Breaker) Learn(now, sent limit.Time, outcome limit.Outcome, failedBefore bool) {
	if outcome.Admitted() {
		took := now.Sub(sent)
		b.usual = cmp.Or(b.usual, took)
		b.usual += (took - b.usual) / answerMemory
	}
	switch {
	case b.Recent == 0 || sent < b.closedAt || b.Open() && sent <= b.openedAt:
		// It tells of a time that is over.
	case b.Open() && (outcome.Admitted() || outcome == limit.Throttled):
		b.openedAt, b.closedAt, b.probeAt, b.failed, b.calls = 0, now, 0, 0, 0
	case b.Open():
		if sent >= b.probedAt {
			b.probeAt = max(now, sent.Add(b.Gap))
		}
	case outcome.Admitted() && failedBefore:
		b.failed &= b.failed - 1 // one call fewer has failed
	case outcome.Admitted():
		b.count(0)
	case outcome == limit.Failed && !failedBefore:
		b.fail(now)
	}
}

// fail opens the breaker on a run of failures, or on scattered ones that the longer record bears
// out. Chance alone often puts 11 in 20 calls where 3 in 10 fail.
func (b *Breaker) fail(now limit.Time) {
	if now.Sub(b.failedAt) > limit.IdleTime {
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
func (b *Breaker) Troubled(now limit.Time) bool {
	return now.Sub(max(b.failedAt, b.probeAt)) < limit.IdleTime
}
