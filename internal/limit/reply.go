package limit

import "time"

// An Outcome is how an attempt went. Every front tells the gate the same five.
type Outcome uint8

// The outcomes.
const (
	Unknown   Outcome = iota // the caller left, or the reply says nothing of the server's state
	Succeeded                // a working server gave its final answer, be it a 404
	NotReady                 // a working server said to ask again, as to a poller
	Throttled                // refused for going too fast
	Failed                   // the only one that draws on the budget, or counts towards the breaker
)

// Admitted reports whether the attempt got past the limiter to a working server.
func (o Outcome) Admitted() bool { return o == Succeeded || o == NotReady }

// A Send is an attempt that has left.
type Send struct {
	At   Time
	Load Load
	// Estimated is set if the server may count the load otherwise.
	Estimated bool

	others int  // the lane's unanswered sends when it left
	sure   bool // the stated quotas had room for it, with no forecast
}

// A Reply is the end of a send.
type Reply struct {
	Send     Send
	Resource uint32
	Outcome  Outcome
	Hint     time.Duration
	Quotas   []Reading
	// Burst is the most sends that the key has had in flight of late, which may have arrived in any order.
	Burst int
	// Crowded is set if other calls are waiting.
	Crowded bool
	// Own is set if a refusal is the call's own, and says nothing of its lane.
	Own bool
	// Explained is set by a limit that accounts for a refusal, so that no later one learns from it.
	Explained bool
}

// A Reading is one quota, as a reply states it.
type Reading struct {
	Name             string
	Unit             Unit
	Limit, Remaining int
	Reset, Window    time.Duration
	// Coarse is set if Reset is the difference of two times in whole seconds.
	Coarse bool
	// PerResource is set if each resource, such as /channels/1, has a count of its own.
	PerResource bool
}

// rounding is how much too long r's reset may be.
func (r *Reading) rounding() time.Duration {
	switch {
	case r.Coarse:
		return 2 * Rounding
	case r.Reset%time.Second == 0:
		return Rounding
	}
	return 0
}
