package wire

import (
	"net/url"
	"strings"
)

// SameOrigin reports whether a and b have the same scheme, host and port. It is the
// test of whether a credential for one may be sent to the other.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}

// Port returns u's port, or the default one of its scheme.
func Port(u *url.URL) string {
	switch port := u.Port(); {
	case port != "":
		return port
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// KeepEscapes escapes the bytes of u's path that need it. If one of those is left,
// net/url encodes the path anew from its decoded form, and turns a %2F into a slash.
func KeepEscapes(u *url.URL) {
	if u.RawPath != "" && u.RawPath != u.EscapedPath() {
		u.RawPath = strings.ReplaceAll((&url.URL{Path: u.RawPath}).EscapedPath(), "%25", "%")
	}
}

// Host returns u's host and port in one spelling: lower case, without a default port.
func Host(u *url.URL) string {
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	return strings.ToLower(strings.TrimSuffix(u.Host, defaultPort))
}

// Origin returns u's scheme, host and port in one spelling.
func Origin(u *url.URL) string { return u.Scheme + "://" + Host(u) }
