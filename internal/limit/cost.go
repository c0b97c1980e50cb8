package limit

// A Unit is what a quota counts.
type Unit uint8

// The units. Those before InFlight are the parts of a [Load].
const (
	Unstated Unit = iota // whatever the caller's cost is in
	Requests
	Tokens // or any other measure of a request's size, such as bytes
	InputTokens
	OutputTokens
	InFlight // requests at once
)

// maxCost keeps the sum of a queue's costs in range.
const maxCost = 1 << 40

// A Cost is what one attempt takes from each kind of quota.
type Cost struct {
	Units                 int // from a quota that does not state its unit
	Tokens, Input, Output int
}

// A Load is the cost of some attempts together, in each unit.
type Load [InFlight]int64

// Load returns the load of one attempt.
func (c Cost) Load() Load {
	l := Load{Unstated: int64(c.Units), Requests: 1, Tokens: int64(c.Tokens), InputTokens: int64(c.Input), OutputTokens: int64(c.Output)}
	for unit, n := range l {
		l[unit] = min(max(n, 0), maxCost)
	}
	return l
}

// Plus returns the sum of l and m.
func (l Load) Plus(m Load) Load {
	for unit := range l {
		l[unit] += m[unit]
	}
	return l
}

// add adds m so many times, which may be -1. No part of l falls below 0.
func (l *Load) add(m *Load, times int64) {
	for unit := range l {
		l[unit] = max(l[unit]+times*m[unit], 0)
	}
}

// Count is the number of attempts in l.
func (l Load) Count() int { return int(l[Requests]) }
