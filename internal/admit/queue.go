package admit

import (
	"cmp"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

// seniority is how much waiting makes up for a worse place in the order, so that
// a stream of new callers starves nobody.
const seniority = 10 * time.Second

// A queue is the callers of one lane, or those that wait for the retry budget.
type queue struct {
	lane pace.LaneID
	path string // one that took the lane, to spell out its scope

	// byLeft holds the callers with one, two and more attempts left, oldest first.
	byLeft [3]list
	// resting holds those that sit out their own wait, and will be back.
	resting list
	spell   *spell // nil if the lane is in none

	// No caller's deadline is before soonest. Their turns were last checked when
	// there were checkedLen of them, and the last was due at checked.
	soonest, checked pace.Time
	checkedLen       int
}

func (q *queue) len() int { return q.byLeft[0].len + q.byLeft[1].len + q.byLeft[2].len }

// occupied reports whether anyone waits in q, or will be back.
func (q *queue) occupied() bool { return q.len()+q.resting.len > 0 }

func (q *queue) listFor(s *Seat) *list {
	if q.len() == 0 || s.deadline < q.soonest {
		q.soonest = s.deadline
	}
	return &q.byLeft[rank(s.need.AttemptsLeft)]
}

func rank(attemptsLeft int) int { return min(max(attemptsLeft, 1), 3) - 1 }

// aheadOfRetry counts the callers that a retry cannot hope to overtake.
func (q *queue) aheadOfRetry(attemptsLeft int, order pace.Order) int {
	switch r := rank(attemptsLeft); {
	case r == 0 && order != pace.MostFirst:
		return q.byLeft[0].len
	case r == 1 && order == pace.FewestFirst:
		return q.byLeft[0].len + q.byLeft[1].len
	}
	return q.len()
}

// head returns the caller that goes next, or nil.
func (q *queue) head(order pace.Order) *Seat {
	last, fewer, more := q.byLeft[0].first, q.byLeft[1].first, q.byLeft[2].first
	switch {
	case order == pace.MostFirst:
		// A guess is likely to be refused, so having waited is no reason to make it.
		return cmp.Or(more, fewer, last)
	case last != nil && last.tried:
		return last // it has had its turn before, so it overtakes nobody
	case order == pace.FewestFirst:
		return prefer(last, prefer(fewer, more))
	}
	return prefer(last, prefer(more, fewer))
}

// prefer returns a, unless b has waited much longer.
func prefer(a, b *Seat) *Seat {
	if a == nil || b != nil && b.since+seniority < a.since {
		return b
	}
	return a
}

// all yields the callers, those with the fewest attempts left first.
func (q *queue) all(yield func(*Seat) bool) {
	for i := range q.byLeft {
		for s := range q.byLeft[i].all {
			if !yield(s) {
				return
			}
		}
	}
}
