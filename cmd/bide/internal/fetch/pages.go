package fetch

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/internal/wire"
)

// A pageSet holds a digest of each page's URL, whose length is the server's choice.
type pageSet map[[sha256.Size]byte]bool

func (s pageSet) key(r request) [sha256.Size]byte {
	return sha256.Sum256([]byte(wire.Origin(r.url) + r.url.RequestURI()))
}

// nextPage returns the request for the page after the latest, if --paginate asks
// for it and there is one. A link that cannot be followed is a failure, since the
// pages so far must not pass for all.
func (j *job) nextPage(seen pageSet) (next request, ok bool, err error) {
	if !j.Paginate {
		return next, false, nil
	}
	j.pages++
	link, ok := nextLink(j.response.Header)
	if !ok {
		return next, false, nil
	}
	seen[seen.key(j.answered)] = true
	next = j.answered
	if j.request.header.Get("Range") == "" {
		next = next.without("Range", "If-Range") // which asked for the rest of this page
	}
	next.url, ok = resolve(j.answered.url, link)
	switch {
	case !ok || !wire.SameOrigin(j.answered.url, next.url):
		return next, false, failuref(exit.HTTP, "page %d links to a next page on another origin, which is not followed", j.pages)
	case seen[seen.key(next)]:
		return next, false, failuref(exit.HTTP, "page %d links back to a page that has been fetched", j.pages)
	}
	seen[seen.key(next)] = true
	return next.withUserinfo(), true, nil
}

// A comma or a semicolon may stand in a link's URL and in a quoted parameter (RFC 8288).
var (
	linkValue     = lazy.Regexp(`<([^>]*)>((?:[^",]|"(?:[^"\\]|\\.)*")*)`)
	linkParameter = lazy.Regexp(`;\s*([^\s=;]+)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;]*)))?`)
)

func nextLink(h http.Header) (string, bool) {
	for _, link := range linkValue().FindAllStringSubmatch(strings.Join(h.Values("Link"), ","), -1) {
		for _, p := range linkParameter().FindAllStringSubmatch(link[2], -1) {
			if strings.EqualFold(p[1], "rel") && slices.Contains(strings.Fields(strings.ToLower(p[2]+p[3])), "next") {
				return strings.TrimSpace(link[1]), true
			}
		}
	}
	return "", false
}
