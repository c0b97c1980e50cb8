package loop

import (
	"math"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// LongestDelay bounds every setting and hint, so that sums cannot overflow.
	LongestDelay = 365 * 24 * time.Hour

	// maxHintJitter is wide enough to spread a crowd, and small beside a long hint.
	maxHintJitter = 2 * time.Second
)

// A Wait is the pause before one retry.
type Wait struct {
	Backoff  time.Duration // with jitter
	Hint     time.Duration // with jitter; 0 without a hint
	Floor    time.Duration // the hint without jitter
	Unspread time.Duration // the backoff without jitter
}

// Duration is the length of the pause.
func (w Wait) Duration() time.Duration { return max(w.Backoff, w.Hint) }

// limit names the hint as the cause of w, unless that is the backoff.
func (w Wait) limit() limit.Cause {
	if w.Floor > 0 && w.Hint >= w.Backoff {
		return limit.Cause{Kind: limit.ByHint}
	}
	return limit.Cause{}
}

// after is what is left of w after some time.
func (w Wait) after(d time.Duration) Wait {
	return Wait{max(w.Backoff-d, 0), max(w.Hint-d, 0), max(w.Floor-d, 0), max(w.Unspread-d, 0)}
}

// Wait is the wait formula: the pause before retry n, counted from 1, given a
// hint (0 for none) and a random number in [0, 1).
func (r *Rules) Wait(n int, hint time.Duration, random float64) Wait {
	base := r.backoff(n)
	w := Wait{
		Unspread: base,
		Backoff:  between(base-r.halfBand(base), min(base+r.halfBand(base), r.MaxDelay), random),
		Floor:    r.floor(hint),
	}
	top := w.Floor + min(r.halfBand(w.Floor), maxHintJitter)
	if r.CapHints && (top > r.MaxDelay || hint > r.MaxDelay) {
		top = r.MaxDelay
	}
	w.Hint = between(w.Floor, top, random)
	return w
}

// Fit checks w against what is left of MaxWait and the time to the deadline.
// It drops jitter that does not fit, and gives a reason if that is not enough.
func (w Wait) Fit(maxWait, toDeadline time.Duration) (Wait, Reason) {
	if w.Floor > max(maxWait, 0) { // a queue can overrun MaxWait by a moment
		return w, WaitTooLong
	}
	if w.Hint > maxWait || w.Hint >= toDeadline {
		w.Hint = w.Floor
	}
	if w.Backoff >= toDeadline {
		w.Backoff = w.Unspread
	}
	if w.Duration() >= toDeadline {
		return w, Deadline
	}
	return w, ""
}

// backoff is InitialDelay × Multiplier^(n−1), saturating at MaxDelay.
func (r *Rules) backoff(n int) time.Duration {
	if r.InitialDelay == 0 {
		return 0 // and not 0 × Inf
	}
	grown := float64(r.InitialDelay) * math.Pow(r.Multiplier, float64(n-1))
	if grown >= float64(r.MaxDelay) {
		return r.MaxDelay
	}
	return min(time.Duration(grown), r.MaxDelay)
}

// backoffs adds up the longest that so many backoffs may be, from that of retry n on.
func (r *Rules) backoffs(n, count int) (sum time.Duration) {
	for ; count > 0; n, count = n+1, count-1 {
		d := r.backoff(n)
		if d == r.backoff(n+1) {
			return sum + time.Duration(min(float64(count)*float64(d+r.halfBand(d)), float64(LongestDelay)))
		}
		sum = min(sum+d+r.halfBand(d), LongestDelay)
	}
	return sum
}

// floor is the shortest wait that hint allows. A capped hint has its floor at
// the bottom of the band under MaxDelay, so that its callers stay spread.
func (r *Rules) floor(hint time.Duration) time.Duration {
	if r.CapHints && hint > r.MaxDelay {
		return r.MaxDelay - r.halfBand(r.MaxDelay)
	}
	return min(max(hint, 0), LongestDelay)
}

func (r *Rules) halfBand(d time.Duration) time.Duration {
	return time.Duration(float64(d) * r.Jitter / 2)
}

func between(low, high time.Duration, random float64) time.Duration {
	return min(low+time.Duration(float64(high-low)*random), high)
}
