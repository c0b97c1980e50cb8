package share

import (
	"net/http"
	"strings"
	"unicode"
)

// An entry on disk is sealed unless all of its request is known to be public. The key
// follows from the whole request and the proxy's own secrets, and is stored nowhere. So
// whatever a reply repeats of them, only those who have them all can read it.

// sealOf returns nil for a request that holds nothing secret.
func sealOf(a *ask) *[32]byte {
	if !a.private && a.resource.query == "" && maskedPath(a) == a.resource.path {
		return nil
	}
	key := digestOf(nil, nil, "seal", string(a.key[:]), a.resource.origin, a.resource.query, a.group.secrets)
	return (*[32]byte)(&key)
}

// public reports whether a header that may change a reply is known to hold no credential.
func public(name string) bool {
	switch name {
	case "Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Te",
		"Cache-Store", "Expires", "Cargo-Protocol", "Docker-Distribution-Api-Version":
		return true
	}
	return false
}

// These stand in a label for what may be secret, and for a method other than GET.
const (
	masked      = "*"
	maskedQuery = "?" + masked
	headMark    = " (HEAD)"
)

// labelOf names an entry for an operator, without what may be a credential.
func labelOf(a *ask) string {
	label := a.resource.origin + maskedPath(a)
	if a.resource.query != "" {
		label += maskedQuery
	}
	if a.req.Method == http.MethodHead {
		label += headMark
	}
	return label
}

// covers reports whether an operator who names r means the entry with this label.
func (r resource) covers(label string) bool {
	label = strings.TrimSuffix(strings.TrimSuffix(label, headMark), maskedQuery)
	if start, ok := strings.CutSuffix(r.path, masked); ok {
		return strings.HasPrefix(label, r.origin+start)
	}
	return label == r.origin+r.path
}

// pypiDigits is the length of the part of a file's digest that PyPI makes a folder of.
const pypiDigits = 60

// maskedPath hides each segment that looks random, as some registries take a token there.
func maskedPath(a *ask) string {
	if !looksRandom(a.resource.path) {
		return a.resource.path
	}
	segments := strings.Split(a.resource.path, "/")
	for i, segment := range segments {
		isFile := i == len(segments)-1 && a.kind != anything
		isDigest := a.kind == release && len(segment) == pypiDigits && isHex(segment)
		if !isFile && !isDigest && looksRandom(segment) {
			segments[i] = masked
		}
	}
	return strings.Join(segments, "/")
}

// shortestToken is the length of the last group in a UUID.
const shortestToken = 12

// looksRandom reports a long run of letters and digits that is not one plain word.
func looksRandom(text string) bool {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(run) >= shortestToken && strings.ContainsFunc(run, func(r rune) bool { return !unicode.IsLower(r) }) {
			return true
		}
	}
	return false
}
