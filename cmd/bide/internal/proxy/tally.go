package proxy

import (
	"maps"
	"sync"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// Counts are what a proxy has done for one host, or for all.
type Counts struct {
	// Responses counts by source.
	Responses map[share.Source]int64
	// GaveUp counts the requests whose client got a failure that retrying did not cure,
	// and Unanswered those of them that had no response.
	GaveUp, Unanswered int64
	// Passed counts the connections and requests that went through untouched.
	Passed int64
	// Sent counts the attempts, Throttled those that were refused for going too fast,
	// and Held the fetches that waited.
	Sent, Throttled, Held int64
	LongestHold           time.Duration
}

// HostTotals are the counts of one upstream or host.
type HostTotals struct {
	Counts
	Name     string        // or its host, if it has none
	Statuses map[int]int64 // of every attempt
	Bytes    int64         // in bodies
	// TimeHeld is how long at least one fetch was waiting.
	TimeHeld time.Duration
}

// A tally keeps one host's totals.
type tally struct {
	mu       sync.Mutex
	totals   HostTotals
	lastHold time.Time // when it ended
}

// tallyOf returns the tally with that name, which it makes if need be. p.mu must be held.
func (p *Proxy) tallyOf(name string) *tally {
	if p.tallies[name] == nil {
		p.tallies[name] = &tally{totals: HostTotals{Name: name, Statuses: map[int]int64{}, Counts: Counts{Responses: map[share.Source]int64{}}}}
	}
	return p.tallies[name]
}

func (t *tally) update(change func(*HostTotals)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.totals)
}

func (t *tally) read() HostTotals {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.totals
	h.Responses, h.Statuses = maps.Clone(h.Responses), maps.Clone(h.Statuses)
	return h
}

func (t *tally) observe(e bide.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := &t.totals
	switch e.Kind {
	case bide.EventAttempt:
		h.Sent++
	case bide.EventEnd:
		h.Throttled += int64(e.Throttles)
		if e.Waited == 0 {
			return
		}
		h.Held++
		h.LongestHold = max(h.LongestHold, e.Waited)
		// Holds overlap, so only the part of this one since the last is new.
		h.TimeHeld = max(h.TimeHeld+min(e.Waited, time.Since(t.lastHold)), e.Waited)
		t.lastHold = time.Now()
	}
}
