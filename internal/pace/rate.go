package pace

import "time"

const (
	// A declared period is stretched by a twentieth, up to maxMargin, because the
	// network bunches requests that left evenly.
	marginShare = 20
	maxMargin   = time.Second

	// timerSlack is the lateness of a timer that is made up, so that a high rate
	// is reached. More would let a burst through.
	timerSlack = time.Millisecond
)

// A Rate is a declared limit of N sends in any period Per. The zero Rate is none.
type Rate struct {
	N   int
	Per time.Duration
}

func (r Rate) gap() time.Duration {
	if r.N == 0 {
		return 0
	}
	return (r.Per + min(r.Per/marginShare, maxMargin)) / time.Duration(r.N)
}

// due is when r allows a send, given the next slot. A process that has declared no
// rate ignores the slots of those that have: it could only lose every one to them.
func (r Rate) due(slot Time) Time {
	if r.N == 0 {
		return 0
	}
	return slot
}

// after is the time of the next slot, once the one that was due is taken.
func (r Rate) after(due, now Time) Time {
	switch {
	case r.N == 0:
		return due
	case now-due > r.gap()+timerSlack:
		return now + r.gap() // nobody was waiting for it
	}
	return max(due, now-timerSlack) + r.gap()
}
