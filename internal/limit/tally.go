package limit

import (
	"cmp"
	"slices"
	"time"
)

// An entry is the sends that left at about one time.
type entry struct {
	At   Time
	Load Load
}

// A tally is some sends, by the time that they left. The gate keeps one of those
// that are unanswered, and one of those that still count against a window.
type tally struct {
	entries []entry // oldest first
	total   Load
}

// index returns the first entry at or after the given time.
func (t *tally) index(at Time) (int, bool) {
	switch latest := t.latest(); {
	case at > latest:
		return len(t.entries), false
	case at == latest && latest != 0:
		return len(t.entries) - 1, true
	}
	return slices.BinarySearchFunc(t.entries, at, func(e entry, at Time) int { return cmp.Compare(e.At, at) })
}

// add records a send.
func (t *tally) add(at Time, load Load) {
	t.total.add(&load, 1)
	i, found := t.index(at)
	switch {
	case found:
		t.entries[i].Load.add(&load, 1)
	case i == len(t.entries):
		t.entries = append(t.entries, entry{at, load})
	default:
		t.entries = slices.Insert(t.entries, i, entry{at, load})
	}
}

// addWithin is add for a tally that must stay small: sends that left within grain of
// each other become one entry, with the time of the last.
func (t *tally) addWithin(grain time.Duration, at Time, load Load) {
	i, _ := t.index(at)
	slice := func(at Time) Time { return at / Time(max(grain, 1)) }
	switch {
	case i < len(t.entries) && slice(t.entries[i].At) == slice(at):
		at = t.entries[i].At
	case i > 0 && slice(t.entries[i-1].At) == slice(at):
		t.entries[i-1].At = at
	}
	t.add(at, load)
}

// remove takes out a send that left at the given time, from the entry that it was added to.
func (t *tally) remove(at Time, load Load) {
	i, _ := t.index(at)
	if i == len(t.entries) {
		return
	}
	e := &t.entries[i]
	t.total.add(&load, -1)
	e.Load.add(&load, -1)
	switch {
	case e.Load.Count() > 0:
	case len(t.entries) == 1:
		t.entries = t.entries[:0]
	case i == 0:
		t.entries = t.entries[1:] // replies mostly come in order, and this moves nothing
	default:
		t.entries = slices.Delete(t.entries, i, i+1)
	}
}

// from returns the entries at or after the given time.
func (t *tally) from(at Time) []entry {
	i, _ := t.index(at)
	return t.entries[i:]
}

// between sums the sends that left at or after from, and before to.
func (t *tally) between(from, to Time) (sum Load) {
	for _, e := range t.from(from) {
		if e.At >= to {
			break
		}
		sum.add(&e.Load, 1)
	}
	return sum
}

func (t *tally) since(at Time) Load { return t.between(at, Never) }

// forget drops the sends that left before the given time.
func (t *tally) forget(before Time) {
	if len(t.entries) > 0 && t.entries[0].At < before {
		old := t.between(0, before)
		t.total.add(&old, -1)
		t.entries = t.from(before)
	}
}

// latest is zero if there is no send.
func (t *tally) latest() Time {
	if len(t.entries) == 0 {
		return 0
	}
	return t.entries[len(t.entries)-1].At
}

// reaches returns the time of the send with which those since from add up to amount;
// zero if there is no amount, and Never if they do not.
func (t *tally) reaches(from Time, unit Unit, amount float64) Time {
	if amount <= 0 {
		return 0
	}
	for _, e := range t.from(from) {
		amount -= float64(e.Load[unit])
		if amount <= 0 {
			return e.At
		}
	}
	return Never
}
