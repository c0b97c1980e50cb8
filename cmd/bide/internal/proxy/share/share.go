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
	secrets  string // a digest of the upstream's; empty for none
	health   health
	suites   suites
	// wroteAt is when an unnamed host last accepted a write; nil if it has not.
	wroteAt atomic.Pointer[time.Time]
}

// Group returns the Group that shares u's replies through c.
func (c *Cache) Group(u Upstream) *Group {
	g := &Group{upstream: u, cache: c}
	secrets := slices.DeleteFunc(slices.Sorted(slices.Values(u.Secrets)), func(s string) bool { return s == "" })
	if len(secrets) > 0 {
		sum := digestOf(nil, nil, secrets...)
		g.secrets = string(sum[:])
	}
	return g
}

// Do answers req, from a reply that it may share if there is one. The caller
// owns the response and its header.
func (g *Group) Do(req *http.Request) (resp *http.Response, source Source, err error) {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		resp, err = g.upstream.Send(req, time.Time{})
		if req.Method != http.MethodOptions && req.Method != http.MethodTrace {
			g.noteWrite(req, err == nil && resp.StatusCode < http.StatusBadRequest)
		}
		return resp, Fetched, err
	}
	a := g.askOf(req)
	switch {
	case a.apart:
		resp, source, err = a.alone()
	case conditional(req.Header):
		resp, source, err = a.confirm()
	default:
		resp, source, err = a.share()
	}
	if err == nil && a.kind == aptRelease {
		g.noteRelease(a, resp, source)
	}
	return resp, source, err
}

// noteWrite drops the entries of req's URL, as even a write that failed may have happened.
// An unnamed host has one command for a client, which may read its write back at any URL.
func (g *Group) noteWrite(req *http.Request, accepted bool) {
	g.cache.forget(resourceOf(req))
	if accepted && g.upstream.Unnamed {
		g.wroteAt.Store(new(time.Now()))
	}
}

// Cached returns the cache's fresh response to req, or nil.
func (g *Group) Cached(req *http.Request) *http.Response {
	if req.Method != http.MethodGet || conditional(req.Header) {
		return nil
	}
	a := g.askOf(req)
	if kept := a.kept(); !a.apart && kept != nil && kept.freshEnough(a) {
		return kept.response(a)
	}
	return nil
}

// maxTurns bounds the fetches that a client waits for in vain before it sends its own.
const maxTurns = 2

// errAgain sends a client back to look for a reply.
var errAgain = errors.New("the fetch was of no use to this client")

func (a *ask) share() (*http.Response, Source, error) {
	for range maxTurns {
		kept := a.kept()
		if resp, source := a.answerAtOnce(kept); resp != nil {
			return resp, source, nil
		}
		p := a.board(kept)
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
	return a.alone()
}

// kept returns the entry that suits a, fresh or not, or else nil. A HEAD takes a GET's
// too, if that is newer.
func (a *ask) kept() *entry {
	store := a.group.cache.store
	newest := store.get(a)
	if a.req.Method != http.MethodHead {
		return newest
	}
	get := a.req.Clone(a.req.Context())
	get.Method = http.MethodGet
	e := store.get(a.group.askOf(get))
	if e == nil && len(get.Header["Accept-Encoding"]) == 0 {
		get.Header.Set("Accept-Encoding", "gzip") // as Go's client does for a GET alone
		if e = store.get(a.group.askOf(get)); e != nil && e.header.unpack().Get("Content-Encoding") != "" {
			e = nil
		}
	}
	if newest == nil || e != nil && e.arrived.After(newest.arrived) {
		return e
	}
	return newest
}

// answerAtOnce returns nil if the upstream must be asked.
func (a *ask) answerAtOnce(kept *entry) (*http.Response, Source) {
	switch {
	case kept == nil:
		return nil, ""
	case kept.freshEnough(a):
		return kept.response(a), Hit
	case a.wantsStale && kept.standsInFor(a):
		return a.standIn(kept, "it goes with an old release file"), Stale
	}
	return nil, ""
}

// board returns a place in a flight, which it starts if need be.
func (a *ask) board(kept *entry) *place {
	s := a.group.cache.shardOf(a.resource)
	s.mu.Lock()
	defer s.mu.Unlock()
	flights := s.flights[a.resource]
	for _, f := range flights {
		if c := f.join(a); c != nil {
			return newPlace(f, a, c)
		}
	}
	sameKey := func(f *flight) bool { return f.ask.key == a.key }
	first := !slices.ContainsFunc(flights, sameKey)
	if a.maxAge == 0 {
		// The client doubts what came before, so none of that may outlast its fetch.
		flights = slices.DeleteFunc(flights, sameKey)
	}
	f := newFlight(a)
	s.flights[a.resource] = append(flights, f)
	p := newPlace(f, a, f.spool.open())
	go f.fly(kept, first)
	return p
}

// alone fetches a reply for a's client, and shares nothing.
func (a *ask) alone() (*http.Response, Source, error) {
	resp, err := a.send(a.req, a.since)
	if a.kind == aptRelease && !failed(resp, err) {
		a.group.cache.forget(a.resource) // the indexes that follow may be newer than it
	}
	return resp, Fetched, err
}

// send fetches req, which is a form of a's, and drops what the upstream now denies.
func (a *ask) send(req *http.Request, since time.Time) (*http.Response, error) {
	g := a.group
	resp, err := g.upstream.Send(req, since)
	if failed(resp, err) {
		return resp, err
	}
	g.health.answered()
	// Where all tokens share an entry, one that has expired says nothing of it.
	unauthorized := resp.StatusCode == http.StatusUnauthorized && !a.sharesAcrossTokens()
	if unauthorized || resp.StatusCode == http.StatusForbidden || isGone(resp.StatusCode) {
		g.cache.withdraw(a)
	}
	return resp, nil
}

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }
