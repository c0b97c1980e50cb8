package pace

import (
	"cmp"
	"time"
)

const (
	// maxSilentHold bounds the hold after a refusal without a hint, and so how late
	// the gate notices that the server has opened.
	maxSilentHold = 30 * time.Second

	// After a silent refusal the gap jumps to what the limit suggests, up to guessedGap.
	// On a fast network, halving down to there would cost a small herd its attempts.
	guessedGap = 150 * time.Millisecond

	// With about fewCallers queued, a silent hold grows faster, up to maxThrift. More
	// would save calls from slow limits, and delay them at a server that sheds load.
	fewCallers = 4
	maxThrift  = 500 * time.Millisecond

	// headStart is enough for a goroutine to wake and reach the queue.
	headStart = 5 * time.Millisecond
)

// A closure holds everyone after a refusal that a smaller window cannot answer.
// When the hold is over, one send goes at a time until one is admitted.
type closure struct {
	Since Time `json:"since,omitempty"` // zero while open
	Until Time `json:"until,omitempty"`
	// Hinted is set if Until is the server's word, and not our guess.
	Hinted bool `json:"hinted,omitempty"`
	// Misled is set once a send was refused although it had waited out a hint: the
	// hints are too short, or another client takes what they promise.
	Misled bool `json:"misled,omitempty"`

	// The last closure lasted Previous, and ended at OpenedAt.
	Previous   time.Duration `json:"previous,omitempty"`
	OpenedAt   Time          `json:"opened_at,omitempty"`
	Admissions int           `json:"admissions,omitempty"` // since OpenedAt
	// Fair is the time per admission from one opening to the next, in which there
	// were Basis admissions.
	Fair  time.Duration `json:"fair,omitempty"`
	Basis int           `json:"basis,omitempty"`
}

func (c *closure) closed() bool { return c.Since != 0 }

// promised reports whether the send that ends the hold can count on being admitted.
func (c *closure) promised() bool { return c.Hinted && !c.Misled }

// hold closes c, or keeps it closed. Without a hint, it guesses from how long this
// closure and the last have taken, so that few probes find a window of any length.
// The fewer callers are queued, the fewer attempts there are to spend on probes.
func (c *closure) hold(now Time, hint, gap time.Duration, queued int) {
	if !c.closed() {
		c.Since = now
	}
	wait := hint
	if hint == 0 {
		soFar := now - c.Since
		thrifty := max(min(cmp.Or(c.Fair, longest), guessedGap), min(soFar*fewCallers/time.Duration(queued+2), maxThrift))
		wait = min(max(gap, thrifty, soFar/2, c.Previous/2-soFar), maxSilentHold)
	}
	if now+wait > c.Until {
		c.Until, c.Hinted = now+wait, hint > 0
	}
}

// opensFor is when a caller's hold is over. The slot after a hint is the safest, so
// a last attempt that sat out the same hint gets a head start.
func (c *closure) opensFor(caller Caller) Time {
	if c.promised() && !caller.Last {
		return c.Until + headStart
	}
	return c.Until
}

// guessing reports whether there is no telling yet if the next send will be admitted.
func (c *closure) guessing() bool {
	if c.closed() {
		return !c.promised()
	}
	return c.OpenedAt != 0 && c.Fair == 0 && c.Admissions < growth
}

// admit counts an admission. Each one beyond the last cycle's shows that Fair is
// too long, as when another client had spent most of that window.
func (c *closure) admit() {
	if c.Admissions++; c.Basis > 0 && c.Admissions > c.Basis {
		c.Fair -= c.Fair / time.Duration(c.Basis+1)
	}
}

// open ends the closure, on the admission of a send that left at sent.
func (c *closure) open(sent Time) {
	fair, basis := c.Fair, c.Basis
	if c.Admissions > 0 && (c.OpenedAt != 0 || c.Hinted) {
		fair, basis = (sent-cmp.Or(c.OpenedAt, c.Since))/time.Duration(c.Admissions), c.Admissions
	}
	*c = closure{Misled: c.Misled, Previous: sent - c.Since, OpenedAt: sent, Fair: fair, Basis: basis}
}
