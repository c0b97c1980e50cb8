// Package storetest holds what every gate's store must do, as a test suite, and a
// store in memory that does it.
package storetest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/store"
)

// A MemoryStore is a [store.Store] with faults to order. It works in virtual time, and is safe
// for concurrent use.
type MemoryStore struct {
	mu      sync.Mutex
	keys    map[store.Key]*store.Cells
	damaged map[store.Key]bool
	delay   time.Duration
	skew    time.Duration
	err     error
	thawed  chan struct{} // nil unless frozen
	ops     int
}

// NewMemory returns an empty store.
func NewMemory() *MemoryStore {
	return &MemoryStore{keys: map[store.Key]*store.Cells{}, damaged: map[store.Key]bool{}}
}

// Sync implements [store.Store].
func (m *MemoryStore) Sync(ctx context.Context, r *store.Request) (*store.Reply, error) {
	m.mu.Lock()
	m.ops++
	delay, thawed := m.delay, m.thawed
	m.mu.Unlock()

	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return Away(syncFunc(m.apply), delay).Sync(ctx, r)
}

func (m *MemoryStore) apply(_ context.Context, r *store.Request) (*store.Reply, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return nil, m.err
	}
	if m.keys[r.Key] == nil {
		m.keys[r.Key] = new(store.Cells)
	}
	reply := m.keys[r.Key].Apply(time.Now().Add(m.skew), r)
	if m.damaged[r.Key] {
		reply.Damage = errors.New("the value was damaged")
		delete(m.damaged, r.Key)
	}
	return reply, nil
}

// Delay sets how long an operation takes. It is applied half way through.
func (m *MemoryStore) Delay(roundTrip time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delay = roundTrip
}

// Fail makes every operation return err, until it is called with nil.
func (m *MemoryStore) Fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
}

// Freeze makes operations hang until their context ends or thaw is called.
func (m *MemoryStore) Freeze() (thaw func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	thawed := make(chan struct{})
	m.thawed = thawed
	return sync.OnceFunc(func() { close(thawed) })
}

// Step moves the store's clock.
func (m *MemoryStore) Step(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.skew += d
}

// Flush empties the store, as a restart does.
func (m *MemoryStore) Flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.keys)
}

// Damage empties the store, and has the next reply for each key report damage.
func (m *MemoryStore) Damage() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range m.keys {
		m.damaged[key] = true
	}
	clear(m.keys)
}

// Ops counts the operations that were begun.
func (m *MemoryStore) Ops() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ops
}

// Away returns s as a process sees it that is a round trip further away.
func Away(s store.Store, roundTrip time.Duration) store.Store {
	if roundTrip == 0 {
		return s
	}
	return syncFunc(func(ctx context.Context, r *store.Request) (*store.Reply, error) {
		if err := sleep(ctx, roundTrip/2); err != nil {
			return nil, err
		}
		reply, err := s.Sync(ctx, r)
		if err != nil {
			return nil, err
		}
		if err := sleep(ctx, roundTrip/2); err != nil {
			return nil, err
		}
		return reply, nil
	})
}

type syncFunc func(context.Context, *store.Request) (*store.Reply, error)

func (f syncFunc) Sync(ctx context.Context, r *store.Request) (*store.Reply, error) { return f(ctx, r) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
