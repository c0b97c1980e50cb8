package admit

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// sync makes sure that a syncer is running. There is one for each key at most, so
// however many callers wait, the store sees one operation at a time.
func (e *entry) sync() {
	if sh := &e.share; !sh.running {
		sh.running = true
		go e.syncer()
	}
}

// syncer plans and swaps until the store agrees and there is no more to do.
func (e *entry) syncer() {
	g, sh := e.gate, &e.share
	key := e.key.digest()
	g.mu.Lock()
	defer g.mu.Unlock()

	for conflicts := 0; !g.link.lost; {
		now := g.now()
		// The store's clock must be known before a time is written to it.
		if sh.readAt != 0 {
			next, current := e.plan(now), !e.needsLookup(now)
			done := current && !sh.dirty && len(sh.waiters) == 0
			if done {
				e.commit()
			}
			if current {
				e.settle(now, next)
			}
			if done {
				sh.running = false
				return
			}
		}
		agreed, err := e.exchange(key)
		switch {
		case err != nil:
			g.link.lose(g.now(), key, err)
		case agreed:
			conflicts = 0
		default:
			conflicts++
			e.yieldTo(conflicts)
		}
	}

	// What was planned stands, and the entry goes on alone.
	e.commit()
	sh.release(len(sh.waiters))
	sh.apart = sh.apart || len(sh.log) > 0
	sh.running, sh.dirty, sh.log = false, false, nil
	e.advance(g.now())
}

func (e *entry) needsLookup(now pace.Time) bool {
	sh := &e.share
	return sh.poll || now-sh.readAt >= lookupGap && (len(e.newcomers) > 0 || e.granted.len > 0 || len(sh.log) > 0)
}

// exchange does one operation on the store, without the lock. It reports whether
// the store had the state that the plan was made on.
func (e *entry) exchange(key Digest) (agreed bool, err error) {
	g, sh := e.gate, &e.share
	var value []byte
	var logged, waiters int
	if sh.readAt != 0 && (sh.dirty || sh.apart || len(sh.log) > 0 || len(sh.waiters) > 0) {
		if value, err = e.state.Encode(); err != nil {
			return false, err
		}
		logged, waiters = len(sh.log), len(sh.waiters)
	}
	began, version := g.now(), sh.version
	ttl := lifetime(&e.state, e.clock(began))

	g.mu.Unlock()
	found, err := g.swap(key, version, value, ttl)
	g.mu.Lock()

	if err != nil {
		return false, err
	}
	now := g.now()
	// The store read its clock at some time during the operation.
	offset := min(max(sh.offset, storeTime(found)-now), storeTime(found)-began)
	if sh.readAt == 0 {
		e.shift(offset - sh.offset)
	}
	sh.offset = offset
	sh.version, sh.readAt, sh.unasked, sh.poll = found.Version, now, 0, false
	if !found.Matched {
		e.adopt(now, found)
		return false, nil
	}

	if sh.rubbish {
		sh.rubbish = false
		g.link.tell(nil)
	}
	sh.release(waiters)
	if e.granted.len > 0 {
		sh.grantedAt = now
	}
	sh.log, sh.dirty = sh.log[logged:], false
	sh.apart = sh.apart && value == nil
	e.commit()
	return true, nil
}

// shift moves what e learned before it first reached the store to the store's clock.
func (e *entry) shift(d time.Duration) {
	e.state.Shift(d)
	for s := range e.flying.all {
		s.ticket.At += d
	}
	if sh := &e.share; len(sh.log) > 0 {
		sh.log, sh.apart = nil, true // its times are on the old clock
	}
}

// adopt replaces e's state with what another process has stored, takes back the
// plan, and replays the log. If the store holds nothing of use, e's state stands.
func (e *entry) adopt(now pace.Time, found Stored) {
	g, sh := e.gate, &e.share
	if found.Version == "" {
		return
	}
	state, err := pace.Decode(found.Value, e.clock(now))
	if err != nil {
		if !sh.rubbish {
			g.link.tell(fmt.Errorf("the store holds a value that is no gate's state, and will be replaced: %w", err))
		}
		sh.rubbish, sh.dirty = true, true
		return
	}

	if sh.apart && state.Touched() < e.state.Touched() {
		sh.dirty = true // the store has missed what happened while it was lost
		return
	}

	e.state, sh.dirty, sh.apart = state, false, false
	if rate := g.settings.Rate; rate.N > 0 {
		e.state.Declare(e.clock(now), rate)
	}
	sh.othersAt = max(sh.othersAt, now-(e.clock(now)-state.Touched()))
	for _, change := range sh.log {
		change(&e.state)
	}
	for s := e.granted.last; s != nil; s = e.granted.last {
		s.unlink()
		e.queueOf(e.state.Route(s.path), s.path).listFor(s).pushFront(s)
	}
	e.reroute()
}

// yieldTo pauses, without the lock, after repeated conflicts, so that processes
// which keep colliding fall out of step.
func (e *entry) yieldTo(conflicts int) {
	if conflicts < 3 {
		return
	}
	e.gate.mu.Unlock()
	defer e.gate.mu.Lock()
	time.Sleep(rand.N(min(time.Duration(conflicts)*time.Millisecond, claimGap)))
}
