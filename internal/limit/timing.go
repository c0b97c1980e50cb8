package limit

import (
	"cmp"
	"slices"
	"time"
)

// A Timing is how fast a server replies.
type Timing struct {
	refusal time.Duration // a usual one
	spread  time.Duration // how far from that they usually are
	fastest time.Duration // any reply
	answers [timingMemory]time.Duration
	next    int
}

// Note takes in how long a reply took.
func (t *Timing) Note(took time.Duration, outcome Outcome) {
	took = max(took, 1)
	switch {
	case outcome == Throttled:
		t.refusal = cmp.Or(t.refusal, took)
		t.spread += ((took - t.refusal).Abs() - t.spread) / spreadMemory
		t.refusal += (took - t.refusal) / timingMemory
	case outcome.Admitted():
		t.answers[t.next] = took
		t.next = (t.next + 1) % timingMemory
	default:
		return
	}
	t.fastest = min(cmp.Or(t.fastest, took), took)
}

// Settle is how long a refusal may take to come. An older send counts as admitted,
// so that slow work does not stall learning.
func (t *Timing) Settle() time.Duration {
	if t.refusal == 0 {
		return firstSettle
	}
	late := time.Duration(float64(t.refusal) * settleFactor)
	return max(late, t.refusal+settleSpreads*t.spread) + settleSlack
}

// Refusal is how long a usual refusal takes.
func (t *Timing) Refusal() time.Duration { return t.refusal }

// Slowest is the longest that a recent answer or a usual refusal took.
func (t *Timing) Slowest() time.Duration { return max(slices.Max(t.answers[:]), t.refusal) }

// Quickest is the least that a recent answer took, which slow calls among fast ones do not move.
func (t *Timing) Quickest() (least time.Duration) {
	for _, took := range t.answers {
		least = min(cmp.Or(least, took), cmp.Or(took, least))
	}
	return least
}

// slow reports whether most recent answers came later than a refusal may.
func (t *Timing) slow() bool {
	settle, balance := t.Settle(), 0
	for _, took := range t.answers {
		if took > 0 {
			balance += cmp.Compare(took, settle)
		}
	}
	return balance > 0
}

// overlap is how far apart two sends may leave and still arrive in either order.
func (t *Timing) overlap() time.Duration {
	return time.Duration(float64(min(t.fastest, t.Settle())) * overlapShare)
}

// A History counts the admitted sends that left from First to Last.
type History struct {
	First, Last Time
	Count       int
}

// Add counts a send. Once the history is a minute long, it starts again.
func (h *History) Add(sent Time) {
	if sent.Sub(h.First) > IdleTime {
		*h = History{First: sent}
	}
	h.First, h.Last, h.Count = min(h.First, sent), max(h.Last, sent), h.Count+1
}
