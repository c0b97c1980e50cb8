package limit

import "strings"

// A Route is a request's method and the segments of its path, each as a hash. A store
// never sees the text, since some APIs put a token in the path.
type Route struct {
	segments [MaxDepth]uint32
	depth    uint8
	ids      uint16 // has a bit for each segment that is an ID and not a name
	// Resource is a hash of the path up to its first ID.
	Resource uint32
}

// RouteOf returns the route of a request.
func RouteOf(method, path string) Route {
	r := Route{depth: 1, Resource: Hash("")}
	r.segments[0] = Hash(method)
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || r.depth == MaxDepth {
			continue
		}
		r.segments[r.depth] = Hash(segment)
		if r.ids == 0 {
			r.Resource = Mix(r.Resource, r.segments[r.depth])
		}
		if isID(segment) {
			r.ids |= 1 << r.depth
		}
		r.depth++
	}
	return r
}

// Method is the hash of r's method.
func (r *Route) Method() uint32 { return r.segments[0] }

// Endpoint is a hash of r's method and names, whatever its IDs.
func (r *Route) Endpoint() (h uint32) {
	for i, segment := range r.segments[:r.depth] {
		if r.ids&(1<<i) == 0 {
			h = Mix(h, segment)
		}
	}
	return h
}

// isID reports whether a segment has a digit, and is no version such as v2.
func isID(segment string) bool {
	for i := range len(segment) {
		if '0' <= segment[i] && segment[i] <= '9' {
			return i != 1 || segment[0] != 'v'
		}
	}
	return false
}

const fnvOffset, fnvPrime = 2166136261, 16777619

// Hash is FNV-1a, which is the same in every process and does not allocate.
func Hash(text string) uint32 {
	h := uint32(fnvOffset)
	for i := range len(text) {
		h = Mix(h, uint32(text[i]))
	}
	return h
}

// Mix returns a hash of two values.
func Mix(a, b uint32) uint32 { return (a ^ b) * fnvPrime }
