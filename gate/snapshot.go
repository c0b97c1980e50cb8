package gate

import (
	"time"

	"github.com/bide-go/bide/internal/admit"
)

// A State describes one limit of one key, at one moment. It holds no credential.
type State struct {
	// Key is an origin, with the start of its credential's digest if it has one,
	// or else the name that the caller gave.
	Key string
	// Scope is the path under which the limit was seen; empty for the whole key.
	Scope string
	// Open is false while a refusal or a spent quota holds callers back, and Until
	// is then when the next may go.
	Open  bool
	Until time.Time
	// Pace is the requests a second that the gate lets through; 0 for no bound.
	Pace float64
	// Waiting counts the callers in the queue, in this process.
	Waiting int
}

// Snapshot returns the state of every key in use, sorted by key and scope. A key
// has one State for each limit that its server has shown, and at least one.
func (g *Gate) Snapshot() []State {
	var states []State
	for _, s := range (*admit.Gate)(g).Snapshot() {
		states = append(states, State(s))
	}
	return states
}

// Waiting counts the callers in all of the gate's queues. It is cheap enough to
// ask before every call.
func (g *Gate) Waiting() int { return (*admit.Gate)(g).Waiting() }
