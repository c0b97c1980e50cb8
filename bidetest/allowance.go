package bidetest

import (
	"math"
	"time"
)

// An Algorithm is the way a [Limiter] counts requests. Refused requests never
// count. It is a plain value, safe for concurrent use.
type Algorithm int

const (
	// FixedWindow accepts Limit requests in each Window. The windows follow one
	// another from the first request.
	FixedWindow Algorithm = iota
	// SlidingWindow accepts Limit requests in any span of one Window.
	SlidingWindow
	// TokenBucket starts with Burst tokens, and gains Limit in each Window.
	TokenBucket
)

// An allowance counts requests or tokens against one limit. It may be overdrawn.
type allowance struct {
	algorithm Algorithm
	limit     int // in each window; 0 for none
	size      int // the most that it holds
	window    time.Duration

	used  float64
	now   time.Time
	start time.Time   // of a fixed window
	taken []time.Time // in a sliding window, which counts only in ones
}

// advance gives back what has come due by now, which must not go backwards.
func (a *allowance) advance(now time.Time) {
	switch a.algorithm {
	case FixedWindow:
		if a.start.IsZero() {
			a.start = now
		}
		if elapsed := now.Sub(a.start); elapsed >= a.window {
			a.start, a.used = a.start.Add(elapsed.Truncate(a.window)), 0
		}
	case SlidingWindow:
		for len(a.taken) > 0 && now.Sub(a.taken[0]) >= a.window {
			a.taken = a.taken[1:]
		}
		a.used = float64(len(a.taken))
	case TokenBucket:
		a.used = max(a.used-float64(now.Sub(a.now))*a.perNanosecond(), 0)
	}
	a.now = now
}

func (a *allowance) perNanosecond() float64 { return float64(a.limit) / float64(a.window) }

func (a *allowance) take(n float64) {
	a.used += n
	if a.algorithm == SlidingWindow {
		a.taken = append(a.taken, a.now)
	}
}

// until returns the time until there is room for n.
func (a *allowance) until(n int) time.Duration {
	short := a.used + float64(n-a.size)
	switch {
	case a.limit == 0 || short <= 0:
		return 0
	case a.algorithm == FixedWindow:
		return a.window - a.now.Sub(a.start)
	case a.algorithm == SlidingWindow:
		return a.window - a.now.Sub(a.taken[int(short)-1])
	}
	return time.Duration(math.Round(short / a.perNanosecond()))
}

func (a *allowance) untilFull() time.Duration { return a.until(a.size) }

func (a *allowance) remaining() int {
	n := max(int(float64(a.size)-a.used), 0)
	if n < a.size && a.until(n+1) == 0 {
		return n + 1 // it lacks only a rounding error
	}
	return n
}
