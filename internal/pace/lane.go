package pace

import (
	"math"
	"time"
)

const (
	// A lane is forgotten idleTime after it last held or heard anything, and a
	// window after it has gone that long without a refusal or a queue.
	idleTime = time.Minute
	// keptTime is the most that an idle lane is kept for a long hold.
	keptTime = time.Hour

	// A hold that is longer than a caller's MaxWait lets one probe through in each
	// MaxWait, within these bounds.
	minProbeGap, maxProbeGap = 30 * time.Second, 5 * time.Minute
)

// A LaneID tells the lanes of a key apart. It is never zero.
type LaneID uint64

// unnamed is the lane of the refusals that state no quota.
const unnamed LaneID = 1

// A Lane is one limit: the paths that it concerns, and what is known of it.
type Lane struct {
	ID LaneID `json:"id"`
	// Scope is what the paths that showed the limit have in common.
	Scope   scope `json:"scope,omitempty"`
	HeardAt Time  `json:"heard_at,omitempty"` // the last quota or refusal
	SentAt  Time  `json:"sent_at,omitempty"`
	Sent    int64 `json:"sent,omitempty"`
	// StrainAt is the last refusal, or the last send that had to queue.
	StrainAt Time `json:"strain_at,omitempty"`
	// Wary is how many more admissions make the next refusal a lone one.
	Wary int `json:"wary,omitempty"`
	// Contested is set once the quota has failed to explain a refusal: others
	// share it, or there is another limit.
	Contested bool `json:"contested,omitempty"`

	Flights flights `json:"flights,omitzero"`
	Quota   quota   `json:"quota,omitzero"`
	Window  window  `json:"window,omitzero"`
	Closure closure `json:"closure,omitzero"`
	Trial   trial   `json:"trial,omitzero"`
}

// ScopeText spells out l's scope, given a path that took it.
func (l *Lane) ScopeText(path string) string { return l.Scope.text(path) }

// Busy reports whether a reply may soon change l.
func (l *Lane) Busy() bool { return l != nil && l.Flights.n > 0 }

// An Order says who goes first, by the attempts that they have left.
type Order uint8

// The orders.
const (
	FewestFirst  Order = iota // the slot is safe
	LastThenMost              // it may be refused, but a last attempt is given room
	MostFirst                 // it is a guess
)

// Order returns the order in which l's queue is served.
func (l *Lane) Order(now Time) Order {
	switch {
	case l == nil || !l.paced(now):
		return FewestFirst
	case l.Closure.guessing():
		return MostFirst
	}
	return LastThenMost
}

// Room is how many more sends are sure not to be held.
func (l *Lane) Room(now Time) int {
	switch {
	case l != nil && l.paced(now):
		return 0
	case l != nil && l.Quota.Known:
		return max(l.Quota.room(l.Flights.n), 0)
	}
	return math.MaxInt
}

// paced reports whether the window and the closure apply, besides any quota.
func (l *Lane) paced(now Time) bool {
	return l.Window.bounded() && (!l.Quota.Known || l.Contested) && !l.Trial.aside(now)
}

// heldUntil is the end of the hint or the spent quota that is in force.
func (l *Lane) heldUntil(now Time) (at Time) {
	if l.Quota.Known && l.Quota.Remaining == 0 {
		at = l.Quota.ResetAt
	}
	if l.Closure.Hinted && l.paced(now) {
		at = max(at, l.Closure.Until)
	}
	return at
}

// expiry is when l is forgotten, if nobody waits for it.
func (l *Lane) expiry() Time { return min(l.idleAt(), max(l.HeardAt, l.SentAt)+keptTime) }

func (l *Lane) idleAt() Time {
	return max(l.HeardAt, l.SentAt, l.Quota.ResetAt, l.Closure.Until) + idleTime
}

func (l *Lane) next(now Time, c Caller) Time {
	at := l.heldUntil(now)
	if at-now > c.MaxWait {
		return min(at, max(l.HeardAt, l.SentAt)+min(max(c.MaxWait, minProbeGap), maxProbeGap))
	}
	if c.Lone {
		return at
	}
	if l.Quota.spent(l.Flights.n) {
		at = max(at, l.Quota.ResetAt, l.below(1)) // then one goes, and reads it again
	}
	if l.paced(now) {
		at = max(at, l.Closure.opensFor(c), l.paceAt(now, c))
	} else if l.Trial.aside(now) && l.Window.bounded() {
		at = max(at, l.below(l.Window.slots()))
	}
	return max(at, l.below(l.Quota.burst()))
}

// paceAt is when the window has room for c.
func (l *Lane) paceAt(now Time, c Caller) Time {
	slots, gap := l.Window.slots(), time.Duration(0)
	if l.Window.Size < 1 {
		gap = l.Window.gap()
	}
	if c.Last && !l.Closure.promised() {
		slots, gap = 1, max(2*l.Window.gap(), l.Closure.Fair)
	}
	if l.Closure.closed() {
		slots = 1
	}
	if room := l.Quota.room(l.Flights.n); l.Quota.Known && room > 0 && l.Quota.ResetAt > now {
		gap = min(gap, (l.Quota.ResetAt-l.SentAt)/time.Duration(room+1)) // or quota would go unused
	}
	return max(l.SentAt+gap, l.below(slots))
}

// below is a time to look again for fewer than n sends at risk; zero if it is so now.
func (l *Lane) below(n int) Time {
	if l.Flights.n < n {
		return 0
	}
	return l.Flights.oldest() + l.Window.risk()
}

func (l *Lane) turn(now Time, ahead int) Time {
	at := max(now, l.heldUntil(now))
	if l.Quota.Known || l.Quota.ResetAt > now {
		at = max(at, l.Quota.turn(now, ahead))
	}
	if best := l.Trial.Drain; best > 0 && l.paced(now) && !l.Quota.Known {
		at += scale(time.Second, float64(ahead)/(2*best)) // twice the best that we have seen
	}
	return at
}

func (l *Lane) send(now Time, c Caller) Ticket {
	if c.Waited > 0 {
		l.Trial.Sample.Busy += max(min(c.Waited, now-l.SentAt), 0)
		l.StrainAt = max(l.StrainAt, now)
	}
	t := Ticket{
		At: now, Lane: l.ID, Lone: c.Lone,
		settled:  l.Sent - int64(l.Flights.n),
		promised: l.Quota.Known && !l.Quota.spent(l.Flights.n),
		slow:     l.Window.bounded() && l.Window.Size < 2,
	}
	l.depart(now)
	return t
}

func (l *Lane) depart(at Time) {
	l.Flights.add(at)
	l.SentAt = max(l.SentAt, at)
	l.Sent++
}

// widen forgets the window, which was sized for the callers of the old scope.
func (l *Lane) widen(depth int) {
	l.Scope = l.Scope[:depth]
	l.relax()
}

func (l *Lane) relax() {
	l.Window.Size, l.Closure = 0, closure{}
}
