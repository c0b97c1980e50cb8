package share

import (
	"math"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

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
// drops them all.
type memoryStore struct {
	entries *otter.Cache[resource, []*entry]
	// perResource keeps one resource's variants from costing the cache all of them.
	perResource int64
}

func newMemoryStore(size int64) *memoryStore {
	return &memoryStore{
		perResource: min(size/2, MaxEntrySize),
		entries: otter.Must(&otter.Options[resource, []*entry]{
			MaximumWeight:    uint64(max(size, 1)), // otter takes 0 for no limit
			Weigher:          weigh,
			ExpiryCalculator: otter.ExpiryWritingFunc(longestUse),
		}),
	}
}

func weigh(r resource, entries []*entry) uint32 {
	weight := int64(len(r.path) + len(r.query))
	for _, e := range entries {
		weight += int64(entryOverhead + len(e.header) + cap(e.held.Bytes()))
	}
	return uint32(min(weight, math.MaxUint32))
}

func longestUse(item otter.Entry[resource, []*entry]) time.Duration {
	longest := time.Nanosecond // otter takes 0 for "no change"
	for _, e := range item.Value {
		longest = max(longest, e.usefulFor())
	}
	return longest
}

func (m *memoryStore) get(q *request) *entry {
	entries, _ := m.entries.GetIfPresent(q.resource)
	if i := slices.IndexFunc(entries, q.suits); i >= 0 {
		return entries[i]
	}
	return nil
}

func (q *request) suits(e *entry) bool { return e.suits(q) }

func (m *memoryStore) put(q *request, r *reply, body spool.File) {
	m.renew(q, &entry{reply: r, held: body.(*heldBody)})
}

func (m *memoryStore) renew(q *request, e *entry) {
	entries := append([]*entry{e}, m.without(q.resource, q.suits)...)
	for len(entries) > maxVariants || len(entries) > 1 && int64(weigh(q.resource, entries)) > m.perResource {
		entries = slices.Delete(entries, len(entries)-1, len(entries))
	}
	m.entries.Set(q.resource, entries)
}

func (m *memoryStore) drop(q *request) { m.remove(q.resource, q.suits) }

func (m *memoryStore) withdraw(q *request) {
	m.remove(q.resource, func(e *entry) bool { return e.holder == q.holder })
}

func (m *memoryStore) remove(r resource, match func(*entry) bool) {
	if others := m.without(r, match); len(others) > 0 {
		m.entries.Set(r, others)
	} else {
		m.forget(r)
	}
}

// without returns r's entries that are still of use, and do not match.
func (m *memoryStore) without(r resource, match func(*entry) bool) []*entry {
	entries, _ := m.entries.GetIfPresent(r)
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return match(e) || e.usefulFor() <= 0 })
}

func (m *memoryStore) forget(r resource) { m.entries.Invalidate(r) }
func (m *memoryStore) size() int64       { return int64(m.entries.WeightedSize()) }
func (m *memoryStore) close()            { m.entries.StopAllGoroutines() }
