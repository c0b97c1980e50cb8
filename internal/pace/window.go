package pace

import (
	"math"
	"time"
)

const (
	// growth is the admissions that make up for one refusal, so about 4% of sends
	// are refused while a limit is being probed. Faster growth wastes more against
	// token buckets; slower takes longer to use a limit that has risen.
	growth = 24

	// A send counts as admitted when it is riskRTTs old, since refusals come fast
	// and slow work must not hold the window. minRisk allows for a busy scheduler.
	riskRTTs    = 3
	minRisk     = 25 * time.Millisecond
	unknownRisk = time.Second

	minRTT = time.Millisecond
	// maxGap keeps a collapsed window probing.
	maxGap = time.Minute
)

// A window bounds the sends at risk. Under a size of 1 it spaces them instead.
type window struct {
	Size float64 `json:"size,omitempty"` // zero for no bound
	// RTT is a moving average of how long a refusal takes.
	RTT time.Duration `json:"rtt,omitempty"`
}

func (w *window) bounded() bool { return w.Size > 0 }

func (w *window) slots() int { return int(min(max(1, w.Size), math.MaxInt32)) }

func (w *window) rtt() time.Duration { return max(w.RTT, minRTT) }

// gap is the mean time between sends. The window must be bounded.
func (w *window) gap() time.Duration { return scale(w.rtt(), 1/w.Size) }

func (w *window) risk() time.Duration {
	if w.RTT == 0 {
		return unknownRisk
	}
	return max(riskRTTs*w.RTT, minRisk)
}

func (w *window) measure(took time.Duration) {
	before := w.rtt()
	if took = max(took, minRTT); w.RTT == 0 {
		w.RTT = took
	}
	w.RTT += (took - w.RTT) / 8
	if w.Size < 1 {
		// The gap is what was learned, and must not follow the network's mood.
		w.Size = min(1, w.Size*float64(w.RTT)/float64(before))
	}
}

func (w *window) limit(size float64) {
	if !w.bounded() || size < w.Size {
		w.Size = size
	}
}

func (w *window) grow() { w.Size += min(1, w.Size) / growth }

// sizeFor is the size that gives so many sends a second.
func (w *window) sizeFor(rate float64) float64 { return rate * w.rtt().Seconds() }

// halve stops at the size for the given rate, or at 1.
func (w *window) halve(floor float64) {
	w.Size = max(w.Size/2, min(1, w.sizeFor(max(floor, 1/maxGap.Seconds()))))
}
