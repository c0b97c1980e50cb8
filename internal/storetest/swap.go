package storetest

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/replica"
)

// Memory is a [replica.Store] that works in virtual time. The zero Memory works.
type Memory struct {
	// Latency is how long an operation takes, and Skew how far its clock is ahead.
	Latency, Skew time.Duration

	mu      sync.Mutex
	values  map[key]value
	planted map[bool][]byte // by whether it is in the first format
	writes  int
	ops     int
	err     error
}

type key struct {
	digest replica.Digest
	v1     bool
}

type value struct {
	data    []byte
	version string
	expires time.Time

	lessee      uint64
	leasedUntil time.Time
}

// Share makes a gate keep its state in store.
func Share(store replica.Store, timeout time.Duration) gate.Option {
	return gate.Option(admit.NewOption(func(s *admit.Settings) error {
		s.Link = replica.NewLink(store, timeout)
		return nil
	}))
}

// Swap implements [replica.Store].
func (m *Memory) Swap(ctx context.Context, s replica.Swap) (replica.Stored, error) {
	return roundTrip(ctx, m.Latency, func() (replica.Stored, error) { return m.swap(s) })
}

func (m *Memory) swap(s replica.Swap) (replica.Stored, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ops++
	if m.values == nil {
		m.values = map[key]value{}
	}
	now := time.Now().Add(m.Skew)
	k := key{s.Key, s.V1}
	held := m.values[k]
	if !now.Before(held.expires) {
		held = value{}
	}
	if data := m.planted[s.V1]; data != nil {
		m.writes++
		held = value{data: data, version: strconv.Itoa(m.writes), expires: now.Add(time.Hour)}
		m.values[k] = held
		delete(m.planted, s.V1)
	}
	leased := s.Value != nil && time.Now().Before(held.leasedUntil) && held.lessee != s.Process
	switch {
	case m.err != nil:
		return replica.Stored{}, m.err
	case held.version != s.Version || leased:
		if !leased && s.Lease > 0 {
			held.lessee, held.leasedUntil = s.Process, time.Now().Add(s.Lease)
			m.values[k] = held
		}
		return replica.Stored{Version: held.version, Value: held.data, Now: now}, nil
	case s.Value != nil:
		m.writes++
		held = value{data: s.Value, version: strconv.Itoa(m.writes), expires: now.Add(s.TTL)}
		m.values[k] = held
	}
	return replica.Stored{Matched: true, Version: held.version, Now: now}, nil
}

// Plant sets the value of the next key that is used, in the first format or the current one.
func (m *Memory) Plant(v1 bool, value []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.planted == nil {
		m.planted = map[bool][]byte{}
	}
	m.planted[v1] = value
}

// Fail makes every operation return err, until it is called with nil.
func (m *Memory) Fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
}

// Step moves the store's clock.
func (m *Memory) Step(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Skew += d
}

// Ops counts the operations so far.
func (m *Memory) Ops() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ops
}

// Far is a store as a process sees it that is further away.
type Far struct {
	replica.Store
	Latency time.Duration
	// Resends is set if it sends each operation twice, as a client does that has lost a reply.
	Resends     bool
	ResendAfter time.Duration
}

// Swap implements [replica.Store].
func (f Far) Swap(ctx context.Context, s replica.Swap) (replica.Stored, error) {
	return roundTrip(ctx, f.Latency, func() (replica.Stored, error) {
		if f.Resends {
			_, _ = f.Store.Swap(ctx, s)
			_ = sleep(ctx, f.ResendAfter)
		}
		return f.Store.Swap(ctx, s)
	})
}

func roundTrip(ctx context.Context, latency time.Duration, operation func() (replica.Stored, error)) (replica.Stored, error) {
	if err := sleep(ctx, latency/2); err != nil {
		return replica.Stored{}, err
	}
	stored, err := operation()
	if err != nil {
		return replica.Stored{}, err
	}
	return stored, sleep(ctx, latency/2)
}
