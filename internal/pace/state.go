package pace

import (
	"cmp"
	"slices"
	"time"
)

// maxLanes bounds a State against a server that names a new quota every time.
const maxLanes = 32

// A State is all that callers with one key share. The zero State holds nobody.
// Methods that take a *Lane accept nil, for a request that no lane covers.
type State struct {
	Lanes []*Lane `json:"lanes,omitempty"`
	// RateAt is when the declared rate allows the next send.
	RateAt Time  `json:"rate_at,omitempty"`
	Claim  claim `json:"claim,omitzero"`
}

// Route returns the lane that a request for path takes: the one with the longest
// scope that covers it, and of equals the one that was heard of last.
func (s *State) Route(path string) (best *Lane) {
	for _, l := range s.Lanes {
		if l.Scope.covers(path) && (best == nil ||
			cmp.Or(cmp.Compare(len(l.Scope), len(best.Scope)), cmp.Compare(l.HeardAt, best.HeardAt)) >= 0) {
			best = l
		}
	}
	return best
}

// Lane returns the lane with the given ID, or nil.
func (s *State) Lane(id LaneID) *Lane {
	for _, l := range s.Lanes {
		if l.ID == id {
			return l
		}
	}
	return nil
}

// Advance lets time pass: old sends count as admitted, and idle lanes go. A hold
// that is awaited stays, however long. It reports whether the routes may have changed.
func (s *State) Advance(now Time, awaited bool) (rerouted bool) {
	before := len(s.Lanes)
	s.Lanes = slices.DeleteFunc(s.Lanes, func(l *Lane) bool { return now >= l.expiry() && (!awaited || now >= l.idleAt()) })
	for _, l := range s.Lanes {
		l.advance(now)
	}
	return len(s.Lanes) != before
}

// Expiry is when s will be as good as the zero State, if it is left alone.
func (s *State) Expiry() Time {
	at := s.RateAt
	for _, l := range s.Lanes {
		at = max(at, l.expiry())
	}
	return at
}

// Touched is the time of the last send or reply that s has recorded.
func (s *State) Touched() (at Time) {
	for _, l := range s.Lanes {
		at = max(at, l.HeardAt, l.SentAt)
	}
	return at
}

// Limiting reports whether s would hold a herd that came now.
func (s *State) Limiting(now Time) bool {
	return s.RateAt > now || slices.ContainsFunc(s.Lanes, func(l *Lane) bool {
		return now < l.expiry() && (l.paced(now) || l.heldUntil(now) > now)
	})
}

// Next is when c may send through l, unless a reply changes that first.
func (s *State) Next(now Time, l *Lane, c Caller, rate Rate) Time {
	if l == nil {
		return rate.due(s.RateAt)
	}
	return max(rate.due(s.RateAt), l.next(now, c))
}

// Send records that c sends through l.
func (s *State) Send(now Time, l *Lane, c Caller, rate Rate) Ticket {
	s.RateAt = rate.after(s.RateAt, now)
	if l == nil {
		return Ticket{At: now, Lone: c.Lone}
	}
	return l.send(now, c)
}

// Declare keeps a slower rate, which another process declared, from holding this
// one for longer than its own would.
func (s *State) Declare(now Time, rate Rate) { s.RateAt = min(s.RateAt, now+rate.gap()) }

// Shift moves s to a clock that is d ahead.
func (s *State) Shift(d time.Duration) {
	shift := func(times ...*Time) {
		for _, t := range times {
			if *t != 0 {
				*t += d
			}
		}
	}
	shift(&s.RateAt, &s.Claim.Until)
	for _, l := range s.Lanes {
		q, c, t := &l.Quota, &l.Closure, &l.Trial
		shift(&l.HeardAt, &l.SentAt, &l.StrainAt, &l.Flights.AgedTo, &q.ResetAt, &q.ReadAt, &q.SlowFrom,
			&c.Since, &c.Until, &c.OpenedAt, &t.TurnAt, &t.Sample.Since, &t.AsideUntil)
		for i := range l.Flights.Batches {
			shift(&l.Flights.Batches[i].At)
		}
	}
}

// Adopt moves a send that is in flight to the lane that now covers it.
func (s *State) Adopt(t Ticket, id LaneID) Ticket {
	if old := s.Lane(t.Lane); old != nil {
		old.Flights.remove(t.At)
	}
	t = Ticket{At: t.At, Lone: t.Lone}
	if l := s.Lane(id); l != nil {
		t.Lane = id
		l.depart(t.At)
	}
	return t
}

// Place makes sure that the limit which r shows, if any, has a lane that covers
// r's path. It reports whether that changed the routes, in which case the sends
// in flight must be adopted before [State.Learn]. It takes from r a quota that
// is no more than a hint.
func (s *State) Place(now Time, r *Reply) (rerouted bool) {
	before := s.Route(r.Path)
	if before != nil && r.Result == Refused && r.Quota != nil && r.Quota.anonymous() && before.ID != r.Quota.lane() {
		// In a lane of its own, what this teaches would be bypassed after the next success.
		r.Quota = nil
	}
	id := unnamed
	switch {
	case r.Quota != nil:
		id = r.Quota.lane()
	case r.Result != Refused:
		return false
	case before != nil:
		id = before.ID
	}

	l := s.Lane(id)
	if l == nil {
		l, rerouted = s.add(id, r.Path), true
	}
	if depth := l.Scope.shared(r.Path); depth < len(l.Scope) {
		l.widen(depth)
		rerouted = true
	}
	l.HeardAt = max(l.HeardAt, now)
	return rerouted || s.Route(r.Path) != before
}

func (s *State) add(id LaneID, path string) *Lane {
	if len(s.Lanes) >= maxLanes {
		slices.SortFunc(s.Lanes, func(a, b *Lane) int { return cmp.Compare(b.HeardAt, a.HeardAt) })
		s.Lanes = s.Lanes[:maxLanes-1]
	}
	l := &Lane{ID: id, Scope: scopeOf(path)}
	s.Lanes = append(s.Lanes, l)
	return l
}

// Learn takes in a reply that has been placed.
func (s *State) Learn(now Time, r *Reply) {
	sender := s.Lane(r.Ticket.Lane)
	counted := sender != nil && sender.land(r.Ticket)

	l := sender
	switch {
	case r.Quota != nil:
		l = s.Lane(r.Quota.lane())
	case r.Result == Refused:
		l = s.Route(r.Path)
	}
	if sender != nil && sender != l {
		// Its quota would otherwise wait for a reading that never comes.
		sender.lapse(now)
	}
	if l != nil {
		l.learn(now, r, counted && sender == l)
	}
}

// Turn is the soonest that a caller can go through l with others ahead of it.
// It errs on the early side, since a caller gives up on its word.
func (s *State) Turn(now Time, l *Lane, ahead int, rate Rate) Time {
	at := max(now, rate.due(s.RateAt)) + scale(rate.gap(), float64(ahead))
	if l != nil {
		at = max(at, l.turn(now, ahead))
	}
	return at
}

// A Status describes a lane for people.
type Status struct {
	Until Time    // when it opens; zero if it is open
	Pace  float64 // sends a second; zero for no bound
}

// Status describes l.
func (s *State) Status(now Time, l *Lane, rate Rate) (status Status) {
	gap := rate.gap()
	if l != nil {
		until := l.heldUntil(now)
		if l.paced(now) {
			gap, until = max(gap, l.Window.gap()), max(until, l.Closure.Until)
		}
		if until > now {
			status.Until = until
		}
	}
	if gap > 0 {
		status.Pace = float64(time.Second) / float64(gap)
	}
	return status
}
