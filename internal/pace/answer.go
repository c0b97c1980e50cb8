package pace

import "time"

// A Result says whether a send got past the server's limiter. The zero Result,
// as after a network error, says nothing.
type Result uint8

// The results that say something.
const (
	Admitted Result = iota + 1
	Refused
)

// A Reading is a quota as one reply states it.
type Reading struct {
	// Name tells a key's quotas apart, or else Limit does.
	Name  string
	Limit int

	Remaining int
	Reset     time.Duration
	// Coarse reports that Reset was rounded up twice, so may be two seconds too long.
	Coarse bool
}
