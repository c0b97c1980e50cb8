package callflags

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/store"
)

// Advise has the release function of [Flags.Open] write one line to w if the command was
// throttled: what limit it found, and what would have avoided the refusals.
func (f *Flags) Advise(w io.Writer) { f.adviceTo = w }

const (
	// A rate is told only if it was seen over so long, and so many admissions.
	leastSpan     = 900 * time.Millisecond // the shortest usual window, less some jitter
	leastAdmitted = 10

	// mostTargets bounds the memory, and the store's operations, of a command that goes to ever new hosts.
	mostTargets = 256
	// presenceKeep is how long the store remembers a command that was killed.
	presenceKeep = time.Hour
)

// An adviser follows the targets that have held a command back. It is safe for concurrent use.
type adviser struct {
	store store.Store // nil for none
	id    string      // of this process
	// storeLost spares the command's end a wait for a store that does not answer.
	storeLost atomic.Bool

	mu      sync.Mutex
	targets map[string]*throttling // nil once it has finished
	syncs   sync.WaitGroup
}

// A throttling measures a target's rate between two reopenings, which are successes that had to
// wait and that end a pause. A fixed window has then just begun at both ends. The gate's pace
// would not do, since that keeps rising to probe for more.
type throttling struct {
	refused          int
	from, to, latest time.Time // the first and last reopenings, and the latest success
	admitted         int       // since from
	within           int       // of those, before to
	shared           bool      // another process was held back meanwhile, so these are not all
}

func newAdviser(s store.Store) *adviser {
	return &adviser{store: s, id: rand.Text(), targets: map[string]*throttling{}}
}

func (a *adviser) observe(_ context.Context, e bide.Event) {
	if e.Kind == bide.EventStoreLost || e.Kind == bide.EventStoreRestored {
		a.storeLost.Store(e.Kind == bide.EventStoreLost)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.targets[e.Target]
	if t == nil {
		heldBack := e.Throttles > 0 || e.Cause == bide.CauseGate
		if !heldBack || a.targets == nil || len(a.targets) == mostTargets {
			return
		}
		t = new(throttling)
		a.targets[e.Target] = t
		a.meet(e.Target, t, store.Fact{Name: a.id, Keep: presenceKeep}, store.Fact{Name: "latest", Keep: presenceKeep})
	}
	if e.Kind == bide.EventEnd {
		t.count(e, time.Now())
	}
}

func (t *throttling) count(end bide.Event, now time.Time) {
	t.refused += end.Throttles
	switch {
	case end.Reason != "" || t.from.IsZero() && end.Throttles == 0:
		return
	case t.from.IsZero():
		t.from = now
	case end.Waited > 0 && now.Sub(t.latest) >= now.Sub(t.from)/time.Duration(t.admitted):
		t.to, t.within = now, t.admitted
	}
	t.admitted++
	t.latest = now
}

// meet signs facts about a target with this process's ID, and looks for another's. A process
// keeps one under its own name while it runs, and leaves one as the latest to come. So of two
// that overlap, the earlier sees the later when it ends, and the later the earlier when it comes.
func (a *adviser) meet(target string, t *throttling, facts ...store.Fact) {
	if a.store == nil || a.storeLost.Load() {
		return
	}
	signature, digest := strconv.Quote(a.id), sha256.Sum256([]byte("held back by "+target))
	for i := range facts {
		facts[i].Data = []byte(signature)
	}
	isAnothers := func(f store.Fact) bool {
		replaced := slices.ContainsFunc(facts, func(own store.Fact) bool { return own.Name == f.Name })
		return string(f.Data) != signature && !replaced
	}
	a.syncs.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), folderTimeout)
		defer cancel()
		reply, err := a.store.Sync(ctx, &store.Request{Key: store.Key(digest[:]), Puts: facts})
		if err == nil && slices.ContainsFunc(reply.Facts, isAnothers) {
			a.mu.Lock()
			defer a.mu.Unlock()
			t.shared = true
		}
	})
}

// finish leaves the store, and writes a line about the target that refused most, if any did.
func (a *adviser) finish(w io.Writer, g *gate.Gate) {
	a.mu.Lock()
	targets := a.targets
	a.targets = nil
	a.mu.Unlock()
	a.syncs.Wait()
	var target string
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		a.meet(name, targets[name], store.Fact{Name: a.id})
		if target == "" || targets[name].refused > targets[target].refused {
			target = name
		}
	}
	a.syncs.Wait()
	if t := targets[target]; t != nil && t.refused > 0 {
		fmt.Fprintf(w, "bide: %s\n", termtext.Line(t.advice(target, g)))
	}
}

func (t *throttling) advice(target string, g *gate.Gate) string {
	refused := english.Plural(t.refused, "request", "")
	span := t.to.Sub(t.from)
	if span >= leastSpan && t.within >= leastAdmitted && !t.shared {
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
	found := "and showed no steady rate"
	if t.shared {
		found = "while other commands used it too"
	}
	return fmt.Sprintf("%s refused %s, %s; if you know its limit, a --rate within it would avoid that", target, refused, found)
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
