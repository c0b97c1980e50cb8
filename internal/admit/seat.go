package admit

import (
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// spareSeats is how many seats a gate keeps for reuse, so that calls do not allocate.
const spareSeats = 256

// A Seat is one call's place at a gate, from its start to its end. Only that call
// may use it, and not after [Seat.Finish] or [Seat.Leave].
type Seat struct {
	entry *entry
	path  string

	list       *list
	prev, next *Seat

	ticket  pace.Ticket // of the attempt in flight
	tried   bool        // an attempt has gone
	agreed  bool        // the store agreed to the ticket, and must hear of its reply
	refusal refusal
	waiter
}

// An Answer is how an attempt went.
type Answer struct {
	Result pace.Result
	Hint   time.Duration
	Quota  *pace.Reading
	// Healthy is set if the reply shows a working server, and so refills the budget.
	Healthy bool
}

// An Outlook is what a call that has failed can expect of its retry.
type Outlook struct {
	// BudgetSpent is set if the budget would refuse it.
	BudgetSpent bool
	// Crowded is set if it will be released at the gate's pace, among others.
	Crowded bool
	// Turn is the soonest that it could go.
	Turn time.Duration
	// Stored is for [Gate.Await].
	Stored <-chan struct{}
}

func (g *Gate) seat(now pace.Time, key *Key, path string) (s *Seat) {
	if n := len(g.spare); n > 0 {
		s, g.spare = g.spare[n-1], g.spare[:n-1]
	} else {
		s = new(Seat)
	}
	e := g.entry(now, key)
	s.entry, s.path = e, path
	e.usedAt = now
	if e.seats++; e.seats > 1 {
		e.crowdAt = now
	}
	return s
}

func (s *Seat) depart() {
	s.tried = true
	s.entry.flying.pushBack(s)
}

// Report tells the gate of an attempt after which the call may go on.
func (s *Seat) Report(a Answer, attemptsLeft int) Outlook {
	e := s.entry
	e.gate.mu.Lock()
	defer e.gate.mu.Unlock()
	now := e.gate.now()
	stored := e.land(s, a)
	o := Outlook{BudgetSpent: e.budget.Outage(now), Stored: stored}

	at, lane := e.clock(now), e.state.Route(s.path)
	q := e.queueOf(lane, s.path)
	ahead := q.aheadOfRetry(attemptsLeft, lane.Order(at)) + q.resting.len
	o.Turn = e.state.Turn(at, lane, ahead, e.gate.settings.Rate) - at
	o.Crowded = q.occupied() && lane.Room(at) == 0
	s.unlink()
	q.resting.pushBack(s)
	return o
}

// Finish tells the gate of a call's last attempt, and gives up the seat. Its
// result is for [Gate.Await].
func (s *Seat) Finish(a Answer) <-chan struct{} {
	e := s.entry
	g := e.gate
	g.mu.Lock()
	stored := e.land(s, a)
	if s.list != nil {
		s.resolve(Left) // it may even be queued, if a hook panicked
	}
	if e.seats--; e.seats > 0 && len(e.state.Lanes) > 0 {
		e.crowdAt = g.now()
	}
	if *s = (Seat{}); len(g.spare) < spareSeats {
		g.spare = append(g.spare, s)
	}
	g.mu.Unlock()
	return stored
}

// Leave gives up the seat. An attempt that was not reported teaches nothing.
func (s *Seat) Leave() { s.Finish(Answer{}) }
