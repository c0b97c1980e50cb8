package share

import (
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bide-go/bide/internal/spool"
)

const (
	// maxVariants bounds the search among one resource's replies, which differ by
	// credential, encoding and the like. The oldest gives way.
	maxVariants = 64

	// entryOverhead is roughly what an entry takes besides its text.
	entryOverhead = 512
)

// A memoryStore keeps a resource's entries together, newest first, so that a write
// drops them all. The least recently used resources give way.
type memoryStore struct {
	limit int64

	mu      sync.Mutex
	entries *simplelru.LRU[resource, []*entry]
	weight  int64
}

func newMemoryStore(limit int64) *memoryStore {
	m := &memoryStore{limit: limit}
	m.entries, _ = simplelru.NewLRU(math.MaxInt, func(r resource, gone []*entry) { m.weight -= weigh(r, gone...) }) // its size is valid
	return m
}

func weigh(r resource, entries ...*entry) (weight int64) {
	for _, e := range entries {
		weight += int64(entryOverhead+len(r.path)+len(r.query)+len(e.header)) + e.length()
	}
	return weight
}

func (m *memoryStore) get(q *request) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries, _ := m.entries.Get(q.resource)
	if i := slices.IndexFunc(entries, q.suits); i >= 0 {
		return entries[i]
	}
	return nil
}

// replace takes out those of r's entries that match or are of no more use, and adds any given.
func (m *memoryStore) replace(r resource, match func(*entry) bool, entries ...*entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	others, _ := m.entries.Peek(r)
	weight := weigh(r, entries...)
	for _, e := range others {
		// One resource's variants must not cost the cache all the others.
		full := len(entries) == maxVariants || len(entries) > 0 && weight+weigh(r, e) > m.limit/2
		if !full && !match(e) && e.isUseful() {
			entries, weight = append(entries, e), weight+weigh(r, e)
		}
	}
	m.entries.Remove(r)
	if weight > 0 && weight <= m.limit {
		m.entries.Add(r, entries)
		m.weight += weight
	}
	for m.weight > m.limit {
		m.entries.RemoveOldest()
	}
}

func (q *request) suits(e *entry) bool { return e.suits(q) }

func (m *memoryStore) put(q *request, r *reply, body spool.File) {
	held := body.(*heldBody)
	held.Trim()
	m.renew(q, &entry{reply: r, held: held})
}

func (m *memoryStore) renew(q *request, e *entry) { m.replace(q.resource, q.suits, e) }

func (m *memoryStore) drop(q *request) { m.replace(q.resource, q.suits) }

func (m *memoryStore) withdraw(q *request) {
	m.replace(q.resource, func(e *entry) bool { return e.holder == q.holder })
}

func (m *memoryStore) forget(r resource) { m.replace(r, func(*entry) bool { return true }) }

func (m *memoryStore) size() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.weight
}
