package share

import (
	"net/http"
	"path"
	"sync"
	"time"
)

// apt checks each index against the release file that it has just been given. So the
// upstream is always asked for that file, and an index from the cache must have been
// confirmed since its version was first seen.

// maxSuites bounds what is remembered. To forget costs only a revalidation.
const maxSuites = 1024

// suites remembers the release file that was last given out in each folder.
type suites struct {
	mu    sync.Mutex
	given map[string]givenRelease
}

type givenRelease struct {
	since time.Time // when its version was first seen
	stale bool
}

// noteRelease is told of the response to a, which asked for a release file.
func (g *Group) noteRelease(a *ask, resp *http.Response, source Source) {
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotModified {
		return
	}
	given := givenRelease{since: time.Now(), stale: source == Stale}
	if source == Revalidated || source == Stale {
		if e := g.cache.store.get(a); e != nil {
			given.since = e.since
		}
	}
	s := &g.suites
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.given == nil || len(s.given) == maxSuites {
		s.given = map[string]givenRelease{}
	}
	s.given[path.Dir(a.resource.path)] = given
}

// matchRelease binds a, which asks for an index, to the nearest release file above it.
func (s *suites) matchRelease(a *ask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for folder := a.resource.path; len(folder) > 1; {
		folder = path.Dir(folder)
		if given, ok := s.given[folder]; ok {
			a.confirmedSince, a.wantsStale = given.since, given.stale
			return
		}
	}
	a.mustAsk = true
}
