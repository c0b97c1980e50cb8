package fetch

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/internal/wire"
)

// follow returns the request that resp redirects r to, if it does. That has no URL if
// the Location is unusable.
//
// [http.Client] would not do: it turns a PUT into a GET after a 301, which loses an
// upload and reports success; it hands API keys to other hosts, and Authorization
// to other ports; and it sends the last URL's query on, as a Referer.
func (r request) follow(resp *http.Response) (next request, redirects bool) {
	var toGet bool
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound:
		toGet = !idempotent(r.method) // it may have run, and must not run again
	case http.StatusSeeOther:
		toGet = r.method != http.MethodHead
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return r, false
	}
	location := resp.Header.Get("Location")
	if location == "" {
		return r, false
	}

	next = r
	next.url = resolve(r.url, location)
	if next.url == nil {
		return next, true
	}
	if toGet {
		next.method, next.body = http.MethodGet, nil
	}
	next.header = r.header.Clone()
	elsewhere := !wire.SameOrigin(r.url, next.url)
	wire.DeleteHeaders(next.header, func(name string) bool { return elsewhere && !wire.Travels(name) || toGet && describesBody(name) })
	return next.withUserinfo(), true
}

// resolve returns the http or https URL that a server means by reference, or nil.
func resolve(base *url.URL, reference string) *url.URL {
	ref, err := url.Parse(strings.ReplaceAll(reference, " ", "%20"))
	if err != nil {
		return nil
	}
	wire.KeepEscapes(ref)
	ref.RawQuery = nonASCII().ReplaceAllStringFunc(ref.RawQuery, url.QueryEscape) // net/url escapes only a path
	u := base.ResolveReference(ref)
	if !isHTTP(u.Scheme) || u.Hostname() == "" {
		return nil
	}
	return u
}

var nonASCII = lazy.Regexp(`[^[:ascii:]]+`)

func describesBody(name string) bool {
	return strings.HasPrefix(name, "Content-") || name == "Transfer-Encoding"
}
