package proxy

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/internal/wire"
)

// find returns the route whose upstream an absolute link is under, and the rest of
// the link as it was written. Of two, it takes the one with the longer path, or else r.
func (p *Proxy) find(link string, r *route) (to *route, rest string) {
	scheme, after, ok := strings.Cut(link, "://")
	end := strings.IndexAny(after+"/", "/?#")
	origin, err := url.Parse(scheme + "://" + after[:end])
	if !ok || err != nil {
		return nil, ""
	}
	for _, other := range p.routes {
		below, ok := other.below(after[end:])
		better := to == nil || len(below) < len(rest) || len(below) == len(rest) && other == r
		if ok && better && wire.SameOrigin(origin, other.url) {
			to, rest = other, below
		}
	}
	return to, rest
}

// local returns an absolute link as it leads through the proxy, for the client that
// sent in. It changes nothing if the link is under no upstream.
func (r *route) local(link string, in *http.Request) string {
	to, rest := r.proxy.find(link, r)
	if to == nil || in.Host == "" {
		return link
	}
	front := url.URL{Scheme: "http", Host: in.Host}
	if in.TLS != nil {
		front.Scheme = "https"
	}
	if to != r {
		front.Host = net.JoinHostPort(front.Hostname(), to.Port)
	}
	return front.String() + rest
}

// localize fits the response to req, which the client sent as in, to the proxy's address.
func (r *route) localize(resp *http.Response, req, in *http.Request) {
	if !r.takesCookies() {
		delete(resp.Header, "Set-Cookie")
	}
	relocate := func(link string) string {
		ref, err := url.Parse(link)
		wholeHost := r.url.Path == "" && r.url.RawQuery == ""
		if err != nil || wholeHost && ref.Scheme == "" && ref.Host == "" {
			return link // it means the same on both sides
		}
		return r.local(absolute(link, req.URL), in)
	}
	if !r.RewriteLinks {
		editValues(resp.Header["Location"], relocate)
		return
	}
	editLinks(resp.Header, relocate)
	rewriteIndex(resp, req, func(link string) string { return r.local(r.withoutQuery(link), in) })
}

// absolute resolves a link in the reply to asked, whose query may be secret and is left out.
func absolute(link string, asked *url.URL) string {
	ref, err := url.Parse(link)
	if err != nil {
		return link
	}
	wire.KeepEscapes(ref)
	base := *asked
	base.RawQuery = ""
	return base.ResolveReference(ref).String()
}

var linkTarget = lazy.Regexp(`<[^<>]*>`)

// editLinks applies edit to each link in h.
func editLinks(h http.Header, edit func(string) string) {
	editValues(h["Location"], edit)
	editValues(h["Content-Location"], edit)
	editValues(h["Link"], func(value string) string {
		return linkTarget().ReplaceAllStringFunc(value, func(target string) string { return "<" + edit(target[1:len(target)-1]) + ">" })
	})
}

func editValues(values []string, edit func(string) string) {
	for i, value := range values {
		values[i] = edit(value)
	}
}

// hideQuery takes the upstream's own query out of the links in h, wherever they lead.
func (u *Upstream) hideQuery(h http.Header) {
	if u.url.RawQuery != "" {
		editLinks(h, u.withoutQuery)
	}
}

// withoutQuery drops the parameters that aim adds, which a link often repeats. They
// may be secret, and would be added a second time.
func (u *Upstream) withoutQuery(link string) string {
	link, fragment, hasFragment := strings.Cut(link, "#")
	if path, query, ok := strings.Cut(link, "?"); ok && u.url.RawQuery != "" {
		if kept := slices.DeleteFunc(strings.Split(query, "&"), u.repeatsQuery); len(kept) > 0 {
			path += "?" + strings.Join(kept, "&")
		}
		link = path
	}
	if hasFragment {
		link += "#" + fragment
	}
	return link
}

// repeatsQuery reports whether a parameter is one of the upstream's, however it is
// encoded, or holds one inside a URL, as in a login page's next=.
func (u *Upstream) repeatsQuery(parameter string) bool {
	parts := "&" + decoded(strings.TrimPrefix(parameter, "amp;")) + "&"
	for own := range strings.SplitSeq(u.url.RawQuery, "&") {
		own = decoded(own)
		if own != "" && (strings.Contains(parts, "&"+own+"&") || strings.Contains(parts, "?"+own+"&")) {
			return true
		}
	}
	return false
}

// decoded undoes escaping, and spells a space and a plus alike.
func decoded(text string) string {
	const rounds = 3 // for a URL inside a URL inside a link
	for range rounds {
		if plain, err := url.PathUnescape(text); err == nil {
			text = plain
		}
	}
	return strings.ReplaceAll(text, "+", " ")
}
