// Package share answers many GETs with one fetch. It merges those that are in
// flight together and keeps their replies, as a shared cache under RFC 9111.
package share

import (
	"errors"
	"net/http"
	"slices"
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

// A Send fetches a request from the upstream. If its client has been waiting
// already, since says from when; otherwise it is zero.
type Send func(req *http.Request, since time.Time) (*http.Response, error)

// An Upstream is a server whose replies are shared.
type Upstream struct {
	// Send must have [Observe] as a hook of its policy.
	Send Send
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
	// OnStale, if not nil, is told of each stale reply: how long ago the upstream
	// confirmed it, and why it stands in, as in "the upstream is failing".
	OnStale func(req *http.Request, age time.Duration, why string)
}

// A Group shares one upstream's replies among its clients. It is safe for
// concurrent use.
type Group struct {
	upstream Upstream
	cache    *Cache
	// failedAt is when a client last took a stale reply; nil if the upstream has
	// answered since.
	failedAt atomic.Pointer[time.Time]
}

// Do answers req, from a reply that it may share if there is one. The caller
// owns the response and its header.
func (g *Group) Do(req *http.Request) (*http.Response, Source, error) {
	if writes(req) {
		// A write that failed may have happened all the same.
		defer g.cache.forget(resourceOf(req))
	}
	switch a, ok := g.askOf(req); {
	case !ok:
		return g.alone(req, time.Time{})
	case conditional(req.Header):
		return g.confirm(a)
	default:
		return g.share(a)
	}
}

// Cached returns the cache's fresh response to req, or nil.
func (g *Group) Cached(req *http.Request) *http.Response {
	if a, ok := g.askOf(req); ok && !conditional(req.Header) {
		if e := g.cache.store.get(a); e != nil && e.freshEnough(a) {
			return e.response(req)
		}
	}
	return nil
}

// maxTurns bounds the fetches that a client waits for in vain before it sends its own.
const maxTurns = 2

// errAgain sends a client back to look for a reply.
var errAgain = errors.New("the fetch was of no use to this client")

func (g *Group) share(a *ask) (*http.Response, Source, error) {
	for range maxTurns {
		kept, p := g.find(a, true)
		if p == nil {
			if hit := kept.response(a.req); hit != nil {
				return hit, Hit, nil
			}
			kept, p = g.find(a, false) // its body is damaged or gone
		}
		resp, source, err := p.await(kept)
		if !errors.Is(err, errAgain) {
			return resp, source, err
		}
		again := *a
		a, again.since = &again, p.flight.began
		if f := p.flight; f.hasLanded() && f.err == nil {
			if f.reply == nil {
				break
			}
			// Only the reply could tell that it varies. Its other waiters now form groups.
			again.vary = f.reply.vary
		}
	}
	return g.alone(a.req, a.since)
}

func (g *Group) alone(req *http.Request, since time.Time) (*http.Response, Source, error) {
	resp, err := g.upstream.Send(req, since)
	return resp, Fetched, err
}

// find returns the entry that suits a, if there is one and useKept is set. Unless
// that is fresh enough, it also returns a place in a flight.
func (g *Group) find(a *ask, useKept bool) (kept *entry, p *place) {
	s := g.cache.shardOf(a.resource)
	s.mu.Lock()
	defer s.mu.Unlock()
	if useKept {
		if kept = g.cache.store.get(a); kept != nil && kept.freshEnough(a) {
			return kept, nil
		}
	}
	flights := s.flights[a.resource]
	for _, f := range flights {
		if c := f.join(a); c != nil {
			return kept, newPlace(f, a, c)
		}
	}
	if a.maxAge == 0 {
		// The client doubts what came before, so none of that may outlast its fetch.
		flights = slices.DeleteFunc(flights, func(f *flight) bool { return f.ask.key == a.key })
	}
	f := newFlight(g, a)
	s.flights[a.resource] = append(flights, f)
	p = newPlace(f, a, f.spool.open())
	go f.fly(kept)
	return kept, p
}
