package loop

import (
	"sync"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// A target that has failed is probed after soonestProbe. A probe costs a call that cannot
	// be sent again, so after sureFailures such calls leave it for soonestCostlyProbe.
	soonestProbe, soonestCostlyProbe = time.Second, 4 * time.Second
	sureFailures                     = 3
)

// A Health is what a pool's calls know of one target. Calls avoid one that fails, hangs or
// cannot be used, but for a probe now and then. The zero Health works. It is safe for
// concurrent use.
type Health struct {
	mu         sync.Mutex
	born       time.Time
	state      limit.Health
	answeredAt time.Time
}

// lock returns the time by h's own clock.
func (h *Health) lock() limit.Time {
	h.mu.Lock()
	if h.born.IsZero() {
		h.born = time.Now()
	}
	return limit.Start.Add(time.Since(h.born))
}

func (h *Health) answered() {
	h.lock()
	defer h.mu.Unlock()
	h.answeredAt = time.Now()
	h.state.Answered()
}

func (h *Health) failed() {
	now := h.lock()
	defer h.mu.Unlock()
	h.state.Failed(now, now)
}

// missed records that an attempt was given up for taking too long. If others were answered
// while it ran, it was only a slow one.
func (h *Health) missed(sent time.Time) {
	now := h.lock()
	defer h.mu.Unlock()
	if !h.answeredAt.After(sent) {
		h.state.Failed(now, now)
	}
}

// sent records that an attempt leaves. While the target is down, that is its probe.
func (h *Health) sent() {
	now := h.lock()
	defer h.mu.Unlock()
	h.state.Probed(now)
}

func (h *Health) well() bool {
	h.lock()
	defer h.mu.Unlock()
	return h.state.Failures == 0
}

// avoided reports whether the target is down, and no probe is due.
func (h *Health) avoided(unsafe bool) bool {
	now := h.lock()
	defer h.mu.Unlock()
	gap := soonestProbe
	if unsafe && h.state.Failures >= sureFailures {
		gap = soonestCostlyProbe
	}
	return h.state.Failures > 0 && now < h.state.NextProbe(gap)
}
