package wire

import (
	"maps"
	"net/http"
	"net/url"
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

// isVendorKey reports whether a canonical name looks like one vendor's header for a credential.
func isVendorKey(name string) bool {
	return endsInOneOf(name, vendorEndings[:]) &&
		!slices.ContainsFunc(notCredentials[:], func(word string) bool { return strings.Contains(name, word) })
}

// IsSecret reports whether a canonical name is known to carry a credential. It is for a
// request that must keep its other headers; for a redirect, ask [Travels].
func IsSecret(name string) bool {
	return slices.Contains(CredentialHeaders[:], name) || isVendorKey(name) || endsInOneOf(name, secretEndings[:])
}

func endsInOneOf(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(name, end) })
}

// keyParams are the query parameters that tell who sends a request.
var keyParams = [...]string{
	"key", "api_key", "api-key", "apikey", "access_key", "access_token", "auth_token", "private_token", "api_token", "token",
	"subscription-key", "appid", "app_id", "app_key", "client_id", "oauth_consumer_key", "oauth_token",
	"AWSAccessKeyId", "X-Amz-Credential", "X-Goog-Credential",
}

// DeleteSecrets removes u's userinfo, and the query parameters that are known to carry a credential.
func DeleteSecrets(u *url.URL) {
	params := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(param string) bool {
		name, _, _ := strings.Cut(param, "=")
		return isOneOf(name, keyParams[:]...) || isOneOf(name, "client_secret", "password")
	})
	u.User, u.RawQuery = nil, strings.Join(params, "&")
}

func isOneOf(word string, words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}
