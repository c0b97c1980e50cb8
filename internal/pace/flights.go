package pace

import (
	"cmp"
	"slices"
)

// flights are the sends at risk: those that a refusal may yet come for.
type flights struct {
	// Batches are in order of time. An empty one stays until it is the first.
	Batches []batch `json:"batches,omitempty"`
	// AgedTo is the time up to which unanswered sends have counted as admitted.
	AgedTo Time `json:"aged_to,omitempty"`
	n      int
}

// A batch is the sends of one instant.
type batch struct {
	At Time `json:"at"`
	N  int  `json:"n"`
}

func (f *flights) find(at Time) (int, bool) {
	return slices.BinarySearchFunc(f.Batches, at, func(b batch, at Time) int { return cmp.Compare(b.At, at) })
}

func (f *flights) add(at Time) {
	i, found := f.find(at)
	if !found {
		f.Batches = slices.Insert(f.Batches, i, batch{At: at})
	}
	f.Batches[i].N++
	f.n++
}

// remove reports whether a send of that time was at risk.
func (f *flights) remove(at Time) bool {
	i, found := f.find(at)
	if !found || f.Batches[i].N == 0 {
		return false
	}
	f.Batches[i].N--
	if f.n--; f.n == 0 {
		f.Batches = f.Batches[:0]
	}
	for len(f.Batches) > 0 && f.Batches[0].N == 0 {
		f.Batches = f.Batches[1:]
	}
	return true
}

// age removes the oldest send, if it left at or before the given time.
func (f *flights) age(to Time) (at Time, ok bool) {
	if f.n == 0 || f.oldest() > to {
		return 0, false
	}
	at = f.oldest()
	f.AgedTo = max(f.AgedTo, at)
	return at, f.remove(at)
}

// oldest needs a send at risk.
func (f *flights) oldest() Time { return f.Batches[0].At }
