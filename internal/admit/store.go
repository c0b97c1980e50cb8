package admit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// reconnectGap is how often a lost store is tried, in the background.
const reconnectGap = time.Second

// A Store keeps a value for each key, for gates in many processes. It knows
// nothing of pacing: a gate reads a value, changes it, and swaps it in.
type Store interface {
	// Swap sets key to value, for the time ttl, if key is at the given version and
	// value is not nil. That is atomic. It returns when ctx ends, at the latest.
	Swap(ctx context.Context, key Digest, version string, value []byte, ttl time.Duration) (Stored, error)
}

// Stored is the result of [Store.Swap].
type Stored struct {
	// Matched reports that the key was at the version given.
	Matched bool
	// Version is the key's version afterwards; empty if it has no value.
	Version string
	// Value is what the key holds, if the version did not match.
	Value []byte
	// Now is the store's clock.
	Now time.Time
}

func (k *Key) digest() Digest {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x", k.Name, k.Scheme, k.Host, k.Secret))
	return Digest(sum[:])
}

// News is a change in a gate's link to its store: it was lost because of Err, or
// is back if Err is nil.
type News struct{ Err error }

// A link is the health of a gate's store.
type link struct {
	process uint64 // tells this gate from the others in the store

	lost    bool
	lostKey Digest // tried again, so that one dead node of a cluster does not flap
	triedAt pace.Time
	trying  bool

	news    []News
	hasNews atomic.Bool
}

// News returns the oldest change that nobody has been told of.
func (g *Gate) News() (News, bool) {
	if !g.link.hasNews.Load() {
		return News{}, false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	l := &g.link
	if len(l.news) == 0 {
		return News{}, false
	}
	news := l.news[0]
	l.news = l.news[1:]
	l.hasNews.Store(len(l.news) > 0)
	return news, true
}

// tell keeps the latest loss and return only, in case nobody listens.
func (l *link) tell(err error) {
	if len(l.news) > 2 {
		l.news = l.news[2:]
	}
	l.news = append(l.news, News{err})
	l.hasNews.Store(true)
}

func (l *link) id() uint64 {
	for l.process == 0 {
		l.process = rand.Uint64()
	}
	return l.process
}

func (l *link) lose(now pace.Time, key Digest, err error) {
	if !l.lost {
		l.lost, l.lostKey, l.triedAt = true, key, now
		l.tell(err)
	}
}

// linked reports whether the gate has a store that works. If that is lost, it
// sees to it that the store is tried again.
func (g *Gate) linked(now pace.Time) bool {
	l := &g.link
	if l.lost && !l.trying && now-l.triedAt >= reconnectGap {
		l.trying = true
		go g.reconnect(l.lostKey)
	}
	return g.settings.Store != nil && !l.lost
}

// reconnect proves the store with a write, which a read-only or full one refuses.
// It puts back what it finds, or else an empty state.
func (g *Gate) reconnect(key Digest) {
	found, err := g.swap(key, "", []byte("{}"), reconnectGap)
	if err == nil && !found.Matched && len(found.Value) > 0 {
		ttl := reconnectGap
		if state, bad := pace.Decode(found.Value, storeTime(found)); bad == nil {
			ttl = lifetime(&state, storeTime(found))
		}
		_, err = g.swap(key, found.Version, found.Value, ttl)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.link.trying, g.link.triedAt = false, g.now()
	if err == nil {
		g.link.lost = false
		g.link.tell(nil)
	}
}

func (g *Gate) swap(key Digest, version string, value []byte, ttl time.Duration) (Stored, error) {
	ctx, cancel := context.WithTimeout(context.Background(), g.settings.StoreTimeout)
	defer cancel()
	return g.settings.Store.Swap(ctx, key, version, value, ttl)
}

// Await waits until the store has been told of an answer, so that a process that
// then exits has shared it. It waits no longer than within, or than the store may take.
func (g *Gate) Await(ctx context.Context, stored <-chan struct{}, within time.Duration) {
	timer := time.NewTimer(min(within, g.settings.StoreTimeout))
	defer timer.Stop()
	select {
	case <-stored:
	case <-timer.C:
	case <-ctx.Done():
	}
}

func storeTime(s Stored) pace.Time { return pace.Time(s.Now.UnixNano()) }

// lifetime is how long a state is worth storing.
func lifetime(s *pace.State, now pace.Time) time.Duration {
	return max(s.Expiry()-now, 0) + lookupGap
}
