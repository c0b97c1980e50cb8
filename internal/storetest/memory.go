// Package storetest holds what every gate's store must do, as a test suite, and a
// store in memory that does it.
package storetest

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
)

// Memory is an [admit.Store] that works in virtual time. The zero Memory works.
type Memory struct {
	// Latency is how long an operation takes, and Skew how far its clock is ahead.
	Latency, Skew time.Duration

	mu     sync.Mutex
	values map[admit.Digest]value
	writes int
	ops    int
	err    error
}

type value struct {
	data    []byte
	version string
	expires time.Time
}

// Share makes a gate keep its state in store.
func Share(store admit.Store, timeout time.Duration) gate.Option {
	return gate.Option(admit.NewOption(func(s *admit.Settings) error {
		s.Store, s.StoreTimeout = store, timeout
		return nil
	}))
}

// Swap implements [admit.Store].
func (m *Memory) Swap(ctx context.Context, key admit.Digest, version string, data []byte, ttl time.Duration) (admit.Stored, error) {
	if err := sleep(ctx, m.Latency/2); err != nil {
		return admit.Stored{}, err
	}
	stored, err := m.swap(key, version, data, ttl)
	if err != nil {
		return admit.Stored{}, err
	}
	return stored, sleep(ctx, m.Latency/2)
}

func (m *Memory) swap(key admit.Digest, version string, data []byte, ttl time.Duration) (admit.Stored, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ops++
	now := time.Now().Add(m.Skew)
	held := m.values[key]
	if !now.Before(held.expires) {
		held = value{}
	}
	switch {
	case m.err != nil:
		return admit.Stored{}, m.err
	case held.version != version:
		return admit.Stored{Version: held.version, Value: held.data, Now: now}, nil
	case data != nil:
		if m.values == nil {
			m.values = map[admit.Digest]value{}
		}
		m.writes++
		held = value{data, strconv.Itoa(m.writes), now.Add(ttl)}
		m.values[key] = held
	}
	return admit.Stored{Matched: true, Version: held.version, Now: now}, nil
}

// Fail makes every operation return err, until it is called with nil.
func (m *Memory) Fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
}

// Ops counts the operations so far.
func (m *Memory) Ops() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ops
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
