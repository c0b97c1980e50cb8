package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/bide-go/bide/internal/wire"
)

// DefaultMaxRedirects is the limit that browsers have.
const DefaultMaxRedirects = 20

// follow returns the request that resp redirects r to, if it does.
//
// [http.Client] would not do: it turns a PUT into a GET after a 301, which loses an
// upload and reports success; it hands API keys to other hosts, and Authorization
// to other ports; and it sends the last URL's query on, as a Referer.
func (r request) follow(resp *http.Response) (next request, ok bool, err error) {
	var toGet bool
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound:
		toGet = !idempotent(r.method) // it may have run, and must not run again
	case http.StatusSeeOther:
		toGet = r.method != http.MethodHead
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return r, false, nil
	}
	location := resp.Header.Get("Location")
	if location == "" {
		return r, false, nil
	}

	next = r
	if next.url, ok = resolve(r.url, location); !ok {
		return r, false, errors.New("the redirect's Location is not an http or https URL")
	}
	if toGet {
		next.method, next.body = http.MethodGet, nil
	}
	next.header = r.header.Clone()
	abroad := !wire.SameOrigin(r.url, next.url)
	wire.DeleteHeaders(next.header, func(name string) bool { return abroad && !wire.Travels(name) || toGet && describesBody(name) })
	return next.withUserinfo(), true, nil
}

// resolve returns the http or https URL that a server means by reference.
func resolve(base *url.URL, reference string) (*url.URL, bool) {
	ref, err := url.Parse(strings.ReplaceAll(reference, " ", "%20"))
	if err != nil {
		return nil, false
	}
	wire.KeepEscapes(ref)
	ref.RawQuery = escapeNonASCII(ref.RawQuery)
	u := base.ResolveReference(ref)
	return u, isHTTP(u.Scheme) && u.Hostname() != ""
}

// escapeNonASCII does for a query what net/url does only for a path.
func escapeNonASCII(query string) string {
	var escaped []byte
	for _, c := range []byte(query) {
		if c < utf8.RuneSelf {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return string(escaped)
}

func describesBody(name string) bool {
	return strings.HasPrefix(name, "Content-") || name == "Transfer-Encoding"
}
