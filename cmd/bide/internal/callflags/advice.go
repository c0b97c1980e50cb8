package callflags

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

// Advise has the release function of [Flags.Open] write one line to w if the command was
// throttled: what limit it found, and what would have avoided the refusals.
func (f *Flags) Advise(w io.Writer) { f.adviceTo = w }

// A rate is told only if it was seen over so long, and so many admissions.
const (
	leastSpan     = 900 * time.Millisecond // the shortest usual window, less some jitter
	leastAdmitted = 10
)

// refusals follows a command's throttles. It is safe for concurrent use.
type refusals struct {
	mu       sync.Mutex
	byTarget map[string]*throttling
}

// A throttling runs from a target's first refusal to the last success that had to wait. The server
// had no room at either end, so what it admitted in between is its rate. The gate's pace would
// not do, since that keeps rising to probe for more.
type throttling struct {
	from, to time.Time
	refused  int
	admitted int // from then on
	within   int // of those, up to the end
}

func (r *refusals) observe(_ context.Context, e bide.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.byTarget[e.Target]
	if t == nil && e.Throttles > 0 && len(r.byTarget) < maxKnownServers {
		t = &throttling{from: time.Now()}
		r.byTarget[e.Target] = t
	}
	if t == nil || e.Kind != bide.EventEnd {
		return
	}
	t.refused += e.Throttles
	if e.Reason != "" || e.Attempt == 1 && time.Since(t.from) < leastSpan/2 {
		return // an early success is of the burst before the first refusal
	}
	t.admitted++
	if e.Waited > 0 {
		t.to, t.within = time.Now(), t.admitted
	}
}

// advice is about the target that refused most; empty if none did.
func (r *refusals) advice(g *gate.Gate) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.byTarget) == 0 {
		return ""
	}
	byRefusals := func(a, b string) int { return r.byTarget[a].refused - r.byTarget[b].refused }
	target := slices.MaxFunc(slices.Sorted(maps.Keys(r.byTarget)), byRefusals)
	t := r.byTarget[target]
	refused := english.Plural(t.refused, "request", "")

	span := t.to.Sub(t.from)
	if span >= leastSpan && t.within >= leastAdmitted {
		n, unit, flag := roundRate(float64(t.within) / span.Seconds())
		return fmt.Sprintf("%s admitted about %d %s; `--rate %d/%s` would have saved %s", target, n, unit, n, flag, refused)
	}
	for _, s := range g.Snapshot() {
		for _, q := range s.Quotas() {
			if s.Target == target && q.Limit > 0 {
				return fmt.Sprintf("%s refused %s under a quota of %d, with %d left and a reset in %v; a --rate within the quota would avoid that",
					target, refused, q.Limit, q.Room, max(time.Until(q.Reset), 0).Round(time.Second))
			}
		}
	}
	return fmt.Sprintf("%s refused %s, and showed no steady rate; if you know its limit, a --rate within it would avoid that", target, refused)
}

// roundRate gives a rate a second in the shortest unit in which rounding changes it little.
func roundRate(perSecond float64) (n int, unit, flag string) {
	const fewest = 5
	perMinute, perHour := perSecond*time.Minute.Seconds(), perSecond*time.Hour.Seconds()
	switch {
	case perSecond >= fewest:
		return int(math.Round(perSecond)), "a second", "s"
	case perMinute >= fewest:
		return int(math.Round(perMinute)), "a minute", "min"
	}
	return max(int(math.Round(perHour)), 1), "an hour", "h"
}
