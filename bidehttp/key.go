package bidehttp

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/replica"
	"github.com/bide-go/bide/internal/wire"
)

// describe tells the gate what req counts against. A non-empty identity stands in for its
// credential.
func (t *Transport) describe(r *admit.Request, req *http.Request, identity string) {
	key := &r.Key
	r.Method, r.Path = cmp.Or(req.Method, http.MethodGet), req.URL.Path
	if t.GateKey != nil {
		key.Name = t.GateKey(req)
	}
	if key.Name == "" {
		key.Scheme, key.Host = req.URL.Scheme, wire.Host(req.URL)
	}
	switch {
	case identity != "":
		key.Secret = digest([]byte(identity))
	case key.Name == "" && (len(req.Header) > 0 || req.URL.RawQuery != ""):
		key.Secret = credentialDigest(req)
	}
}

// credentialDigest tells who sends req; zero if nothing does. The usual headers come
// first, and then a vendor's own and the query. The text is part of the stored format.
func credentialDigest(req *http.Request) replica.Digest {
	text := make([]byte, 0, 256)
	for i, name := range &wire.CredentialHeaders {
		for _, value := range req.Header[name] {
			if text = append(text, byte(i)); name == "Authorization" {
				text = appendSigner(text, value)
			} else {
				text = append(text, value...)
			}
		}
	}
	if len(text) == 0 {
		text = appendQueryKeys(appendVendorKeys(text, req.Header), req.URL.RawQuery)
	}
	if len(text) == 0 {
		return replica.Digest{}
	}
	return digest(text)
}

func digest(text []byte) replica.Digest {
	sum := sha256.Sum256(text)
	return replica.Digest(sum[:])
}

// signerParams say who signed a request, in SigV4, OAuth 1, HTTP signatures, Digest, Hawk
// and Akamai's EdgeGrid. Every other parameter may change with each request.
var signerParams = [...]string{"credential", "oauth_consumer_key", "oauth_token", "keyid", "username", "id", "client_token"}

// keyThenSignature are the schemes whose value is KEY:SIGNATURE.
var keyThenSignature = [...]string{"AWS", "GOOG1", "OSS", "SharedKey", "SharedKeyLite", "HMAC"}

// appendSigner appends what stays the same in an Authorization header that is signed
// anew for each request, or else all of it.
func appendSigner(text []byte, authorization string) []byte {
	scheme, rest, _ := strings.Cut(authorization, " ")
	switch {
	case scheme == "Bearer" || scheme == "Basic":
		return append(text, authorization...)
	case isOneOf(scheme, keyThenSignature[:]) && !strings.Contains(strings.TrimRight(rest, "="), "="):
		key, _, _ := strings.Cut(rest, ":")
		return append(text, key...)
	}
	before := len(text)
	for param := range strings.FieldsFuncSeq(rest, func(c rune) bool { return c == ',' || c == ';' || c == '&' || c == ' ' }) {
		if name, value, _ := strings.Cut(param, "="); isOneOf(name, signerParams[:]) {
			text = append(text, withoutDate(value)...)
		}
	}
	if len(text) == before {
		return append(text, authorization...)
	}
	return text
}

// withoutDate cuts SigV4's KEY/DATE/REGION/SERVICE down to the key.
func withoutDate(credential string) string {
	if strings.HasSuffix(credential, "4_request") {
		return credential[:max(strings.IndexAny(credential, "/%"), 0)]
	}
	return credential
}

func appendVendorKeys(text []byte, h http.Header) []byte {
	names := make([]string, 0, 4)
	for name := range h {
		if wire.IsVendorKey(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range h[name] {
			text = append(append(text, name...), value...)
		}
	}
	return text
}

// queryKeys are the query parameters that carry a credential.
var queryKeys = [...]string{
	"key", "api_key", "api-key", "apikey", "access_key", "access_token", "auth_token", "private_token", "api_token", "token",
	"subscription-key", "appid", "app_id", "app_key", "client_id", "oauth_consumer_key", "oauth_token",
	"AWSAccessKeyId", "X-Amz-Credential", "X-Goog-Credential",
}

func appendQueryKeys(text []byte, query string) []byte {
	for param := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(param, "="); isOneOf(name, queryKeys[:]) {
			text = append(append(text, '&'), withoutDate(value)...)
		}
	}
	return text
}

func isOneOf(word string, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}
