package share

import (
	"net/http"
	"path"
	"time"
)

// apt checks each index against the release file that it has just been given. So the
// upstream is always asked for that file, and an index from the cache must have been
// confirmed since its version was first seen.

// maxReleases bounds what is remembered. To forget costs only a revalidation.
const maxReleases = 1024

// A givenRelease is the release file that was last given out in a folder.
type givenRelease struct {
	since time.Time // when its version was first seen
	stale bool
}

// noteRelease is told of the response to q, which asked for a release file.
func (q *request) noteRelease(resp *http.Response, source Source) {
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotModified {
		return
	}
	given := givenRelease{since: time.Now(), stale: source == Stale}
	if e := q.cache.store.get(q); e != nil && (source == Revalidated || source == Stale) {
		given.since = e.since
	}
	q.releasesMu.Lock()
	defer q.releasesMu.Unlock()
	if len(q.releases) == maxReleases {
		clear(q.releases)
	}
	q.releases[path.Dir(q.resource.path)] = given
}

// matchRelease binds q, which asks for an index, to the nearest release file above it.
func (q *request) matchRelease() {
	q.releasesMu.Lock()
	defer q.releasesMu.Unlock()
	for folder := q.resource.path; len(folder) > 1; {
		folder = path.Dir(folder)
		if given, ok := q.releases[folder]; ok {
			q.confirmedSince, q.wantsStale = given.since, given.stale
			return
		}
	}
	q.mustAsk = true
}
