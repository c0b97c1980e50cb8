// Package share answers many GETs with one fetch. It merges those that are under way
// together and keeps their replies, as a shared cache under RFC 9111.
//
// A [request] is looked up in the store. If no entry is fresh enough, it joins a [fetch],
// whose response becomes a [reply] if it may be shared. The body goes to each client through
// a [stream], and becomes an [entry] once it is whole and has been inspected.
package share

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Source says where a response came from.
type Source string

// The sources of a response.
const (
	Fetched     Source = "fetched"     // a fetch of its own
	Merged      Source = "merged"      // another client's fetch
	Hit         Source = "hit"         // the cache
	Revalidated Source = "revalidated" // the cache, after the upstream said that it is current
	Stale       Source = "stale"       // the cache, because the upstream fails or holds us
)

// Sources lists them all.
var Sources = [...]Source{Fetched, Merged, Hit, Revalidated, Stale}

// An Upstream is a server whose replies are shared.
type Upstream struct {
	// Send fetches a request whose client has been waiting since the given time. Its policy
	// must have [Observe] as a hook.
	Send func(req *http.Request, since time.Time) (*http.Response, error)
	// Identity stands for any credential that is not in the requests, such as a
	// client certificate.
	Identity string
	// SameContent lets clients with different credentials share a 200.
	SameContent bool
	// Secrets are the credentials that Send may use and that are not in the request,
	// such as the login of an upstream that a redirect leads to. An entry on disk is
	// sealed under these and the request, so only a proxy that has them all reads it.
	Secrets []string
	// Unnamed is set for a host that the user did not name, which may be any API.
	// Only package files, indexes and replies that state a lifetime are shared.
	Unnamed bool
	// MaxWait bounds the wait for another process's fetch; 0 is not to wait.
	MaxWait time.Duration
	// IdleTimeout is how long a shared download may stall; 0 is for ever.
	IdleTimeout time.Duration
	// OnStale is told of each stale reply: how long ago the upstream confirmed it, and why
	// it stands in, as in "the upstream is failing".
	OnStale func(req *http.Request, age time.Duration, why string)
}

// A Group shares one upstream's replies among its clients. It is safe for concurrent use.
type Group struct {
	upstream Upstream
	cache    *Cache
	secrets  string // a digest of the upstream's; empty for none
	health   health
	// wroteAt is when an unnamed host last accepted a write; nil if it has not.
	wroteAt atomic.Pointer[time.Time]

	releasesMu sync.Mutex
	releases   map[string]givenRelease // apt's, by folder
}

// Group returns the Group that shares u's replies through c.
func (c *Cache) Group(u Upstream) *Group {
	g := &Group{upstream: u, cache: c, releases: map[string]givenRelease{}}
	if len(u.Secrets) > 0 {
		sum := digestOf(nil, nil, slices.Compact(slices.Sorted(slices.Values(u.Secrets)))...)
		g.secrets = string(sum[:])
	}
	return g
}

// Do answers req, from a reply that it may share if there is one. The caller
// owns the response and its header.
func (g *Group) Do(req *http.Request) (resp *http.Response, source Source, err error) {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		resp, err = g.write(req)
		return resp, Fetched, err
	}
	q := g.read(req)
	switch {
	case q.apart:
		resp, source, err = q.alone()
	case conditional(req.Header):
		resp, source, err = q.confirm()
	default:
		resp, source, err = q.share()
	}
	if err == nil && q.kind == aptRelease {
		q.noteRelease(resp, source)
	}
	return resp, source, err
}

// write drops the entries of req's URL, as even a write that failed may have happened.
// An unnamed host has one command for a client, which may read its write back at any URL.
func (g *Group) write(req *http.Request) (*http.Response, error) {
	resp, err := g.upstream.Send(req, time.Now())
	if req.Method == http.MethodOptions || req.Method == http.MethodTrace {
		return resp, err
	}
	g.cache.forget(resourceOf(req.URL))
	if g.upstream.Unnamed && err == nil && resp.StatusCode < http.StatusBadRequest {
		g.wroteAt.Store(new(time.Now()))
	}
	return resp, err
}

// Cached returns the cache's fresh response to req, or nil.
func (g *Group) Cached(req *http.Request) *http.Response {
	if req.Method != http.MethodGet || conditional(req.Header) {
		return nil
	}
	q := g.read(req)
	if kept := q.kept(); !q.apart && kept != nil && kept.freshEnough(q) {
		return kept.response(q)
	}
	return nil
}

// maxJoins bounds the fetches that a client waits for in vain before it sends its own.
const maxJoins = 2

// errAgain sends a client back to look for a reply.
var errAgain = errors.New("the fetch was of no use to this client")

func (q *request) share() (*http.Response, Source, error) {
	for range maxJoins {
		kept := q.kept()
		if resp, source := q.answerAtOnce(kept); resp != nil {
			return resp, source, nil
		}
		f, body := q.join(kept)
		resp, source, err := f.await(q, body, kept)
		if !errors.Is(err, errAgain) {
			return resp, source, err
		}
		q = new(*q) // f may still be using the first
		q.began, q.again = f.request.began, true
		if f.isAnswered() && f.err == nil {
			if f.reply == nil {
				break
			}
			// Only the reply could tell that it varies. Its other clients now form groups.
			q.vary = f.reply.vary
		}
	}
	return q.alone()
}

// kept returns the entry that suits q, fresh or not, or else nil. A HEAD takes a GET's
// too, if that is newer.
func (q *request) kept() *entry {
	own := q.cache.store.get(q)
	if q.Method != http.MethodHead {
		return own
	}
	get := q.Clone(q.Context())
	get.Method = http.MethodGet
	other := q.read(get).kept()
	if other == nil && len(get.Header["Accept-Encoding"]) == 0 {
		get.Header.Set("Accept-Encoding", "gzip") // as Go's client does for a GET alone
		other = q.read(get).kept()
		if other != nil && other.header.unpack().Get("Content-Encoding") != "" {
			return own
		}
	}
	if own == nil || other != nil && other.arrived.After(own.arrived) {
		return other
	}
	return own
}

// answerAtOnce returns nil if the upstream must be asked.
func (q *request) answerAtOnce(kept *entry) (*http.Response, Source) {
	switch {
	case kept != nil && kept.freshEnough(q):
		return kept.response(q), Hit
	case q.wantsStale:
		return q.standIn(kept, oldRelease), Stale
	}
	return nil, ""
}

// alone fetches a reply for q's client, and shares nothing.
func (q *request) alone() (*http.Response, Source, error) {
	resp, err := q.send(q.Request, q.began)
	if q.kind == aptRelease && troubleOf(resp, err) == "" {
		q.cache.forget(q.resource) // the indexes that follow may be newer than it
	}
	return resp, Fetched, err
}

// send fetches req, which is a form of q, and drops what the upstream now denies.
func (q *request) send(req *http.Request, since time.Time) (*http.Response, error) {
	resp, err := q.upstream.Send(req, since)
	if troubleOf(resp, err) != "" {
		return resp, err
	}
	q.health.answered()
	// Where all tokens share an entry, one that has expired says nothing of it.
	unauthorized := resp.StatusCode == http.StatusUnauthorized && !q.sharesAcrossTokens()
	if unauthorized || resp.StatusCode == http.StatusForbidden || isGone(resp.StatusCode) {
		q.cache.withdraw(q)
	}
	return resp, nil
}

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }
