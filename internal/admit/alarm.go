package admit

import (
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// An alarm is one timer for a whole queue. It is set only while somebody waits.
type alarm struct {
	timer *time.Timer
	at    pace.Time // zero once it has rung
}

// set makes the alarm call ring, under the lock, at the given time or never.
func (a *alarm) set(now, at pace.Time, e *entry, ring func(*entry, pace.Time)) {
	switch {
	case at == pace.Never:
		if a.timer != nil {
			a.timer.Stop()
		}
		*a = alarm{}
	case a.timer == nil:
		a.at = at
		a.timer = time.AfterFunc(at-now, func() {
			e.gate.mu.Lock()
			defer e.gate.mu.Unlock()
			a.at = 0
			ring(e, e.gate.now())
		})
	case at != a.at:
		a.at = at
		a.timer.Reset(at - now)
	}
}
