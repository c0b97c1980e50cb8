package admit

import (
	"strings"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

const (
	// Keys are swept when their number has doubled, if there are at least fewKeys,
	// and at the first call after sweepTime. So the cost is constant for each call,
	// and no goroutine is needed.
	fewKeys   = 1024
	sweepTime = time.Minute

	// manyKeys is the most idle keys that are kept, even though they hold a limit.
	manyKeys = 1 << 15
)

// keys are a gate's entries.
type keys struct {
	all     map[Key]*entry
	recent  *entry // saves hashing, for the usual client that has one key
	sweepAt int
	sweptAt pace.Time
}

func (g *Gate) entry(now pace.Time, key *Key) *entry {
	k := &g.keys
	if now-k.sweptAt >= sweepTime {
		k.sweep(now, false)
	}
	if k.recent != nil && k.recent.key == *key {
		return k.recent
	}
	if k.recent = k.all[*key]; k.recent != nil {
		return k.recent
	}
	if len(k.all) >= k.sweepAt {
		k.sweep(now, true)
	}
	// The host is part of a URL, whose secrets must not be kept alive with it.
	own := Key{strings.Clone(key.Name), strings.Clone(key.Scheme), strings.Clone(key.Host), key.Secret}
	k.recent = &entry{gate: g, key: own}
	k.all[own] = k.recent
	return k.recent
}

// sweep drops idle entries. When crowded, it keeps only those that limit someone.
// It makes a new map, since a map does not shrink.
func (k *keys) sweep(now pace.Time, crowded bool) {
	kept, idle := make(map[Key]*entry), 0
	for key, e := range k.all {
		if e.seats == 0 && !e.share.running {
			if idle >= manyKeys || !e.worthKeeping(now, crowded) {
				continue
			}
			idle++
		}
		kept[key] = e
	}
	*k = keys{all: kept, sweepAt: max(2*len(kept), fewKeys), sweptAt: now}
}

func (e *entry) worthKeeping(now pace.Time, crowded bool) bool {
	switch {
	case e.budget.Low(now) || e.state.Limiting(e.clock(now)) || now < e.share.readAt+lookupGap:
		return true
	case crowded:
		return false
	}
	return now < e.usedAt+sweepTime || e.clock(now) < e.state.Expiry()
}
