package share

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// unstated is the value of a time that no directive gives.
	unstated time.Duration = -1

	// longestLife is where RFC 9111 lets ages and lifetimes saturate.
	lifeBits    = 31
	longestLife = 1 << lifeBits * time.Second
)

// directives are what the Cache-Control of a request or a response says.
type directives struct {
	maxAge, sharedMaxAge, staleIfError time.Duration
	public, noStore, mustRevalidate    bool
	// private is also set if the header is malformed, as in "public;no-store".
	private bool
	// noCache may come from Pragma, which yields to Cache-Control.
	noCache, byPragma bool
}

func directivesOf(h http.Header) directives {
	cc := directives{maxAge: unstated, sharedMaxAge: unstated, staleIfError: unstated}
	cc.byPragma = len(h["Cache-Control"]) == 0
	cc.noCache = cc.byPragma && httpguts.HeaderValuesContainsToken(h["Pragma"], "no-cache")
	for _, directive := range elements(h["Cache-Control"]) {
		name, value, hasValue := strings.Cut(directive, "=")
		plain, err := strconv.Unquote(value)
		switch {
		case isToken(name) && (!hasValue || isToken(value)):
			cc.add(name, value)
		case isToken(name) && err == nil:
			cc.add(name, plain)
		default:
			cc.private = true
		}
	}
	return cc
}

func isToken(text string) bool { return httpguts.ValidHeaderFieldName(text) }

func (cc *directives) add(name, value string) {
	switch strings.ToLower(name) {
	case "max-age":
		cc.setTime(&cc.maxAge, value)
	case "s-maxage":
		cc.setTime(&cc.sharedMaxAge, value)
	case "stale-if-error":
		cc.setTime(&cc.staleIfError, value)
	case "public":
		cc.public = true
	case "private":
		cc.private = true
	case "no-store":
		cc.noStore = true
	case "no-cache":
		cc.noCache = true
		cc.noStore = cc.noStore || value != "" // the fields that it names are one client's
	case "must-revalidate", "proxy-revalidate":
		cc.mustRevalidate = true
	}
}

// setTime takes a repeated time for none, which makes a reply stale (RFC 9111, 4.2.1).
func (cc *directives) setTime(field *time.Duration, value string) {
	given, ok := seconds(value)
	if *field != unstated {
		given = 0
	}
	*field = given
	cc.private = cc.private || !ok
}

func (cc directives) shared() bool { return !cc.private && !cc.noStore }

// forbidsStale follows RFC 9111, 4.2.4.
func (cc directives) forbidsStale() bool {
	return cc.noCache || cc.mustRevalidate || cc.sharedMaxAge != unstated
}

// lifetime reports false if a response with the header h says nothing of one.
func (cc directives) lifetime(h http.Header, date time.Time) (time.Duration, bool) {
	switch {
	case cc.noCache:
		return 0, true
	case cc.sharedMaxAge != unstated:
		return cc.sharedMaxAge, true
	case cc.maxAge != unstated:
		return cc.maxAge, true
	case len(h["Expires"]) > 0:
		return min(max(expiresOf(h).Sub(date), 0), longestLife), true
	}
	return 0, cc.mustRevalidate
}

// elements returns the items of a header that is a list.
func elements(lines []string) (items []string) {
	for _, line := range lines {
		for item := range strings.SplitSeq(line, ",") {
			if trimmed := strings.TrimSpace(item); trimmed != "" {
				items = append(items, trimmed)
			}
		}
	}
	return items
}

func seconds(digits string) (time.Duration, bool) {
	n, err := strconv.ParseUint(digits, 10, lifeBits)
	if errors.Is(err, strconv.ErrRange) {
		return longestLife, true
	}
	return time.Duration(n) * time.Second, err == nil
}

// ageOf is 0 if the header is unreadable.
func ageOf(h http.Header) time.Duration {
	first, _, _ := strings.Cut(h.Get("Age"), ",")
	age, _ := seconds(strings.TrimSpace(first))
	return age
}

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

// varyOf returns the names in Vary that a request's key does not cover already.
func varyOf(h http.Header) (names []string) {
	for _, name := range elements(h["Vary"]) {
		if canonical := http.CanonicalHeaderKey(name); canonical == "*" || harmless(canonical) {
			names = append(names, canonical)
		}
	}
	return names
}

// IsPage reports a login form or an error, if a file was asked for.
func IsPage(h http.Header) bool { return hasType(h, "text/html") }

func hasType(h http.Header, mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(h.Get("Content-Type")), mediaType)
}
