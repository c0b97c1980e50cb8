package proxy

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"

	"github.com/bide-go/bide/internal/wire"
)

// Forwarding is what a forward proxy says of the hosts that are not upstreams.
type Forwarding struct {
	// TLS verifies them.
	TLS *tls.Config
	// SameContent says that every credential gets the same content from them.
	SameContent bool
	// Reaches reports whether the proxy may follow a redirect to a URL.
	Reaches func(*url.URL) bool
}

// Forward answers a request whose URL is absolute, and leaves every link in the response as it
// is. A registry is cached as an upstream is. If the host could not be reached, Forward writes
// nothing and returns the error.
func (p *Proxy) Forward(w http.ResponseWriter, in *http.Request, f *Forwarding, isRegistry bool) error {
	x := &exchange{w: w, in: in, forwarding: f}
	p.routeTo(in.URL, f, isRegistry).serve(x)
	return x.unanswered
}

// UpstreamAt returns an upstream that has u's origin, or nil.
func (p *Proxy) UpstreamAt(u *url.URL) *Upstream {
	if i := slices.IndexFunc(p.routes, func(r *route) bool { return wire.SameOrigin(u, r.url) }); i >= 0 {
		return p.routes[i].Upstream
	}
	return nil
}

// A hostKey tells apart the routes that are made on demand.
type hostKey struct {
	origin     string
	isRegistry bool
}

// routeTo returns the route of the upstream that u is under, or else one for its origin.
func (p *Proxy) routeTo(u *url.URL, f *Forwarding, isRegistry bool) *route {
	key := hostKey{wire.Origin(u), isRegistry}
	if r, _ := p.find(key.origin+u.EscapedPath(), nil); r != nil && !climbs(u.Path) {
		return r
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts[key] == nil {
		host := &Upstream{url: &url.URL{Scheme: u.Scheme, Host: wire.Host(u)}, TLS: f.TLS, SameContent: f.SameContent, unnamed: !isRegistry}
		if named := p.UpstreamAt(u); named != nil {
			host.TLS = named.TLS
		}
		p.hosts[key] = p.newRoute(host)
	}
	return p.hosts[key]
}

// Passed counts a connection or a request that went to u's host untouched.
func (p *Proxy) Passed(u *url.URL) { p.tally.add(wire.Host(u), func(c *Counts) { c.Passed++ }) }
