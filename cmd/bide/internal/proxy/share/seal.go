package share

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

// An entry on disk is sealed unless all of its request is known to be public. The key
// follows from the whole request and the proxy's own secrets, and is stored nowhere. So
// whatever a reply repeats of them, only those who have them all can read it.

// sealOf returns nil for a request that holds nothing secret.
func sealOf(q *request) *[32]byte {
	if !q.private && q.resource.query == "" && maskedPath(q) == q.resource.path {
		return nil
	}
	key := digestOf(nil, nil, "seal", string(q.key[:]), q.resource.origin, q.resource.query, q.secrets)
	return (*[32]byte)(&key)
}

// mayBeSecret is true of any header that is not known to hold no credential.
func mayBeSecret(name string) bool {
	switch name {
	case "Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Te",
		"Cache-Store", "Expires", "Cargo-Protocol", "Docker-Distribution-Api-Version":
		return false
	}
	return true
}

// These stand in a label for what may be secret, and for a method other than GET.
const (
	masked      = "*"
	maskedQuery = "?" + masked
	headMark    = " (HEAD)"
)

// labelOf names an entry for an operator, without what may be a credential.
func labelOf(q *request) string {
	label := q.resource.origin + maskedPath(q)
	if q.resource.query != "" {
		label += maskedQuery
	}
	if q.Method == http.MethodHead {
		label += headMark
	}
	return label
}

// Drop removes every entry for the URLs, and returns how many there were. A URL also
// stands for itself with any query, and one that ends in "*" for all that start like it.
func Drop(dir *cache.Dir, urls []*url.URL) (dropped int) {
	for _, u := range urls {
		dropped += dir.RemoveGroup(groupOf(resourceOf(u)))
	}
	for _, f := range dir.Files() {
		label := dir.Label(f)
		if slices.ContainsFunc(urls, func(u *url.URL) bool { return resourceOf(u).covers(label) }) {
			dir.RemoveFile(f)
			dropped++
		}
	}
	return dropped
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
func maskedPath(q *request) string {
	if !looksRandom(q.resource.path) {
		return q.resource.path
	}
	segments := strings.Split(q.resource.path, "/")
	for i, segment := range segments {
		isFile := i == len(segments)-1 && q.kind != anything
		isDigest := q.kind == release && len(segment) == pypiDigits && isHex(segment)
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
