package admit

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// A State describes one lane of one key. Package gate documents its fields.
type State struct {
	Key, Scope    string
	Target, Model string
	Cause         limit.Cause
	Until         time.Time // zero while it is open
	Broken        bool
	Pace          float64
	Waiting       int
	Quotas        []Quota
}

// A Quota has the fields of gate.Quota.
type Quota struct {
	Name        string
	Room, Limit int
	Reset       time.Time
}

// Snapshot returns the states of all keys, sorted.
func (g *Gate) Snapshot() (states []State) {
	g.keys.mu.Lock()
	g.keys.sweep(false)
	for _, e := range g.keys.all {
		states = e.describe(states)
	}
	g.keys.mu.Unlock()
	slices.SortFunc(states, func(a, b State) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Scope, b.Scope)) })
	return states
}

// describe appends a State for each limit that e has learned, and one for the callers
// under none if there are any, or no limits.
func (e *entry) describe(states []State) []State {
	e.Lock()
	defer e.Unlock()
	now, wall := e.Now(), time.Now()
	forServer := e.parked.len() + e.overBudget.len()
	lanes := slices.Collect(e.lanes.all)
	if len(lanes) == 0 || e.lanes.root.listed || forServer > 0 {
		lanes = append(lanes, e.lanes.root)
	}

	for _, l := range lanes {
		l.Advance(now)
		s := State{
			Key: e.key.String(), Scope: l.scopeText(), Target: e.target, Model: e.key.Label,
			Broken: e.server.Breaker.Open(), Pace: l.Pace(), Waiting: l.waiting.len(),
		}
		if gap := e.declared.Requests.Gap(); gap > 0 {
			s.Pace = min(cmp.Or(s.Pace, math.Inf(1)), 1/gap.Seconds())
		}
		hold := l.Next(now, oneOfEach)
		hold = hold.Later(limit.Hold{Until: e.server.Breaker.Until(), Cause: limit.Cause{Kind: limit.ByOutage}})
		if hold.Until > now {
			s.Cause = hold.Cause
		}
		if hold.Until > now && hold.Until != limit.Never && (hold.Cause.Kind != limit.ByPace || l.Paused()) {
			s.Until = wall.Add(hold.Until.Sub(now))
		}
		first := l.waiting.root
		if l == e.lanes.root {
			s.Waiting += forServer
			first = cmp.Or(e.parked.root, e.overBudget.root, first)
		}
		if first != nil {
			s.Cause = e.causeOf(now, first)
		}
		for _, q := range l.Quota.Facts() {
			s.Quotas = append(s.Quotas, Quota{q.Name, int(q.Left), int(q.Limit), wall.Add(q.ResetAt.Sub(now))})
		}
		states = append(states, s)
	}
	return states
}

// scopeText is the path that all of l's scope has in common.
func (l *lane) scopeText() (text string) {
	for _, segment := range l.path[:min(l.scope.Depth(), len(l.path))] {
		text += "/" + segment
	}
	return text
}

var plainWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:v\d{1,2}(?:alpha\d?|beta\d?)?|[a-z]{1,13}(?:[._-][a-z]{1,13})?)$`)
})

// plainWords returns the segments of path, with a star for any that may be a token.
func plainWords(path string) []string {
	words := make([]string, 0, 4)
	for segment := range strings.SplitSeq(path, "/") {
		switch {
		case segment == "" || len(words) == limit.MaxDepth:
		case plainWord().MatchString(segment):
			words = append(words, strings.Clone(segment))
		default:
			words = append(words, "*")
		}
	}
	return words
}
