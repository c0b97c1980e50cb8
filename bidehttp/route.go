package bidehttp

import (
	"hash/crc32"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/wire"
)

// A route is a call's request as it goes to one target.
type route struct {
	target *target // nil without a pool
	req    *http.Request
}

// spread gives the call a route to each target that can serve it, if there is any.
func (c *call) spread(p *Pool, identity string) {
	base, targets, from := p.base, p.targets, redirectedBy(c.req)
	redirected := from != ""
	if redirected {
		if holders := p.holders(c.req.URL); holders != nil {
			base, targets = holders[0].url, holders
		}
	}
	rest, ok := under(c.req.URL, base)
	if !ok {
		// http.Client copies the first request's headers to wherever a target points.
		if redirected && !wire.SameOrigin(c.req.URL, p.base) {
			c.req = c.req.Clone(c.req.Context())
			wire.DeleteHeaders(c.req.Header, func(name string) bool { return !wire.Travels(name) || p.private[name] })
		}
		return
	}

	pool := &loop.Pool{Sticky: keyed(c.req) && !idempotentMethod(c.req.Method), Hedges: &p.hedges}
	first := p.turnOf(c.req, redirected, len(targets))
	if p.inOrder {
		first, pool.Spill = 0, first
	}
	// What a target points to may exist only for its own credential.
	if i := slices.IndexFunc(targets, func(t *target) bool { return t.Name == from }); i >= 0 {
		first, pool.Spill = i, 0
		if c.t.followsWrite(c.req) {
			targets, first = targets[i:i+1], 0
		}
	}
	sharers := make(map[admit.Key]int, len(targets))
	for i := range targets {
		t := targets[(first+i)%len(targets)]
		req := p.rewrite(c.req, t, rest, base == p.base)
		to := loop.Target{Name: t.Name, Health: &t.health}
		c.t.describe(&to.Request, req, identity)
		to.Request.Key.Label = t.Model
		sharers[to.Request.Key]++
		c.routes = append(c.routes, route{t, req})
		pool.Targets = append(pool.Targets, to)
	}
	// A target has the key that its requests would have without a pool, as a resume's do,
	// unless that does not tell it from another.
	for i := range pool.Targets {
		if key := &pool.Targets[i].Request.Key; sharers[*key] > 1 {
			key.Secret = digest(append(key.Secret[:], c.routes[i].target.id...))
		}
	}
	c.loop.Pool = pool
}

// turnOf returns which of n targets has the turn for req.
func (p *Pool) turnOf(req *http.Request, redirected bool, n int) int {
	switch {
	case req.Header["If-None-Match"] != nil:
		// A service may give each credential its own ETags, as GitHub does, and charge nothing
		// for a 304. So each URL has one target at which it is revalidated.
		return int(crc32.ChecksumIEEE([]byte(req.URL.RequestURI())) % uint32(n))
	case redirected: // or with two hops to a call, one of two targets would get them all
		return 0
	}
	turn := p.turn.Add(1) - 1
	return int(turn % uint32(n))
}

// redirectedBy names the latest target of a pool on the way to req; "" if there is none.
func redirectedBy(req *http.Request) string {
	for hop := req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		if a := attachedTo(hop.Request); a != nil && a.ending.Target != "" {
			return a.ending.Target
		}
	}
	return ""
}

// holders returns the targets with the longest URL that u is under.
func (p *Pool) holders(u *url.URL) (holders []*target) {
	for _, t := range p.targets {
		switch _, ok := under(u, t.url); {
		case !ok:
		case holders == nil || len(t.url.Path) > len(holders[0].url.Path):
			holders = []*target{t}
		case t.url.Path == holders[0].url.Path:
			holders = append(holders, t)
		}
	}
	return holders
}

// under returns the part of u's path that follows base, if u is under it.
func under(u, base *url.URL) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(u.EscapedPath(), base.EscapedPath())
	return rest, ok && (rest == "" || rest[0] == '/') && wire.SameOrigin(u, base)
}

// rewrite returns req as it goes to t, with rest after t's path. A query that was not
// written for the base URL is t's own, from its redirect, and is kept whole.
func (p *Pool) rewrite(req *http.Request, t *target, rest string, forBase bool) *http.Request {
	to := req.WithContext(req.Context())
	to.URL, to.Header = new(*req.URL), wire.CloneHeader(req.Header)
	to.URL.RawPath = t.url.EscapedPath() + rest
	to.URL.Path, _ = url.PathUnescape(to.URL.RawPath) // both parts came from a URL
	if !wire.SameOrigin(t.url, req.URL) {
		to.URL.Scheme, to.URL.Host, to.Host = t.url.Scheme, t.url.Host, ""
	}
	if t.foreign {
		wire.DeleteHeaders(to.Header, func(name string) bool {
			// A redirect's Referer is the URL before it, query and all.
			return p.private[name] || wire.IsSecret(name) || name == "Cookie" || name == "Referer" && req.Response != nil
		})
	}
	if t.foreign && forBase {
		wire.DeleteSecrets(to.URL)
	}
	maps.Copy(to.Header, t.Header.Clone())
	return to
}

// adapt readies t's response to req for an http.Client, which knows only the base URL. It
// would file t's cookies under that, and resolve a redirect against it.
func (t *target) adapt(req *http.Request, resp *http.Response) {
	if t.foreign {
		resp.Header.Del("Set-Cookie")
	}
	if location := resp.Header.Get("Location"); t.moved && location != "" {
		if u, err := req.URL.Parse(location); err == nil {
			resp.Header.Set("Location", u.String())
		}
	}
}
