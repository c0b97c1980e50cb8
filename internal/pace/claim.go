package pace

import "time"

// claimGrace is how long a slot is kept for a process that claimed it, and so
// what that process costs the others by dying.
const claimGrace = 250 * time.Millisecond

// A claim keeps a lane's next slot for one of the processes that share a State.
// Without it, the process whose reply frees a slot would always be first to see it.
type claim struct {
	By    uint64 `json:"by,omitempty"`
	Lane  LaneID `json:"lane,omitempty"`
	Until Time   `json:"until,omitempty"`
}

// Reserve claims for a process the slot that is due at the given time, unless
// another claim stands. It reports whether it changed s.
func (s *State) Reserve(now Time, process uint64, lane LaneID, due Time) bool {
	c := &s.Claim
	if now < c.Until && (c.By != process || c.Until > due) {
		return false
	}
	*c = claim{By: process, Lane: lane, Until: due + claimGrace}
	return true
}

// Reserved reports whether a process has a claim that stands.
func (s *State) Reserved(now Time, process uint64) bool {
	return s.Claim.By == process && now < s.Claim.Until
}

// Yield is the time until which a process must leave a lane to another's claim.
func (s *State) Yield(process uint64, lane LaneID) Time {
	if s.Claim.By == process || s.Claim.Lane != lane {
		return 0
	}
	return s.Claim.Until
}

// Release ends a process's claim on a lane, if it has one.
func (s *State) Release(process uint64, lane LaneID) {
	if s.Claim.By == process && s.Claim.Lane == lane {
		s.Claim = claim{}
	}
}
