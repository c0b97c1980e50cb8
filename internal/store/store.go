// Package store is the contract between a gate and the place where it shares what it knows
// with other processes: Redis for a fleet, or a folder for the commands on one machine.
//
// A store knows nothing of rate limits. For each key it keeps named cells of three kinds, and
// changes them atomically, so that no process ever has to try again because another wrote
// first. It speaks only of lengths of time, so no two clocks need to agree.
package store

import (
	"context"
	"time"
)

// A Key is the start of the SHA-256 sum of a gate's key.
type Key [16]byte

// A Store is safe for concurrent use. Its methods return when ctx ends, at the latest.
type Store interface {
	// Sync applies a request as one atomic step: its puts, then its turns, then its draws.
	// A request with none of those writes nothing.
	Sync(ctx context.Context, r *Request) (*Reply, error)
}

// A Request is one operation on a key.
type Request struct {
	Key Key
	// First is set on a process's first request for the key. A store that may have the key
	// in an older format converts it then.
	First bool

	Puts  []Fact
	Turns []Turn
	Draws []Draw
}

// A Reply has a result for each turn and draw, and all of a key's facts as they were before the
// request. So a process that replaces a fact hears what that said, and can tell it again.
type Reply struct {
	Facts []Fact
	Turns []Result
	Draws []Result
	// Damage is set if the key held something that no gate wrote, which was dropped.
	Damage error
}

// A Fact is a named value. Of two with one name, the store keeps the younger.
type Fact struct {
	Name string
	Data []byte // JSON
	// Age is how long ago it was learned.
	Age time.Duration
	// Keep is the age at which it is forgotten. It is not set in a reply.
	Keep time.Duration
}

// A Turn reserves evenly spaced slots, after all those that have been reserved under its name.
// The result's Wait is the time until the first free slot. Unless that is over Within, all
// Count slots are granted, and the next free slot is Count × Gap after it.
type Turn struct {
	Name        string
	Count       int64
	Gap, Within time.Duration
}

// A Draw takes from an allowance. The store logs what is granted under each name, and grants
// as much of Most as keeps the sum of the last Window within Room. If that is less than Least
// it grants nothing, and the result's Wait is the time until Least would fit, as old draws
// leave the window.
type Draw struct {
	Name              string
	Least, Most, Room int64
	Window            time.Duration
	// Keep is how long the log must remember this draw.
	Keep time.Duration
}

// A Result answers a [Turn] or a [Draw].
type Result struct {
	Granted int64
	Wait    time.Duration
	// Drawn is the sum of a draw's window, with what was just granted.
	Drawn int64
}
