package health

import (
	"sync"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// A target that has failed is probed after soonestProbe. A probe costs a call that cannot be
// sent again, so once the target is surely down such calls leave it for soonestCostlyProbe.
const soonestProbe, soonestCostlyProbe = time.Second, 4 * time.Second

// A Target is a [Server] that a pool's calls share. They avoid one that fails, hangs or cannot
// be used, but for a probe now and then. The zero Target works. It is safe for concurrent use.
type Target struct {
	mu         sync.Mutex
	born       time.Time
	server     Server
	answeredAt time.Time
}

// lock returns the time by t's own clock.
func (t *Target) lock() limit.Time {
	t.mu.Lock()
	if t.born.IsZero() {
		t.born = time.Now()
	}
	return limit.Start.Add(time.Since(t.born))
}

// Answered records a reply from a working server.
func (t *Target) Answered() {
	now := t.lock()
	defer t.mu.Unlock()
	t.answeredAt = time.Now()
	t.server.Answered(now)
}

// Failed records a failure.
func (t *Target) Failed() {
	now := t.lock()
	defer t.mu.Unlock()
	t.server.Failed(now, now)
}

// Missed records that an attempt was given up for taking too long. If others were answered
// while it ran, it was only a slow one.
func (t *Target) Missed(sent time.Time) {
	now := t.lock()
	defer t.mu.Unlock()
	if !t.answeredAt.After(sent) {
		t.server.Failed(now, now)
	}
}

// Sent records that an attempt leaves. While the target is down, that is its probe.
func (t *Target) Sent() {
	now := t.lock()
	defer t.mu.Unlock()
	t.server.Probed(now)
}

// Well reports whether the latest attempt got an answer.
func (t *Target) Well() bool {
	t.lock()
	defer t.mu.Unlock()
	return t.server.Failures == 0
}

// Avoided reports whether the target has failed, and no probe is due. unsafe is set for a call
// that cannot be sent again.
func (t *Target) Avoided(unsafe bool) bool {
	now := t.lock()
	defer t.mu.Unlock()
	gap := soonestProbe
	if unsafe && t.server.Down() {
		gap = soonestCostlyProbe
	}
	return t.server.Failures > 0 && now < t.server.NextProbe(gap)
}
