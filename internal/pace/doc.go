// Package pace decides when a gate may let a request go. It is pure: a [State]
// changes only through its methods, which are told the time, so the same logic
// serves a gate in memory and one in a shared store. Package admit does the
// locking, queueing and sleeping.
//
// A key's State has a [Lane] for each limit that its server has shown. A lane
// follows the server's quota while that explains the refusals. Otherwise it is a
// congestion window, as in TCP, which closes when it is small and still refused,
// and stands aside when slowing down does not help.
//
// The exported fields of State, and of the types under it, are the stored format.
package pace

import (
	"math"
	"time"
)

// A Time is an instant, as the time since the Unix epoch on the State's clock.
// The zero Time is long ago. Clocks can be coarse, so a send is known to have left
// after an event only if its Time is greater.
type Time = time.Duration

// Never is later than any real Time, and still far from overflow.
const Never Time = math.MaxInt64 / 2

// longest bounds every computed duration, so that adding it to a Time is safe.
const longest = 10 * 365 * 24 * time.Hour

func scale(d time.Duration, factor float64) time.Duration {
	return time.Duration(min(float64(d)*factor, float64(longest)))
}
