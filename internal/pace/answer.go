package pace

import "time"

// A Caller is one that asks to send.
type Caller struct {
	// Lone is set if nobody else is calling, so that there is no herd to pace.
	Lone bool
	// Last is set if a refusal would end the call.
	Last bool
	// MaxWait is the most that its policy lets it be held.
	MaxWait time.Duration
	// Waited is how long it has been in the queue.
	Waited time.Duration
}

// A Ticket is what a State needs to remember of a send when its reply comes.
type Ticket struct {
	At   Time
	Lane LaneID // zero if it went through none
	Lone bool

	settled  int64 // how many of the lane's sends were out of risk before it
	promised bool  // the quota had room for it
	slow     bool  // the window was under 2
}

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
	// Name tells a key's quotas apart, or else NameLimit does, or else Limit.
	Name string
	// NameLimit is the Limit of the quota that names a reply with several.
	NameLimit int
	// Limit and Window are the allowance and its period; zero if not stated.
	Limit  int
	Window time.Duration

	Remaining int
	Reset     time.Duration
	// Coarse reports that Reset was rounded twice, so may be two seconds too long.
	Coarse bool
}

// A Reply is how a send went.
type Reply struct {
	Ticket Ticket
	Path   string
	Result Result
	Hint   time.Duration // 0 for none
	Quota  *Reading      // nil for none

	// Queued counts the callers that wait behind it.
	Queued int
	// AfterSuccess is set if the key's previous reply was an admission.
	AfterSuccess bool
}
