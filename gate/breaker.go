package gate

import (
	"fmt"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/health"
	"github.com/bide-go/bide/internal/opaque"
)

// Breaker spares a server that is down. It opens when 11 of a key's last 20 calls have
// failed, and the key's calls then end at once, with the reason bide.BreakerOpen and a
// retry time. One call a second goes on as a probe, and the first answer closes the
// breaker. A call that was already queued for a limit, or whose policy is bide.Forever,
// waits for that. Failures among successes open it only if they are as large a share of the
// last 64 calls, and an endpoint that keeps failing while others answer counts only once.
//
// A failure is a 5xx, a timeout, or another error that is worth a retry. A throttle, a
// 4xx, "not ready" and the caller's own cancellation are not. A caller's deadline counts
// only if the attempt had taken three times as long as a usual answer, or 5 seconds if
// there has been none. Each process has its own breaker.
func Breaker(options ...BreakerOption) Option {
	return opaque.New[Option](func(s *admit.Settings) error {
		b := health.Breaker{Failures: 11, Recent: 20, Gap: time.Second}
		for _, option := range options {
			if option.apply != nil {
				option.apply(&b)
			}
		}
		switch {
		case b.Failures < 1 || b.Failures > b.Recent || b.Recent > health.MaxRecent:
			return fmt.Errorf("gate: OpenAt(%d, %d): needs from 1 failure up to all of the calls, which are at most %d", b.Failures, b.Recent, health.MaxRecent)
		case b.Gap <= 0 || b.Gap > 24*time.Hour:
			return fmt.Errorf("gate: ProbeEvery(%v): must be over 0 and up to 24 hours", b.Gap)
		}
		s.Breaker = b
		return nil
	})
}

// A BreakerOption is one setting of a [Breaker].
type BreakerOption struct{ apply func(*health.Breaker) }

// OpenAt opens a breaker when so many of the last calls have failed. It can look back
// on 64 at most. The default is OpenAt(11, 20).
func OpenAt(failures, ofLast int) BreakerOption {
	return BreakerOption{func(b *health.Breaker) { b.Failures, b.Recent = failures, ofLast }}
}

// ProbeEvery sets how often an open breaker lets a probe through. The default is a second.
func ProbeEvery(d time.Duration) BreakerOption {
	return BreakerOption{func(b *health.Breaker) { b.Gap = d }}
}
