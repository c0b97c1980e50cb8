package pipeline

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// credentialHeaders are the usual carriers of a credential. http.Client lets
// Authorization go to a subdomain, another port or plain http, and the rest anywhere.
var credentialHeaders = []string{
	"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key",
	"X-Auth-Token", "Private-Token", "Ocp-Apim-Subscription-Key",
}

// strays reports whether req follows redirects that have left the origin, or may
// have. Coming back does not count, as a stranger then chose the URL.
func strays(req *http.Request) bool {
	if req.Response == nil {
		return false
	}
	sent := req.Response.Request
	if sent == nil || sent.URL == nil {
		return true
	}
	// A step may have sent the last hop elsewhere than the caller said.
	last, to := callOf(sent), origin(req.URL)
	return last.strayed || to != origin(last.url) && to != origin(sent.URL)
}

// origin returns u's scheme, host and port, in one spelling.
func origin(u *url.URL) string {
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	return u.Scheme + "://" + strings.ToLower(strings.TrimSuffix(u.Host, defaultPort))
}

func withoutCredentials(req *http.Request) *http.Request {
	req = clone(req)
	maps.DeleteFunc(req.Header, func(name string, _ []string) bool {
		return slices.Contains(credentialHeaders, http.CanonicalHeaderKey(name))
	})
	return req
}
