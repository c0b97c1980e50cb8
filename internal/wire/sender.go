package wire

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// AppendSender appends what tells who sends req, and stays the same from one request to the next;
// nothing if it shows no credential. A digest of this text is part of the gate's stored format.
func AppendSender(text []byte, req *http.Request) []byte {
	before := len(text)
	for i, name := range &CredentialHeaders {
		for _, value := range req.Header[name] {
			if name == "Authorization" {
				value = signerOf(value)
			}
			text = append(append(text, byte(i)), value...)
		}
	}
	if len(text) > before {
		return text
	}

	// Without a usual header, a vendor's own and the query count.
	names := make([]string, 0, 4)
	for name := range req.Header {
		if isVendorKey(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range req.Header[name] {
			text = append(append(text, name...), value...)
		}
	}
	for param := range strings.SplitSeq(req.URL.RawQuery, "&") {
		if name, value, _ := strings.Cut(param, "="); isOneOf(name, keyParams[:]...) {
			text = append(append(text, '&'), withoutDate(value)...)
		}
	}
	return text
}

// signerOf returns what stays the same in an Authorization header that is signed anew for
// each request, or else all of it.
func signerOf(authorization string) (signer string) {
	scheme, rest, _ := strings.Cut(authorization, " ")
	if scheme == "Bearer" || scheme == "Basic" {
		return authorization
	}
	// In these schemes the value is KEY:SIGNATURE, unless it has parameters.
	if isOneOf(scheme, "AWS", "GOOG1", "OSS", "SharedKey", "SharedKeyLite", "HMAC") && !strings.Contains(strings.TrimRight(rest, "="), "=") {
		signer, _, _ = strings.Cut(rest, ":")
		return signer
	}
	// These parameters say who signed, in SigV4, OAuth 1, HTTP signatures, Digest, Hawk and
	// Akamai's EdgeGrid. Every other may change with each request.
	for param := range strings.FieldsFuncSeq(rest, func(c rune) bool { return c == ',' || c == ';' || c == '&' || c == ' ' }) {
		name, value, _ := strings.Cut(param, "=")
		if isOneOf(name, "credential", "oauth_consumer_key", "oauth_token", "keyid", "username", "id", "client_token") {
			signer += withoutDate(value)
		}
	}
	return cmp.Or(signer, authorization)
}

// withoutDate cuts SigV4's KEY/DATE/REGION/SERVICE down to the key.
func withoutDate(credential string) string {
	if strings.HasSuffix(credential, "4_request") {
		return credential[:max(strings.IndexAny(credential, "/%"), 0)]
	}
	return credential
}
