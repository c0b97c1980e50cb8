package gate

import (
	"time"

	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/opaque"
)

// A State describes one limit of one key, at one moment. It holds no credential.
type State struct {
	// Key is an origin, with the start of its credential's digest if it has one,
	// or else the name that the caller gave. Under package bidellm, the model follows.
	Key string
	// Scope is the path under which the limit was seen; empty for the whole key. A
	// segment that is no plain word, and so may be a token, shows as a star.
	Scope string
	// Target and Model are as in the events of the key's calls.
	Target, Model string
	// Limit is what holds the callers back; zero for nothing.
	Limit Limit
	// Open is false while a refusal, a spent quota or the breaker holds callers back, and Until
	// is then when the next may go.
	Open  bool
	Until time.Time
	// Broken is set while the key's [Breaker] is open.
	Broken bool
	// Pace is the requests a second that the gate lets through; 0 for no bound.
	Pace float64
	// Waiting counts the callers in the queue, in this process.
	Waiting int

	quotas [limit.MaxLedgers]Quota // an array, so that States can be compared
	stated int
}

// Quotas returns the quotas that the server has stated for this limit.
func (s State) Quotas() []Quota { return s.quotas[:s.stated:s.stated] }

// A Quota is one allowance that a server has stated, such as its tokens a minute.
type Quota struct {
	// Name is the server's name for it. It is empty if the server gives none.
	Name string
	// Room is what was last stated to remain, less the attempts in flight. Limit is
	// the allowance when full, or 0 if not stated.
	Room, Limit int
	// Reset is when the server said that it would be renewed.
	Reset time.Time
}

// Snapshot returns the state of every key in use, sorted by key and scope. A key
// has one State for each limit that its server has shown, and at least one.
func (g *Gate) Snapshot() []State {
	var states []State
	for _, s := range opaque.Open(g).Snapshot() {
		state := State{
			Key: s.Key, Scope: s.Scope, Target: s.Target, Model: s.Model, Limit: Limit(s.Cause),
			Open: s.Until.IsZero(), Until: s.Until, Broken: s.Broken, Pace: s.Pace, Waiting: s.Waiting, stated: len(s.Quotas),
		}
		for i, q := range s.Quotas {
			state.quotas[i] = Quota(q)
		}
		states = append(states, state)
	}
	return states
}

// Waiting counts the callers in all of the gate's queues. It is cheap enough to
// ask before every call.
func (g *Gate) Waiting() int { return opaque.Open(g).Waiting() }
