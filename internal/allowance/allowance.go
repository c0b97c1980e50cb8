// Package allowance counts requests or tokens as a server's rate limiter does. The
// simulated servers of bidetest and of the gauntlet are built on it.
package allowance

import (
	"math"
	"slices"
	"sort"
	"time"
)

// An Algorithm is the way in which what was taken comes back.
type Algorithm int

// The algorithms.
const (
	FixedWindow   Algorithm = iota // all at once, when the window ends
	SlidingWindow                  // each a window after it was taken
	TokenBucket                    // evenly, Limit in each window
)

// An Allowance counts against one limit. It may be overdrawn. It is not safe for concurrent use.
type Allowance struct {
	Algorithm Algorithm
	Limit     int // in each window; 0 for none
	Size      int // the most that it holds
	Window    time.Duration
	Start     time.Time // of a fixed window; zero for the first Advance
	Used      float64
	Now       time.Time // of the last Advance

	loans []loan // of a sliding window, the first to end first
}

type loan struct {
	amount float64
	ends   time.Time
}

// Advance gives back what has come due by now, which must not go backwards.
func (a *Allowance) Advance(now time.Time) {
	switch a.Algorithm {
	case FixedWindow:
		if a.Start.IsZero() {
			a.Start = now
		}
		if elapsed := now.Sub(a.Start); elapsed >= a.Window {
			a.Start, a.Used = a.Start.Add(elapsed.Truncate(a.Window)), 0
		}
	case SlidingWindow:
		for len(a.loans) > 0 && !a.loans[0].ends.After(now) {
			a.Used -= a.loans[0].amount
			a.loans = a.loans[1:]
		}
	case TokenBucket:
		a.Used = max(a.Used-float64(now.Sub(a.Now))*a.perNanosecond(), 0)
	}
	a.Now = now
}

func (a *Allowance) perNanosecond() float64 { return float64(a.Limit) / float64(a.Window) }

// Take uses n, whether or not there is room.
func (a *Allowance) Take(n float64) { a.TakeFor(n, a.Window) }

// TakeFor is Take, but a sliding window gets n back after d. That makes it a limit on concurrency.
func (a *Allowance) TakeFor(n float64, d time.Duration) {
	a.Used += n
	if a.Algorithm == SlidingWindow {
		ends := a.Now.Add(d)
		i := sort.Search(len(a.loans), func(i int) bool { return a.loans[i].ends.After(ends) })
		a.loans = slices.Insert(a.loans, i, loan{n, ends})
	}
}

// Until returns the time until there is room for n.
func (a *Allowance) Until(n int) (wait time.Duration) {
	short := a.Used + float64(n-a.Size)
	switch {
	case a.Limit == 0 || short <= 0:
		return 0
	case a.Algorithm == FixedWindow:
		return a.Window - a.Now.Sub(a.Start)
	case a.Algorithm == TokenBucket:
		return time.Duration(math.Round(short / a.perNanosecond()))
	}
	for i := 0; short > 0 && i < len(a.loans); i++ {
		short -= a.loans[i].amount
		wait = a.loans[i].ends.Sub(a.Now)
	}
	return wait
}

// UntilFull returns the time until nothing is used.
func (a *Allowance) UntilFull() time.Duration { return a.Until(a.Size) }

// Remaining returns how many there is room for.
func (a *Allowance) Remaining() int {
	n := max(int(float64(a.Size)-a.Used), 0)
	if n < a.Size && a.Until(n+1) == 0 {
		return n + 1 // it lacks only a rounding error
	}
	return n
}
