package wire

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Travels reports whether a header, by its canonical name, may follow a redirect to another
// origin. Any name may hold a credential, so this lists the ones that are known not to.
func Travels(name string) bool {
	switch name {
	case "Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Expect", "Idempotency-Key", "X-Idempotency-Key",
		"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since", "Range", "Transfer-Encoding",
		"Traceparent", "Tracestate", "User-Agent", "X-Request-Id":
		return true
	}
	return strings.HasPrefix(name, "Content-")
}

// DeleteHeaders removes from h each header whose canonical name passes test.
func DeleteHeaders(h http.Header, test func(name string) bool) {
	maps.DeleteFunc(h, func(name string, _ []string) bool { return test(http.CanonicalHeaderKey(name)) })
}

// CredentialHeaders are the usual carriers of a credential, in canonical form.
var CredentialHeaders = [...]string{
	"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key",
	"X-Auth-Token", "Private-Token", "Ocp-Apim-Subscription-Key",
}

var (
	// vendorEndings end names such as X-Shopify-Access-Token and X-Rapidapi-Key.
	vendorEndings = [...]string{"-Key", "-Token", "-Apikey", "-Key-Id", "-Client-Id", "-Authorization"}
	// notCredentials are words in the names of those that only look so, and that change
	// from one request to the next.
	notCredentials = [...]string{
		"Idempoten", "Csrf", "Xsrf", "Websocket", "Page", "Continuation", "Next", "Sync", "Lock", "Session", "Partition",
		"Routing", "Cache", "Surrogate", "Encryption", "Request", "Trace", "Dedup", "Proxy",
	}
	// secretEndings mark secrets too, though those do not tell who sends a request.
	secretEndings = [...]string{"-Secret", "-Password", "Session-Token", "srf-Token"}
)

// IsVendorKey reports whether a canonical name looks like one vendor's header for a credential.
func IsVendorKey(name string) bool {
	return endsInOneOf(name, vendorEndings[:]) &&
		!slices.ContainsFunc(notCredentials[:], func(word string) bool { return strings.Contains(name, word) })
}

// IsSecret reports whether a canonical name is known to carry a credential. It is for a
// request that must keep its other headers; for a redirect, ask [Travels].
func IsSecret(name string) bool {
	return slices.Contains(CredentialHeaders[:], name) || IsVendorKey(name) || endsInOneOf(name, secretEndings[:])
}

func endsInOneOf(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(name, end) })
}
