package limit

import (
	"slices"
	"sync"
	"time"
)

// A Hedging rations the hedges of a key, and knows how long its answers take. The zero
// Hedging works. It is safe for concurrent use.
type Hedging struct {
	mu   sync.Mutex
	debt float64 // against firstHedges

	recent, sorted []time.Duration
	answers        int
}

// Earn counts a call.
func (h *Hedging) Earn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.debt = max(h.debt-hedgeShare, firstHedges-mostHedges)
}

// Spend reports whether a hedge may go, and counts it if so.
func (h *Hedging) Spend() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.debt+1 > firstHedges {
		return false
	}
	h.debt++
	return true
}

// Refund takes back a hedge that did not go after all.
func (h *Hedging) Refund() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.debt--
}

// Note records how long an attempt took to answer, or had run when its hedge won.
func (h *Hedging) Note(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.recent) < recentAnswers {
		h.recent = append(h.recent, 0)
	}
	h.recent[h.answers%recentAnswers] = took
	h.answers++
	if h.answers%fewAnswers == 0 {
		h.sorted = append(h.sorted[:0], h.recent...)
		slices.Sort(h.sorted)
	}
}

// Percentile returns the time within which p in 100 of the recent answers came.
func (h *Hedging) Percentile(p float64) (_ time.Duration, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.sorted) == 0 {
		return 0, false
	}
	return h.sorted[int(p/100*float64(len(h.sorted)))], true
}
