// Package health tells whether a server is down, and when to see if it is back. A [Server] is
// that for one key of a gate, and a [Target] for one target of a pool. A [Breaker] and a
// [Budget] spare a server that is down.
package health

import (
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// sureFailures in a row show that a server is down.
	sureFailures = 3
	// A probe waits probeGrowth of the time that the server has been down, up to mostProbeGap.
	probeGrowth  = 0.5
	mostProbeGap = 30 * time.Second
	// An attempt is overdue after overdueFactor times what is usual, and a probe after overdueSlack more.
	overdueFactor = 3
	overdueSlack  = 500 * time.Millisecond
)

// A Server is what the latest attempts showed of one. The zero Server is well, and has no breaker.
type Server struct {
	Breaker Breaker
	// Failures counts those in a row.
	Failures int

	since, failedAt limit.Time    // when the first and the latest of those left
	took            time.Duration // what the latest took
	probedAt        limit.Time
}

// Down reports whether only probes are worth sending.
func (s *Server) Down() bool { return s.Failures >= sureFailures || s.Breaker.Open() }

// Failed records the failure of an attempt that left at the given time.
func (s *Server) Failed(now, sent limit.Time) {
	if s.Failures == 0 {
		s.since, s.probedAt = sent, now
	}
	s.Failures++
	s.failedAt, s.took = max(s.failedAt, sent), now.Sub(sent)
}

// Answered records a reply from a working server. If the server is down, one whose attempt
// left before the failures began is no news.
func (s *Server) Answered(sent limit.Time) {
	if !s.Down() || sent >= s.since {
		s.Failures = 0
	}
}

// Advance takes a probe that has been at work for far longer than a failure takes for an answer,
// so that slow work keeps nobody waiting.
func (s *Server) Advance(now limit.Time) {
	atWork := s.probedAt > s.failedAt.Add(s.took)
	if atWork && now.Sub(s.probedAt) > overdueFactor*s.took+overdueSlack {
		s.Failures = 0
	}
}

// Probed records that an attempt leaves to see if the server is back.
func (s *Server) Probed(now limit.Time) { s.probedAt = now }

// NextProbe is when the next may leave: the given time after the last at least, and later the
// longer that the server has been down. An open breaker has its own gap.
func (s *Server) NextProbe(least time.Duration) limit.Time {
	if s.Breaker.Open() {
		return s.Breaker.Until()
	}
	grown := time.Duration(probeGrowth * float64(s.probedAt.Sub(s.since)))
	return s.probedAt.Add(max(min(grown, mostProbeGap), least))
}
