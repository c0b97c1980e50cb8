package limit

import "time"

// A Health tells whether a server is down, and when to see if it is back. The zero Health
// is that of a server that is well.
type Health struct {
	// Failures counts those in a row, and FailedAt is when the latest of them left.
	Failures int
	FailedAt Time

	since    Time          // when the first of those failures left
	took     time.Duration // what the latest took
	probedAt Time
}

// Failed records the failure of an attempt that left at the given time.
func (h *Health) Failed(now, sent Time) {
	if h.Failures == 0 {
		h.since, h.probedAt = sent, now
	}
	h.Failures++
	h.FailedAt, h.took = max(h.FailedAt, sent), now.Sub(sent)
}

// Answered records a reply from a working server.
func (h *Health) Answered() { h.Failures = 0 }

// Postdates reports whether a send left after the failures began, so that its answer is news.
func (h *Health) Postdates(sent Time) bool { return sent >= h.since }

// Outlasted reports whether the latest probe has been at work for longer than a failure takes.
func (h *Health) Outlasted(now Time) bool {
	return h.probedAt > h.FailedAt.Add(h.took) && now.Sub(h.probedAt) > overdueFactor*h.took+firstSettle
}

// Probed records that an attempt leaves to see if the server is back.
func (h *Health) Probed(now Time) { h.probedAt = now }

// NextProbe is when the next may leave: the given time after the last at least, and later the
// longer that the server has been down.
func (h *Health) NextProbe(least time.Duration) Time {
	grown := min(scale(h.probedAt.Sub(h.since), outageGrowth), mostProbeGap)
	return h.probedAt.Add(max(grown, least))
}
