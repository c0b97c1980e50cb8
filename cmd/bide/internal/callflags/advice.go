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

// refusals counts a command's throttles. It is safe for concurrent use.
type refusals struct {
	mu       sync.Mutex
	byTarget map[string]int
}

func (r *refusals) observe(_ context.Context, e bide.Event) {
	if e.Kind != bide.EventEnd || e.Throttles == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTarget == nil {
		r.byTarget = map[string]int{}
	}
	if len(r.byTarget) < maxKnownServers {
		r.byTarget[e.Target] += e.Throttles
	}
}

// advice is about the target that refused most; empty if none did.
func (r *refusals) advice(g *gate.Gate, declared rate) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.byTarget) == 0 {
		return ""
	}
	target := slices.MaxFunc(slices.Sorted(maps.Keys(r.byTarget)), func(a, b string) int { return r.byTarget[a] - r.byTarget[b] })
	refused := english.Plural(r.byTarget[target], "request", "")
	states := slices.DeleteFunc(g.Snapshot(), func(s gate.State) bool { return s.Target != target })

	for _, s := range states {
		if s.Pace > 0 && s.Pace < declared.learnedBelow() {
			n, unit, flag := roundRate(s.Pace)
			return fmt.Sprintf("%s admits about %d %s; `--rate %d/%s` would have saved %s", target, n, unit, n, flag, refused)
		}
	}
	for _, s := range states {
		for _, q := range s.Quotas() {
			if q.Limit > 0 {
				return fmt.Sprintf("%s refused %s under a quota of %d, with %d left and a reset in %v; a --rate within the quota would avoid that",
					target, refused, q.Limit, q.Room, max(time.Until(q.Reset), 0).Round(time.Second))
			}
		}
	}
	return fmt.Sprintf("%s refused %s, and showed no steady rate; if you know its limit, a --rate within it would avoid that", target, refused)
}

// learnedBelow is the pace under which a snapshot shows what was learned, and not r itself,
// which the gate keeps a little under.
func (r rate) learnedBelow() float64 {
	const margin = 0.9
	if r.n == 0 {
		return math.Inf(1)
	}
	return margin * float64(r.n) / r.per.Seconds()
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
