package limit

import (
	"math/bits"
	"slices"
)

// AnyMethod matches every method, as the first segment of a prefix.
const AnyMethod = 0

// exact is how closely a prefix covers the one route that it is.
const exact = MaxDepth + 1

// A Prefix is one route or, if it is wide, all that start with it.
type Prefix struct {
	Segments []uint32
	Wide     bool
}

// shared counts the leading segments that p and r have in common.
func (p Prefix) shared(r *Route) int {
	for i, segment := range p.Segments {
		anyMethod := i == 0 && segment == AnyMethod
		if i == int(r.depth) || segment != r.segments[i] && !anyMethod {
			return i
		}
	}
	return len(p.Segments)
}

// A Scope is the routes that have shown a limit, and those that are so like them that
// they surely share it.
type Scope []Prefix

// ResourceScope covers all that r's method does with r's resource.
func ResourceScope(r *Route) Scope {
	depth := min(bits.TrailingZeros16(r.ids)+1, int(r.depth))
	return Scope{{slices.Clone(r.segments[:depth]), r.ids != 0}}
}

// Match says how closely s covers r; 0 if it does not.
func (s Scope) Match(r *Route) (closest int) {
	for _, p := range s {
		n := p.shared(r)
		switch {
		case n < len(p.Segments):
		case p.Wide:
			closest = max(closest, n)
		case n == int(r.depth):
			return exact
		}
	}
	return closest
}

// Wide reports whether s covers any route that it has not seen.
func (s Scope) Wide() bool { return slices.ContainsFunc(s, func(p Prefix) bool { return p.Wide }) }

// Add makes s cover r as closely as it can. Two IDs or many names under one parent stand for
// all its children. Methods never stand for each other.
func (s *Scope) Add(r *Route) {
	for depth := int(r.depth) - 1; depth > 0 && s.Match(r) == 0; depth-- {
		if s.suggests(r, depth) {
			*s = slices.DeleteFunc(*s, func(p Prefix) bool { return p.shared(r) >= depth })
			*s = append(*s, Prefix{slices.Clone(r.segments[:depth]), true})
			return
		}
	}
	if len(*s) < MaxPrefixes && s.Match(r) < exact {
		*s = append(*s, Prefix{slices.Clone(r.segments[:r.depth]), false})
	}
}

// suggests reports whether s and r together stand for all under r's first so many segments.
// In a full scope, many routes anywhere below are enough.
func (s Scope) suggests(r *Route, depth int) bool {
	siblings, below := make([]uint32, 0, MaxPrefixes), 0
	for _, p := range s {
		shared := p.shared(r)
		if shared >= depth {
			below++
		}
		if shared == depth && len(p.Segments) > depth && !slices.Contains(siblings, p.Segments[depth]) {
			siblings = append(siblings, p.Segments[depth])
		}
	}
	enough := manyNames
	if r.ids&(1<<depth) != 0 {
		enough = manyIDs
	}
	return len(siblings)+1 >= enough || len(s) >= MaxPrefixes && below >= manyNames
}

// Merge makes s cover what another process has seen under p.
func (s *Scope) Merge(p Prefix) {
	r := Route{}
	r.depth = uint8(copy(r.segments[:], p.Segments))
	match := s.Match(&r)
	switch {
	case r.depth == 0, match > 0 && (match < exact || !p.Wide):
		return
	case p.Wide:
		*s = slices.DeleteFunc(*s, func(own Prefix) bool { return own.shared(&r) == int(r.depth) })
	}
	if len(*s) < MaxPrefixes {
		*s = append(*s, Prefix{slices.Clone(r.segments[:r.depth]), p.Wide})
	}
}

// Depth is how many segments of a path all of s has in common.
func (s Scope) Depth() (depth int) {
	for ; len(s) > 0; depth++ {
		for _, p := range s {
			if len(p.Segments) <= depth+1 || p.Segments[depth+1] != s[0].Segments[depth+1] {
				return depth
			}
		}
	}
	return 0
}
