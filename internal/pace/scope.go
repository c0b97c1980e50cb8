package pace

import "strings"

// maxDepth bounds a scope, and the time to match a path against it.
const maxDepth = 16

// A scope is the start of a path, as a hash of each segment. A store never sees
// the text, since some APIs put a token in the path.
type scope []uint32

func scopeOf(path string) scope {
	var s scope
	for segment, rest := cut(path); segment != "" && len(s) < maxDepth; segment, rest = cut(rest) {
		s = append(s, hash(segment))
	}
	return s
}

// shared counts the leading segments that path has in common with s.
func (s scope) shared(path string) int {
	for i, want := range s {
		var segment string
		if segment, path = cut(path); segment == "" || hash(segment) != want {
			return i
		}
	}
	return len(s)
}

func (s scope) covers(path string) bool { return s.shared(path) == len(s) }

// text spells s out, as far as path lies under it.
func (s scope) text(path string) string {
	rest := path
	for range s.shared(path) {
		_, rest = cut(rest)
	}
	return strings.TrimRight(path[:len(path)-len(rest)], "/")
}

func cut(path string) (segment, rest string) {
	segment, rest, _ = strings.Cut(strings.TrimLeft(path, "/"), "/")
	return segment, rest
}

// hash is FNV-1a, which is the same in every process and does not allocate.
func hash(text string) uint32 {
	h := uint32(2166136261)
	for i := range len(text) {
		h = (h ^ uint32(text[i])) * 16777619
	}
	return h
}
