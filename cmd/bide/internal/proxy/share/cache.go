package share

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide/internal/spool"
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

const (
	defaultSize      = 128 << 20
	defaultEntrySize = 8 << 20

	// DefaultDirSize takes the place of the default Size and EntrySize if there is a Dir.
	DefaultDirSize = 10 << 30

	// MaxEntrySize bounds a body in memory, which is held in one piece.
	MaxEntrySize = 1 << 30
)

// DefaultLimits returns the command's defaults.
func DefaultLimits() Limits {
	return Limits{TTL: 30 * time.Second, Size: defaultSize, EntrySize: defaultEntrySize, MaxStale: 7 * 24 * time.Hour}
}

// A Cache holds the entries and the fetches of all upstreams. It is safe for concurrent use.
type Cache struct {
	limits Limits
	store  store
	disk   *diskStore // the store, unless that is in memory
	memory budget
	shards [256]shard

	refreshes errgroup.Group
	open      context.Context
	close     context.CancelFunc
}

// A shard's lock covers its resources' fetches and their entries in the store, so
// that a reply is always in one or the other, and a write clears both at once.
type shard struct {
	sync.Mutex
	fetches []*fetch // those that may take newcomers, oldest first
}

// A store keeps entries. The changes to one resource's entries do not overlap, as
// their callers hold its shard's lock.
type store interface {
	// get returns the entry that suits q, fresh or not, or else nil.
	get(q *request) *entry
	// put stores r as the answer to q, with a body that [fetch.admit] has chosen.
	put(q *request, r *reply, body spool.File)
	// renew stores e, whose body is that of q's entry.
	renew(q *request, e *entry)
	// drop removes q's entry, withdraw those of all who have its credentials, and forget all.
	drop(q *request)
	withdraw(q *request)
	forget(r resource)
	size() int64
}

// NewCache returns a Cache, which the caller must close. Faults of the disk that
// only cost an entry go to report.
func NewCache(limits Limits, report func(error)) (*Cache, error) {
	c := &Cache{limits: limits}
	if limits.Dir == "" || limits.Size == 0 {
		c.store, c.memory.perBody = newMemoryStore(limits.Size), limits.EntrySize
	} else {
		disk, err := newDiskStore(limits, report)
		if err != nil {
			return nil, err
		}
		c.store, c.disk, c.memory.perBody = disk, disk, defaultEntrySize
		c.limits.EntrySize = min(limits.EntrySize, limits.Size)
	}
	c.memory.limit = max(cmp.Or(min(limits.Size, defaultSize), defaultSize), 2*c.memory.perBody)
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
	if c.disk != nil {
		c.disk.dir.Close()
	}
}

var seed = maphash.MakeSeed()

// lock returns r's shard, which the caller must unlock.
func (c *Cache) lock(r resource) *shard {
	s := &c.shards[maphash.Comparable(seed, r)%uint64(len(c.shards))]
	s.Lock()
	return s
}

// remove closes fetches to newcomers, and keeps their replies out of the store. They go on
// for the clients that they have.
func (s *shard) remove(match func(*fetch) bool) { s.fetches = slices.DeleteFunc(s.fetches, match) }

// retire closes f to newcomers. It calls keep, unless a write or a fresher fetch has overtaken f.
func (c *Cache) retire(f *fetch, keep func()) {
	s := c.lock(f.request.resource)
	defer s.Unlock()
	if slices.Contains(s.fetches, f) {
		s.remove(func(other *fetch) bool { return other == f })
		keep()
	}
}

// drop removes q's entry.
func (c *Cache) drop(q *request) {
	s := c.lock(q.resource)
	defer s.Unlock()
	c.store.drop(q)
}

// withdraw drops the replies for q's resource and credentials, in every variant. Others'
// stay, or a stranger's 401 would empty the cache.
func (c *Cache) withdraw(q *request) {
	s := c.lock(q.resource)
	defer s.Unlock()
	s.remove(func(f *fetch) bool {
		return f.request != q && f.request.resource == q.resource && f.request.holder == q.holder
	})
	c.store.withdraw(q)
}

// forget drops every reply for r.
func (c *Cache) forget(r resource) {
	s := c.lock(r)
	defer s.Unlock()
	s.remove(func(f *fetch) bool { return f.request.resource == r })
	c.store.forget(r)
}
