package admit

import (
	"cmp"

	"github.com/bide-go/bide/internal/limit"
)

// A line is permits in the gate's one order: the higher priority first, and then the call
// that joined first. A retry keeps its call's place.
//
// It is a treap whose nodes sum up their subtrees. So joining, leaving, adding up what is
// ahead and finding who cannot wait each take logarithmic time, however long it gets.
type line struct{ root *Permit }

// A node is a permit's part in a line.
type node struct {
	line        *line // nil if it is in none
	left, right *Permit
	priority    int
	order       limit.Time // when the call first joined a line, or last went to the back
	serial      uint64     // the same, as a count
	sum         summary
}

// A summary describes a permit and those below it.
type summary struct {
	load limit.Load // what is sure to be taken
	// The earliest of each.
	order, lastCall, latest limit.Time
}

func (p *Permit) before(q *Permit) bool {
	return cmp.Or(cmp.Compare(q.priority, p.priority), cmp.Compare(p.serial, q.serial)) < 0
}

// weight is as good as random, which keeps the treap shallow.
func (p *Permit) weight() uint64 {
	h := p.serial * 0x9e3779b97f4a7c15
	return (h ^ h>>32) * 0xd6e8feb86659fd93
}

// own leaves out an estimate, and a call that waits elsewhere too: nobody is ended on their word.
func (p *Permit) own() summary {
	s := summary{p.send.Load, p.order, p.lastCall, p.latest}
	switch {
	case p.standby:
		s.load = limit.Load{}
	case p.demand.Estimate != nil:
		s.load = limit.Cost{}.Load()
	}
	return s
}

func (p *Permit) resum() *Permit {
	p.sum = p.own()
	for _, child := range [...]*Permit{p.left, p.right} {
		if child != nil {
			s, c := &p.sum, &child.sum
			*s = summary{s.load.Plus(c.load), min(s.order, c.order), min(s.lastCall, c.lastCall), min(s.latest, c.latest)}
		}
	}
	return p
}

func loadOf(tree *Permit) limit.Load {
	if tree == nil {
		return limit.Load{}
	}
	return tree.sum.load
}

// split parts a tree into those before and after p, and leaves p out.
func split(tree, p *Permit) (before, after *Permit) {
	switch {
	case tree == nil:
		return nil, nil
	case tree == p:
		return p.left, p.right
	case tree.before(p):
		tree.right, after = split(tree.right, p)
		return tree.resum(), after
	}
	before, tree.left = split(tree.left, p)
	return before, tree.resum()
}

func join(before, after *Permit) *Permit {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.weight() > after.weight():
		before.right = join(before.right, after)
		return before.resum()
	}
	after.left = join(before, after.left)
	return after.resum()
}

func (l *line) add(p *Permit) {
	p.leaveLine()
	before, after := split(l.root, p)
	p.line, p.left, p.right = l, nil, nil
	l.root = join(join(before, p.resum()), after)
}

func (p *Permit) leaveLine() {
	if p.line != nil {
		p.line.root = join(split(p.line.root, p))
		p.line = nil
	}
}

func (l *line) len() int { return loadOf(l.root).Count() }

// prefer returns the first of the first few permits that is good, or else the first of all.
func (l *line) prefer(good func(*Permit) bool) *Permit {
	const few = 16
	seen := 0
	return cmp.Or(l.find(func(p *Permit, _ *summary, _ limit.Load) bool {
		if p != nil {
			seen++
		}
		return seen <= few && (p == nil || good(p))
	}), l.first())
}

// calledBy returns a permit whose last call comes by the given time; nil for none.
func (l *line) calledBy(at limit.Time) *Permit {
	return l.find(func(_ *Permit, s *summary, _ limit.Load) bool { return s.lastCall <= at })
}

// endedBy returns a permit that cannot go any later than the given time; nil for none.
func (l *line) endedBy(at limit.Time) *Permit {
	return l.find(func(_ *Permit, s *summary, _ limit.Load) bool { return s.latest <= at })
}

// soonest sums up the whole line, which may be empty.
func (l *line) soonest() summary {
	if l.root == nil {
		return summary{lastCall: limit.Never, latest: limit.Never}
	}
	return l.root.sum
}

// first is nil if the line is empty.
func (l *line) first() *Permit {
	p := l.root
	for p != nil && p.left != nil {
		p = p.left
	}
	return p
}

// oldest returns the call that joined first, whatever its priority. There must be one.
func (l *line) oldest() *Permit {
	for p, order := l.root, l.root.sum.order; ; {
		switch {
		case p.left != nil && p.left.sum.order == order:
			p = p.left
		case p.order == order:
			return p
		default:
			p = p.right
		}
	}
}

// ahead sums the permits that come before p, which need not be in the line.
func (l *line) ahead(p *Permit) (sum limit.Load) {
	for tree := l.root; tree != nil; {
		if tree.before(p) {
			sum, tree = sum.Plus(loadOf(tree.left)).Plus(tree.own().load), tree.right
		} else {
			tree = tree.left
		}
	}
	return sum
}

// find returns the first permit for which late is true, given its own summary and what is
// ahead of it; nil for none. It skips a subtree if late is false of the subtree's summary
// and all that is ahead of its end.
func (l *line) find(late func(p *Permit, s *summary, ahead limit.Load) bool) *Permit {
	var walk func(tree *Permit, ahead limit.Load) *Permit
	walk = func(tree *Permit, ahead limit.Load) *Permit {
		if tree == nil || !late(nil, &tree.sum, ahead.Plus(tree.sum.load)) {
			return nil
		}
		if p := walk(tree.left, ahead); p != nil {
			return p
		}
		ahead = ahead.Plus(loadOf(tree.left))
		if own := tree.own(); late(tree, &own, ahead) {
			return tree
		}
		return walk(tree.right, ahead.Plus(tree.own().load))
	}
	return walk(l.root, limit.Load{})
}
