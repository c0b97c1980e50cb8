package admit

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// Idle keys are swept by some call once a minute, and when their number has doubled and
	// is at least fewKeys. So no goroutine is needed.
	fewKeys = 1024
	// manyKeys is the most idle keys that are kept, even though they hold a limit.
	manyKeys = 1 << 15
)

// keys are a gate's entries.
type keys struct {
	// latest spares the usual client, which has one key, the map and its lock.
	latest atomic.Pointer[entry]

	mu      sync.Mutex
	all     map[Key]*entry
	sweepAt int
	sweptAt time.Time
}

// lock returns the entry of key, locked, and the time by its clock.
func (g *Gate) lock(key *Key) (*entry, limit.Time) {
	e := g.keys.latest.Load()
	for {
		if e == nil || e.key != *key {
			e = g.lookUp(key)
		}
		e.Lock()
		now := e.Now()
		if !e.dropped && now < e.lookUpAt {
			e.usedAt = now
			e.tidy(now)
			return e, now
		}
		e.lookUpAt = now.Add(limit.IdleTime) // so that the sweep gets its chance
		e.Unlock()
		e = nil
	}
}

func (g *Gate) lookUp(key *Key) *entry {
	k := &g.keys
	k.mu.Lock()
	defer k.mu.Unlock()
	crowded := len(k.all) >= k.sweepAt
	if crowded || time.Since(k.sweptAt) >= limit.IdleTime {
		k.sweep(crowded)
	}
	e := k.all[*key]
	if e == nil {
		// The host is part of a URL, whose secrets must not be kept alive with it.
		own := Key{strings.Clone(key.Name), strings.Clone(key.Scheme), strings.Clone(key.Host), key.Secret, strings.Clone(key.Label)}
		e = newEntry(g, own)
		k.all[own] = e
	}
	k.latest.Store(e)
	return e
}

// sweep drops idle entries. When crowded, it keeps only those that limit someone.
// It makes a new map, since a map does not shrink.
func (k *keys) sweep(crowded bool) {
	kept := make(map[Key]*entry)
	for key, e := range k.all {
		if !e.drop(crowded, len(kept) >= manyKeys) {
			kept[key] = e
		}
	}
	k.all, k.sweepAt, k.sweptAt = kept, max(2*len(kept), fewKeys), time.Now()
}

// drop ends e's life, unless it is in use or worth keeping.
func (e *entry) drop(crowded, full bool) bool {
	e.Lock()
	defer e.Unlock()
	now := e.Now()
	e.tidy(now)
	inUse := e.permits > 0 || e.replica.Active(now)
	limiting := e.declared.Expiry() > now || e.budget.Low(now) || e.server.Breaker.Troubled(now) || e.lanes.limiting(now)
	recent := now.Sub(e.usedAt) < limit.IdleTime || !e.lanes.empty()
	e.dropped = !inUse && (full || !limiting && (crowded || !recent))
	return e.dropped
}
