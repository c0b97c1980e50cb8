package share

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pquerna/cachecontrol/cacheobject"
)

type directives = cacheobject.ResponseCacheDirectives

// cacheControlSyntax is RFC 9111's. The parser passes over what it cannot read, and
// would find nothing to forbid in "public;no-store".
var cacheControlSyntax = lazily(`^[ \t,]*(` + token + `(=(` + token + `|"([^"\\]|\\.)*"))?[ \t]*(,[ \t,]*|$))*$`)

const token = "[\\w!#$%&'*+.^`|~-]+"

// cacheControl joins the header's lines, and reports whether they are well formed.
func cacheControl(h http.Header) (string, bool) {
	text := strings.Join(h["Cache-Control"], ",")
	return text, text == "" || cacheControlSyntax().MatchString(text)
}

// A reading is what a Cache-Control says. It does not change.
type reading struct {
	lines  []string
	cc     *directives
	shared bool
}

// lastReading spares most hits the parsing, as a registry repeats itself.
var lastReading atomic.Pointer[reading]

// directivesOf reports false if they keep a response to one client, or are malformed.
func directivesOf(h http.Header) (*directives, bool) {
	lines := h["Cache-Control"]
	if last := lastReading.Load(); last != nil && slices.Equal(last.lines, lines) {
		return last.cc, last.shared
	}
	text, ok := cacheControl(h)
	cc, err := cacheobject.ParseResponseCacheControl(text)
	// A no-cache that names fields marks them as one client's.
	shared := ok && err == nil && !cc.NoStore && !cc.PrivatePresent && len(cc.NoCache) == 0
	lastReading.Store(&reading{slices.Clone(lines), cc, shared})
	return cc, shared
}

func noCache(h http.Header, cc *directives) bool { return cc.NoCachePresent || pragmaNoCache(h) }

// forbidsStale follows RFC 9111, 4.2.4.
func forbidsStale(h http.Header, cc *directives) bool {
	return noCache(h, cc) || cc.MustRevalidate || cc.ProxyRevalidate || cc.SMaxAge >= 0
}

func dateOf(h http.Header, arrived time.Time) time.Time { return timeIn(h, "Date", arrived) }

// timeIn returns the time in the named header, or otherwise if it has none.
func timeIn(h http.Header, name string, otherwise time.Time) time.Time {
	if at, err := http.ParseTime(h.Get(name)); err == nil {
		return at
	}
	return otherwise
}

// expiresOf returns the past for anything but one date that is spelled as RFC 9110 has
// it (RFC 9111, 5.3). The parser alone takes other zones, and stray spaces.
func expiresOf(h http.Header) time.Time {
	at := timeIn(h, "Expires", time.Time{}).UTC()
	spells := func(layout string) bool { return slices.Equal(h["Expires"], []string{at.Format(layout)}) }
	if slices.ContainsFunc([]string{http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC}, spells) {
		return at
	}
	return time.Time{}
}

// IsPage reports a login form or an error, if a file was asked for.
func IsPage(h http.Header) bool {
	return strings.HasPrefix(strings.ToLower(h.Get("Content-Type")), "text/html")
}

// lifetimeOf reports false if the server says nothing of a lifetime.
func lifetimeOf(h http.Header, cc *directives, date time.Time) (time.Duration, bool) {
	switch {
	case noCache(h, cc) || ambiguous(h):
		return 0, true
	case cc.SMaxAge >= 0:
		return seconds(cc.SMaxAge), true
	case cc.MaxAge >= 0:
		return seconds(cc.MaxAge), true
	case len(h["Expires"]) > 0:
		return min(max(expiresOf(h).Sub(date), 0), longestLife), true
	}
	return 0, cc.MustRevalidate || cc.ProxyRevalidate
}

// ambiguous reports a repeated lifetime, which makes a reply stale (RFC 9111, 4.2.1).
func ambiguous(h http.Header) bool {
	text := strings.ToLower(strings.Join(h["Cache-Control"], ","))
	return strings.Count(text, "max-age") > 1 || strings.Count(text, "s-maxage") > 1
}

func ageOf(h http.Header) time.Duration {
	first, _, _ := strings.Cut(cmp.Or(h.Get("Age"), "0"), ",")
	n, err := strconv.ParseUint(strings.TrimSpace(first), 10, 31)
	if errors.Is(err, strconv.ErrRange) {
		return longestLife
	}
	return time.Duration(n) * time.Second // 0 if unreadable
}

// varyOf reports false for "*", which no other request matches.
func varyOf(h http.Header) (names []string, ok bool) {
	for _, line := range h["Vary"] {
		for name := range strings.SplitSeq(line, ",") {
			name = http.CanonicalHeaderKey(strings.TrimSpace(name))
			if name == "*" {
				return nil, false
			}
			if harmless(name) { // any other is in the key already
				names = append(names, name)
			}
		}
	}
	return names, true
}
