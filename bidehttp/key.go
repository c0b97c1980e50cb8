package bidehttp

import (
	"crypto/sha256"
	"net/http"
	"net/url"
	"strings"

	"github.com/bide-go/bide/internal/admit"
)

// credentialHeaders tell one account's quota from another's.
var credentialHeaders = [...]string{
	"Authorization", "X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key",
	"X-Auth-Token", "Private-Token", "Ocp-Apim-Subscription-Key",
}

// gateKey returns the key of req. A non-empty identity stands in for its credential.
func (t *Transport) gateKey(req *http.Request, identity string) admit.Key {
	var key admit.Key
	if t.GateKey != nil {
		key.Name = t.GateKey(req)
	}
	if key.Name == "" {
		key.Scheme, key.Host = req.URL.Scheme, canonicalHost(req.URL)
	}
	switch {
	case identity != "":
		key.Secret = digest([]byte(identity))
	case key.Name == "" && len(req.Header) > 0:
		key.Secret = credentialDigest(req.Header)
	}
	return key
}

func canonicalHost(u *url.URL) string {
	port := ":80"
	if u.Scheme == "https" {
		port = ":443"
	}
	return strings.ToLower(strings.TrimSuffix(u.Host, port))
}

// credentialDigest is zero for a request without a credential.
func credentialDigest(h http.Header) admit.Digest {
	text := make([]byte, 0, 256)
	for i, name := range &credentialHeaders {
		for _, value := range h[name] {
			text = append(append(text, byte(i)), value...)
		}
	}
	if len(text) == 0 {
		return admit.Digest{}
	}
	return digest(text)
}

func digest(text []byte) admit.Digest {
	sum := sha256.Sum256(text)
	return admit.Digest(sum[:])
}
