package fetch

import (
	"context"
	"crypto/sha256"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/internal/wire"
)

// transferPages follows each page's link to the next. A link that cannot be followed is a
// failure, since the pages so far must not pass for all.
func (j *job) transferPages(ctx context.Context, req request) error {
	seen := map[[sha256.Size]byte]bool{} // by digest, since a URL's length is the server's choice
	key := func(u *url.URL) [sha256.Size]byte { return sha256.Sum256([]byte(wire.Origin(u) + u.RequestURI())) }
	for {
		if err := j.transfer(ctx, req); err != nil {
			return err
		}
		j.pages++
		link, ok := nextLink(j.response.Header)
		if !ok {
			return nil
		}
		seen[key(req.url)], seen[key(j.answered.url)] = true, true

		req = j.answered
		if j.request.header.Get("Range") == "" {
			req = req.without("Range", "If-Range") // which asked for the rest of this page
		}
		req.url = resolve(j.answered.url, link)
		switch {
		case req.url == nil || !wire.SameOrigin(j.answered.url, req.url):
			return failuref(exit.HTTP, "page %d links to a next page on another origin, which is not followed", j.pages)
		case seen[key(req.url)]:
			return failuref(exit.HTTP, "page %d links back to a page that has been fetched", j.pages)
		}
		req = req.withUserinfo()
	}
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
