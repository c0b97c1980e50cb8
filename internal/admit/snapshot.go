package admit

import (
	"cmp"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// A State has the fields of gate.State.
type State struct {
	Key     string
	Scope   string
	Open    bool
	Until   time.Time
	Pace    float64
	Waiting int
}

// Snapshot returns the states of all keys, sorted.
func (g *Gate) Snapshot() []State {
	g.mu.Lock()
	now := g.now()
	g.keys.sweep(now, false)
	var states []State
	for _, e := range g.keys.all {
		states = e.describe(now, states)
	}
	g.mu.Unlock()

	slices.SortFunc(states, func(a, b State) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Scope, b.Scope)) })
	return states
}

// describe appends a State for each lane, and one for the callers outside them if
// there are any, or no lanes.
func (e *entry) describe(now pace.Time, states []State) []State {
	at := e.clock(now)
	state := func(l *pace.Lane) State {
		status := e.state.Status(at, l, e.gate.settings.Rate)
		s := State{Key: e.key.String(), Open: status.Until == 0, Pace: status.Pace}
		if !s.Open {
			s.Until = time.Now().Add(status.Until - at)
		}
		for _, q := range e.queues {
			if q.lane == laneID(l) {
				s.Waiting = q.len()
				if l != nil {
					s.Scope = l.ScopeText(q.path)
				}
			}
		}
		return s
	}
	for _, l := range e.state.Lanes {
		states = append(states, state(l))
	}
	rest := state(nil)
	if e.debtors != nil {
		rest.Waiting += e.debtors.len()
	}
	if rest.Waiting > 0 || len(e.state.Lanes) == 0 {
		states = append(states, rest)
	}
	return states
}
