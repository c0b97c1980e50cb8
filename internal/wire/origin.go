package wire

import (
	"net/url"
	"strings"
)

// IsHeaderName reports whether text is a token of RFC 9110, 5.6.2.
func IsHeaderName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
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
