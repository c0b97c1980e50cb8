package share

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

// Limits say what is kept, and where.
type Limits struct {
	TTL       time.Duration // for a reply that states no lifetime
	Size      int64         // of the whole cache, in bytes; 0 keeps nothing
	EntrySize int64         // of one body; in memory, up to MaxEntrySize
	// Dir is the folder for the entries. If it is empty, they are kept in memory.
	Dir string
	// MaxStale is the longest since the upstream confirmed a reply that it may stand in
	// during an outage.
	MaxStale time.Duration
}

// DefaultDirSize takes the place of the default Size and EntrySize if there is a Dir.
const DefaultDirSize = 10 << 30

// DefaultLimits returns the command's defaults.
func DefaultLimits() Limits {
	return Limits{TTL: 30 * time.Second, Size: 128 << 20, EntrySize: 8 << 20, MaxStale: 7 * 24 * time.Hour}
}

// MaxEntrySize keeps an entry's weight within what the cache in memory can count.
const MaxEntrySize = 1 << 30

// A Cache holds the entries and the flights of all upstreams. It is safe for
// concurrent use.
type Cache struct {
	limits Limits
	store  store
	memory allowance // for the bodies of all flights
	seed   maphash.Seed
	shards [64]shard

	refreshes errgroup.Group
	open      context.Context
	close     context.CancelFunc
}

// A shard's lock covers its resources' flights and their entries in the store, so
// that a reply is always in one or the other, and a write clears both at once.
type shard struct {
	mu      sync.Mutex
	flights map[resource][]*flight // oldest first
}

// A store keeps entries. The changes to one resource's entries do not overlap, as
// their callers hold its shard's lock.
type store interface {
	// get returns the entry that suits a, fresh or not, or else nil.
	get(a *ask) *entry
	// lease waits for any other process that is fetching a's reply, as [cache.Dir.Lease] does.
	lease(ctx context.Context, a *ask, gettingOn func() bool) (release func())
	// begin returns the file to write the body of r to, or nil to hold it in memory.
	begin(a *ask, r *reply) *cache.Writer
	// crowded reports that no more large bodies should be held in memory for now.
	crowded() bool
	// put stores r as the answer to a, with the body that begin chose.
	put(a *ask, r *reply, body parts, file *cache.Writer)
	// renew gives e, which is a's, the head r.
	renew(a *ask, e *entry, r *reply)
	// drop removes a's entry, withdraw those of all who have its credentials, and forget all.
	drop(a *ask)
	withdraw(a *ask)
	forget(r resource)
	size() int64
	close()
}

// NewCache returns a Cache, which the caller must close. Faults of the disk that
// only cost an entry go to report.
func NewCache(limits Limits, report func(error)) (*Cache, error) {
	c := &Cache{limits: limits, seed: maphash.MakeSeed()}
	if limits.Dir == "" || limits.Size == 0 {
		c.limits.Dir, c.store = "", newMemoryStore(limits.Size)
	} else {
		c.limits.EntrySize = min(limits.EntrySize, limits.Size)
		var err error
		if c.store, err = newDiskStore(c, report); err != nil {
			return nil, err
		}
	}
	c.memory.limit = max(flightMemory, 2*c.bodyInMemory())
	for i := range c.shards {
		c.shards[i].flights = map[resource][]*flight{}
	}
	c.refreshes.SetLimit(maxRefreshes)
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Size returns the bytes that the entries take.
func (c *Cache) Size() int64 { return c.store.size() }

// Close ends the cache's upkeep, and the fetches that have no client. It waits a
// little for those that a slow upstream may yet answer.
func (c *Cache) Close() {
	c.close()
	_ = c.refreshes.Wait() // they return no errors
	c.store.close()
}

// bodyInMemory is the most that a flight holds of its body, if not in a file.
func (c *Cache) bodyInMemory() int64 {
	if c.limits.Dir != "" {
		return min(c.limits.EntrySize, 8<<20)
	}
	return c.limits.EntrySize
}

func (c *Cache) shardOf(r resource) *shard {
	return &c.shards[maphash.Comparable(c.seed, r)%uint64(len(c.shards))]
}

// retire closes f to newcomers. It calls keep, unless f was overtaken by a write or
// a fresher fetch.
func (c *Cache) retire(f *flight, keep func()) {
	r := f.ask.resource
	s := c.shardOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.flights[r], f)
	if i < 0 {
		return
	}
	if s.flights[r] = slices.Delete(s.flights[r], i, i+1); len(s.flights[r]) == 0 {
		delete(s.flights, r)
	}
	keep()
}

// land gives f's outcome to its clients. If f has an answer to share, the clients of
// earlier flights that hang come over to f.
func (c *Cache) land(f *flight, answered bool) {
	r := f.ask.resource
	s := c.shardOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	close(f.landed)
	if i := slices.Index(s.flights[r], f); answered && i > 0 {
		earlier := slices.DeleteFunc(slices.Clone(s.flights[r][:i]), func(old *flight) bool {
			if old.ask.key != f.ask.key || !old.hung() {
				return false
			}
			close(old.overtaken)
			return true
		})
		s.flights[r] = append(earlier, s.flights[r][i:]...)
	}
}

// forget drops every reply for r. Its flights go on, for the clients they have.
func (c *Cache) forget(r resource) {
	s := c.shardOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.flights, r)
	c.store.forget(r)
}

// withdraw drops the replies for a's resource and credentials, in every variant. Others'
// stay, or a stranger's 401 would empty the cache.
func (c *Cache) withdraw(a *ask) {
	s := c.shardOf(a.resource)
	s.mu.Lock()
	defer s.mu.Unlock()
	flights := slices.DeleteFunc(s.flights[a.resource], func(f *flight) bool { return f.ask != a && f.ask.holder == a.holder })
	if s.flights[a.resource] = flights; len(flights) == 0 {
		delete(s.flights, a.resource)
	}
	c.store.withdraw(a)
}

// change calls the store with the lock of r's shard.
func (c *Cache) change(r resource, call func()) {
	s := c.shardOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	call()
}
