package proxy

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"

	"github.com/bide-go/bide/internal/wire"
)

// Forwarding is what a forward proxy asks of a [Proxy], for the hosts that are not upstreams.
type Forwarding struct {
	// TLS verifies them.
	TLS *tls.Config
	// SameContent says that every credential gets the same content from them.
	SameContent bool
	// FromTool reports whether a request is that of a package tool which the user has
	// named. Its host is then cached as an upstream is.
	FromTool func(*http.Request) bool
	// Reaches reports whether the proxy may follow a redirect to a URL.
	Reaches func(*url.URL) bool
}

// Forward answers a request whose URL is absolute, and leaves every link in the response
// as it is. If the host could not be reached, it writes nothing and returns the error.
func (p *Proxy) Forward(w http.ResponseWriter, in *http.Request) error {
	x := &exchange{w: w, in: in, forwarded: true}
	r := p.routeTo(in.URL, p.config.Forwarding.FromTool(in))
	if err := r.checkMethod(in); err != nil {
		r.fail(x, err)
		return nil
	}
	r.serve(x)
	return x.unanswered
}

// Names reports whether u has the origin of an upstream.
func (p *Proxy) Names(u *url.URL) bool { return p.upstreamAt(u) != nil }

func (p *Proxy) upstreamAt(u *url.URL) *route {
	i := slices.IndexFunc(p.routes, func(r *route) bool { return wire.SameOrigin(u, r.url) })
	if i < 0 {
		return nil
	}
	return p.routes[i]
}

// A hostKey tells apart the routes that are made on demand.
type hostKey struct {
	origin   string
	registry bool
}

// routeTo returns the route of the upstream that u is under, or else one for its origin.
func (p *Proxy) routeTo(u *url.URL, registry bool) *route {
	origin := wire.Origin(u)
	if r, _ := p.find(origin+u.EscapedPath(), nil); r != nil && !climbs(u.Path) {
		return r
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := hostKey{origin, registry}
	if p.hosts[key] == nil {
		f := p.config.Forwarding
		host := &Upstream{url: &url.URL{Scheme: u.Scheme, Host: wire.Host(u)}, TLS: f.TLS, SameContent: f.SameContent, unnamed: !registry}
		if named := p.upstreamAt(u); named != nil {
			host.TLS = named.TLS
		}
		p.hosts[key] = p.newRoute(host)
	}
	return p.hosts[key]
}

// Passed counts a connection or a request that went to u's host untouched.
func (p *Proxy) Passed(u *url.URL) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tallyOf(wire.Host(u)).update(func(h *HostTotals) { h.Passed++ })
}
