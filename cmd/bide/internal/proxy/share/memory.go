package share

import (
	"context"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

const (
	// maxVariants bounds the search among one resource's replies, which differ by
	// credential, encoding and the like. The oldest gives way.
	maxVariants = 64

	// entryOverhead is roughly what an entry takes besides its text.
	entryOverhead = 512
)

type weighed struct {
	*entry
	body   *heldBody
	weight int64
}

// A heldBody is shared by the entries that renew one another.
type heldBody struct {
	parts
	resource resource
	size     int64
}

// A memoryStore keeps a resource's entries together, newest first, so that a write
// drops them all.
type memoryStore struct {
	entries *otter.Cache[resource, []weighed] // nil if nothing is kept
	// perResource keeps one resource's variants from costing the cache all of them.
	perResource int64
	// maxPinned is how much clients may keep alive of bodies that the cache has let go.
	maxPinned int64

	mu      sync.Mutex
	readers map[*heldBody]int // of the large bodies
}

func newMemoryStore(size int64) *memoryStore {
	if size <= 0 {
		return &memoryStore{}
	}
	return &memoryStore{
		perResource: min(size/2, MaxEntrySize),
		maxPinned:   size / 8,
		readers:     map[*heldBody]int{},
		entries: otter.Must(&otter.Options[resource, []weighed]{
			MaximumWeight:    uint64(size),
			Weigher:          weigh,
			ExpiryCalculator: otter.ExpiryWritingFunc(longestUse),
		}),
	}
}

func weigh(r resource, entries []weighed) uint32 {
	weight := int64(len(r.path) + len(r.query))
	for _, e := range entries {
		weight += e.weight
	}
	return uint32(min(weight, math.MaxUint32))
}

func longestUse(item otter.Entry[resource, []weighed]) time.Duration {
	longest := time.Nanosecond // otter takes 0 for "no change"
	for _, e := range item.Value {
		longest = max(longest, e.usefulFor())
	}
	return longest
}

func (m *memoryStore) get(a *ask) *entry {
	for _, e := range m.variants(a.resource) {
		if e.suits(a) {
			return e.entry
		}
	}
	return nil
}

func (*memoryStore) lease(context.Context, *ask, func() bool) func() { return func() {} }

func (*memoryStore) begin(*ask, *reply) *cache.Writer { return nil }

// crowded stops the cache from taking in large bodies while paused clients hold too many
// that it has let go. It then lets go of no more, and goes on serving the rest.
func (m *memoryStore) crowded() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pinned int64
	for body := range m.readers {
		item, _ := m.entries.GetEntryQuietly(body.resource)
		if !slices.ContainsFunc(item.Value, func(e weighed) bool { return e.body == body }) {
			pinned += body.size
		}
	}
	return pinned > m.maxPinned
}

func (m *memoryStore) put(a *ask, r *reply, body parts, _ *cache.Writer) {
	held := &heldBody{parts: body, resource: a.resource}
	for _, part := range body {
		held.size += int64(len(part))
	}
	m.keep(a, r, held)
}

func (m *memoryStore) renew(a *ask, e *entry, r *reply) {
	for _, old := range m.variants(a.resource) {
		if old.entry == e {
			m.keep(a, r, old.body)
		}
	}
}

func (m *memoryStore) keep(a *ask, r *reply, body *heldBody) {
	if m.entries == nil {
		return
	}
	e := weighed{
		entry:  &entry{reply: r, length: body.size, open: func() (io.ReadCloser, error) { return m.open(body), nil }},
		body:   body,
		weight: entryOverhead + int64(len(r.header)) + body.size + chunkOverhead*int64(len(body.parts)),
	}
	kept, weight := []weighed{e}, e.weight
	for _, other := range m.without(a.resource, func(e weighed) bool { return e.suits(a) }) {
		if weight += other.weight; weight > m.perResource || len(kept) == maxVariants {
			break
		}
		kept = append(kept, other)
	}
	m.entries.Set(a.resource, kept)
}

// A heldReader calls done once it is closed.
type heldReader struct {
	net.Buffers
	done func()
}

func (r *heldReader) Close() error {
	r.done()
	return nil
}

func (m *memoryStore) open(body *heldBody) io.ReadCloser {
	r := &heldReader{Buffers: net.Buffers(slices.Clone(body.parts)), done: func() {}} // reading consumes the list
	if body.size > minWindow {
		m.countReaders(body, 1)
		r.done = sync.OnceFunc(func() { m.countReaders(body, -1) })
	}
	return r
}

func (m *memoryStore) countReaders(body *heldBody, change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readers[body] += change; m.readers[body] == 0 {
		delete(m.readers, body)
	}
}

func (m *memoryStore) drop(a *ask) {
	m.remove(a.resource, func(e weighed) bool { return e.suits(a) })
}

func (m *memoryStore) withdraw(a *ask) {
	m.remove(a.resource, func(e weighed) bool { return e.holder == a.holder })
}

func (m *memoryStore) remove(r resource, match func(weighed) bool) {
	if others := m.without(r, match); len(others) > 0 {
		m.entries.Set(r, others)
	} else {
		m.forget(r)
	}
}

func (m *memoryStore) forget(r resource) {
	if m.entries != nil {
		m.entries.Invalidate(r)
	}
}

// without returns r's entries that are still of use, and do not match.
func (m *memoryStore) without(r resource, match func(weighed) bool) []weighed {
	return slices.DeleteFunc(slices.Clone(m.variants(r)), func(e weighed) bool { return match(e) || e.usefulFor() <= 0 })
}

func (m *memoryStore) variants(r resource) []weighed {
	if m.entries == nil {
		return nil
	}
	entries, _ := m.entries.GetIfPresent(r)
	return entries
}

func (m *memoryStore) size() int64 {
	if m.entries == nil {
		return 0
	}
	return int64(m.entries.WeightedSize())
}

func (m *memoryStore) close() {
	if m.entries != nil {
		m.entries.StopAllGoroutines()
	}
}
