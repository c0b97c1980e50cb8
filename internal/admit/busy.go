package admit

import (
	"container/heap"
	"slices"

	"github.com/bide-go/bide/internal/limit"
)

// busy is the lanes in which calls wait. It is a heap, by when each is worth another look.
type busy []*lane

func (b busy) Len() int           { return len(b) }
func (b busy) Less(i, j int) bool { return b[i].due < b[j].due }

func (b busy) Swap(i, j int) {
	b[i], b[j] = b[j], b[i]
	b[i].place, b[j].place = i, j
}

func (b *busy) Push(x any) {
	l, _ := x.(*lane)
	l.place, l.listed = len(*b), true
	*b = append(*b, l)
}

func (b *busy) Pop() any {
	last := len(*b) - 1
	l := (*b)[last]
	l.listed = false
	*b = slices.Delete(*b, last, last+1)
	return l
}

// look sets when l is worth another look, and lists it for as long as calls wait in it.
func (b *busy) look(l *lane, at limit.Time) {
	l.due = at
	switch {
	case l.listed && l.waiting.root == nil:
		heap.Remove(b, l.place)
	case l.listed:
		heap.Fix(b, l.place)
	case l.waiting.root != nil:
		heap.Push(b, l)
	}
}

// lookAtAll has every lane looked at again.
func (b busy) lookAtAll() {
	for _, l := range b {
		l.due = 0
	}
}

// appendDue appends the lanes from the given place down whose time has come, and returns
// when that of the next does.
func (b busy) appendDue(due []*lane, place int, now limit.Time) (_ []*lane, next limit.Time) {
	switch {
	case place >= len(b):
		return due, limit.Never
	case b[place].due > now:
		return due, b[place].due
	}
	due, left := b.appendDue(append(due, b[place]), 2*place+1, now)
	due, right := b.appendDue(due, 2*place+2, now)
	return due, min(left, right)
}
