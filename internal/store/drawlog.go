package store

import (
	"slices"
	"time"
)

// MaxAmount bounds the amounts of a draw, so that a full log's sum fits an int64, and each
// amount is exact in the JSON that Redis's Lua writes.
const MaxAmount = 1e14 - 1

// A drawLog is what was granted under one name, the oldest first.
type drawLog []entry

type entry struct {
	Amount int64         `json:"amount"`
	Age    time.Duration `json:"age"`
	Keep   time.Duration `json:"keep"`
}

func (e entry) life() time.Duration { return e.Keep - e.Age }

func (l drawLog) life() time.Duration {
	var most time.Duration
	for _, e := range l {
		most = max(most, e.life())
	}
	return most
}

func (l drawLog) valid() bool {
	invalid := func(e entry) bool {
		return e.Amount <= 0 || e.Amount > MaxAmount || !inBounds(e.Age) || !inBounds(e.Keep)
	}
	return len(l) <= MaxEntries && !slices.ContainsFunc(l, invalid)
}

func (l drawLog) after(passed time.Duration) drawLog {
	for i := range l {
		l[i].Age += passed
	}
	return slices.DeleteFunc(l, func(e entry) bool { return e.life() <= 0 })
}

func (l drawLog) draw(d Draw) (drawLog, Result) {
	window, room := Bounded(d.Window), min(d.Room, MaxAmount)
	var drawn int64
	for _, e := range l {
		if e.Age < window {
			drawn += e.Amount
		}
	}
	granted := max(min(d.Most, max(room, 0)-drawn), 0)
	if granted < d.Least {
		return l, Result{Wait: l.untilSumIs(max(room, 0)-d.Least, drawn, window), Drawn: drawn}
	}
	if granted > 0 {
		l = append(l, entry{Amount: granted, Keep: max(Bounded(d.Keep), window)})
	}
	if len(l) > MaxEntries {
		l = l.merge()
	}
	return l, Result{Granted: granted, Drawn: drawn + granted}
}

// untilSumIs returns when the window's sum, now drawn, will be down to target; or, if it never
// will, the window.
func (l drawLog) untilSumIs(target, drawn int64, window time.Duration) time.Duration {
	for _, e := range l {
		if e.Age >= window {
			continue
		}
		drawn -= e.Amount
		if drawn <= target {
			return window - e.Age
		}
	}
	return window
}

// merge moves one entry into the next, which can only delay a later draw. It takes the entry
// whose neighbours are closest. Taking the closest pair would move one sum along for ever.
func (l drawLog) merge() drawLog {
	span := func(i int) time.Duration { return l[i-1].Age - l[i+1].Age }
	best := 1
	for i := 2; i < len(l)-1; i++ {
		if span(i) < span(best) {
			best = i
		}
	}
	next := &l[best+1]
	next.Amount = min(next.Amount+l[best].Amount, MaxAmount)
	next.Keep = max(next.Keep, l[best].Keep)
	return slices.Delete(l, best, best+1)
}
