// Package admit is the working part of a gate: it locks, queues and wakes callers,
// and keeps their state in step with a store. Package pace makes the decisions.
//
// A call takes a [Seat] with [Gate.Pass], asks [Seat.Enter] before each attempt
// that Pass did not let through, and tells the seat how each attempt went.
package admit

import (
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// A Gate is the underlying type of gate.Gate. The zero Gate works.
type Gate struct {
	settings Settings
	waiting  atomic.Int64

	// One lock guards all keys. Nothing sleeps or does I/O under it.
	mu      sync.Mutex
	started time.Time
	origin  pace.Time // the wall clock when it started
	keys    keys
	spare   []*Seat
	link    link
}

// Settings are what a gate's options set.
type Settings struct {
	Rate pace.Rate
	// Store, if not nil, shares the gate's state. An operation on it that takes
	// longer than StoreTimeout has failed.
	Store        Store
	StoreTimeout time.Duration
}

// An Option is the underlying type of gate.Option.
type Option struct{ apply func(*Settings) error }

// NewOption returns an option that calls apply.
func NewOption(apply func(*Settings) error) Option { return Option{apply} }

// Apply sets o on a gate that is not yet in use.
func (o Option) Apply(g *Gate) error {
	if o.apply == nil {
		return nil
	}
	return o.apply(&g.settings)
}

// A Digest is the start of a SHA-256 sum.
type Digest [16]byte

// A Key names the limits that a call counts against. It has a Name, or else an origin.
type Key struct {
	Name         string
	Scheme, Host string
	Secret       Digest // of the credential; zero for none
}

func (k *Key) String() string {
	text := k.Name
	if k.Host != "" {
		text = k.Scheme + "://" + k.Host
	}
	if k.Secret != (Digest{}) {
		text += "#" + hex.EncodeToString(k.Secret[:3])
	}
	return text
}

// Pass gives a call its seat, and reports whether its first attempt may go at
// once. This is all that a call pays while the server has shown no limit.
func (g *Gate) Pass(key *Key, path string) (s *Seat, through bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	s = g.seat(now, key, path)
	e := s.entry
	if len(e.state.Lanes) > 0 || g.settings.Rate.N > 0 || e.state.RateAt != 0 || !e.current(now) {
		return s, false
	}
	s.ticket = pace.Ticket{At: e.clock(now), Lone: e.lone(now, s)}
	s.depart()
	return s, true
}

// Join gives a seat to a call whose first attempt is already over.
func (g *Gate) Join(key *Key, path string) *Seat {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.seat(g.now(), key, path)
}

// Waiting counts the callers that are held.
func (g *Gate) Waiting() int { return int(g.waiting.Load()) }

// now is near the wall clock, and never jumps with it.
func (g *Gate) now() pace.Time {
	if g.origin == 0 {
		g.started = time.Now()
		g.origin = max(pace.Time(g.started.UnixNano()), 24*time.Hour)
	}
	return g.origin + time.Since(g.started)
}
