package wire

import (
	"net/http"
	"strings"
)

// HasBody reports whether req has a body to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// First is [http.Header.Get] for a name that is already canonical.
func First(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// CloneHeader returns a copy of h that can be written to, even if h is nil.
func CloneHeader(h http.Header) http.Header {
	if h == nil {
		return http.Header{}
	}
	return h.Clone()
}

// MediaType returns the Content-Type in lower case, without its parameters.
func MediaType(h http.Header) string {
	kind, _, _ := strings.Cut(First(h, "Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// IsHeaderName reports whether text is a token of RFC 9110, 5.6.2.
func IsHeaderName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}
