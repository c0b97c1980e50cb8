package admit

import (
	"math/rand/v2"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

const (
	// lookupGap is how long a copy of the shared state is trusted while it holds nobody.
	lookupGap = time.Second

	// A process that waits for the replies of others looks every pollGap or so. It
	// trades the store's load against slots that stand empty.
	pollGap = 200 * time.Millisecond
	// The process whose turn is next looks every claimGap.
	claimGap = 10 * time.Millisecond
	// A process claims a turn when it has waited so long without one.
	starvedTime = 500 * time.Millisecond

	// A process may use one part in fleetShare of a quota's remainder without asking,
	// so an ample quota costs no more than an open key.
	fleetShare = 100
)

// A share is an entry's standing with the store. Replies change the entry's own
// state at once, and are logged to be replayed if another process wrote first.
// Sends wait until the store has taken them.
type share struct {
	version  string
	readAt   pace.Time     // when the state was last known to be the store's
	othersAt pace.Time     // when another process was last seen to write
	offset   time.Duration // of the store's clock

	log     []func(*pace.State) // changes that the store has not seen
	waiters []chan struct{}     // to be closed when it has
	unasked int                 // sends since readAt that did not wait for the store

	grantedAt pace.Time
	dirty     bool // a plan has changed the state
	apart     bool // so have replies, while the store was lost
	poll      bool // it is time to look for what others have done
	rubbish   bool // the store's value is of no use, and that has been reported
	running   bool // the syncer
}

// sharing reports whether e's state is kept in a store just now.
func (e *entry) sharing(now pace.Time) bool { return e.gate.linked(now) || e.share.running }

// current reports whether e's state is recent enough to let a caller through.
func (e *entry) current(now pace.Time) bool {
	return e.gate.settings.Store == nil || !e.gate.linked(now) || now-e.share.readAt < lookupGap
}

// ample reports whether one more send through l could not matter to other processes.
func (e *entry) ample(now pace.Time, l *pace.Lane) bool {
	return l == nil || e.share.unasked < l.Room(e.clock(now))/fleetShare
}

// bypass reports whether a send through l may go without asking the store.
func (e *entry) bypass(now pace.Time, l *pace.Lane) bool {
	return !e.sharing(now) || e.current(now) && e.gate.settings.Rate.N == 0 && e.ample(now, l)
}

// sendUnasked lets s go at once. The store hears of it with the next operation.
func (e *entry) sendUnasked(at pace.Time, s *Seat, l *pace.Lane, c pace.Caller) {
	s.ticket, s.agreed = e.state.Send(at, l, c, e.gate.settings.Rate), false
	if l != nil && e.logging() {
		id := l.ID
		e.share.unasked++
		e.record(func(state *pace.State) { state.Send(at, state.Lane(id), c, pace.Rate{}) })
	}
	s.resolve(Go)
}

// grant plans a send for s, which goes when the store has agreed.
func (e *entry) grant(now pace.Time, s *Seat, l *pace.Lane, c pace.Caller) {
	rate := e.gate.settings.Rate
	s.ticket = e.state.Send(e.clock(now), l, c, rate)
	s.agreed = !e.ample(now, l)
	s.unlink()
	e.granted.pushBack(s)
	e.state.Release(e.gate.link.id(), s.ticket.Lane)
	e.share.dirty = e.share.dirty || l != nil || rate.N > 0
}

// revoke takes back the send that was planned for s, if it leaves while the store
// is being asked. That send would otherwise come to count as admitted.
func (e *entry) revoke(s *Seat) {
	if t := s.ticket; s.list == &e.granted && t.Lane != 0 {
		e.state.Adopt(t, 0)
		e.record(func(state *pace.State) { state.Adopt(t, 0) })
		e.flush()
	}
}

func (e *entry) logging() bool { return e.gate.settings.Store != nil && !e.gate.link.lost }

// record logs a change that has been made to e's state.
func (e *entry) record(change func(*pace.State)) {
	if e.logging() {
		e.share.log = append(e.share.log, change)
	}
}

// recordReply is record for a reply. It copies r only if there is a store.
func (e *entry) recordReply(at pace.Time, r pace.Reply, apply func(*pace.State, pace.Time, *pace.Reply)) {
	if e.logging() {
		kept := r
		e.record(func(state *pace.State) { apply(state, at, &kept) })
	}
}

// flush asks for the log to be stored, and returns a channel that is then closed.
func (e *entry) flush() <-chan struct{} {
	if !e.logging() {
		return nil
	}
	stored := make(chan struct{})
	e.share.waiters = append(e.share.waiters, stored)
	return stored
}

// release tells the first n waiters that there is no more to wait for.
func (sh *share) release(n int) {
	for _, stored := range sh.waiters[:n] {
		close(stored)
	}
	sh.waiters = sh.waiters[n:]
}

// takeTurns fits the slot that is due to s in with the other processes. It returns
// when s may go, or else when to look at the store again.
func (e *entry) takeTurns(now pace.Time, s *Seat, l *pace.Lane, due pace.Time) pace.Time {
	if !e.logging() {
		return due
	}
	at, me, lane := e.clock(now), e.gate.link.id(), laneID(l)
	yield := e.state.Yield(me, lane)
	if max(due, yield) <= at {
		return due
	}
	starved := now-max(s.since, e.share.grantedAt) >= starvedTime
	if starved && due-at < lookupGap && e.state.Reserve(at, me, lane, due) {
		e.share.dirty = true
	}
	poll := at + pollGap/2 + rand.N(pollGap)
	switch {
	case e.state.Reserved(at, me) && l.Busy():
		return min(max(due, yield), at+claimGap)
	case yield > at && due <= poll:
		return poll
	case l.Busy():
		return min(due, poll)
	case starved && !e.state.Reserved(at, me):
		due = max(due, poll) // many processes must not all wake for every slot
	}
	return min(due, at+lookupGap)
}
