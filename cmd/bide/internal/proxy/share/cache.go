package share

import (
	"context"
	"hash/maphash"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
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

// A store keeps entries. The changes to one resource's entries do not overlap.
type store interface {
	// get returns the entry that suits a, fresh or not, or else nil.
	get(a *ask) *entry
	// begin returns the file to write the body of r to, or nil to hold it in memory.
	begin(a *ask, r *reply) *draft
	// put stores r as the answer to a, with the body that begin chose.
	put(a *ask, r *reply, body [][]byte, file *draft)
	drop(a *ask)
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

// Group returns the Group that shares u's replies through c.
func (c *Cache) Group(u Upstream) *Group { return &Group{upstream: u, cache: c} }

// Size returns the bytes that the entries take.
func (c *Cache) Size() int64 { return c.store.size() }

// Close ends the fetches that have no client, and the cache's upkeep.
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

// land gives f's outcome to its clients, and drops the entry if it is now obsolete.
// If f has an answer to share, the clients of earlier flights that hang come over to f.
func (c *Cache) land(f *flight, answered, obsolete bool) {
	r := f.ask.resource
	s := c.shardOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	close(f.landed)
	if obsolete {
		c.store.drop(f.ask)
	}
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

// An entry is a whole 200 reply. It does not change.
type entry struct {
	*reply
	length int64
	open   func() (io.ReadCloser, error)
}

// response returns nil if the body is damaged or gone.
func (e *entry) response(req *http.Request) *http.Response {
	body, err := e.open()
	if err != nil {
		return nil
	}
	h := e.header.unpack()
	h["Age"] = []string{strconv.FormatInt(int64(e.age()/time.Second), 10)}
	h["Content-Length"] = []string{strconv.FormatInt(e.length, 10)}
	return &http.Response{StatusCode: http.StatusOK, Header: h, Body: body, ContentLength: e.length, Request: req}
}
