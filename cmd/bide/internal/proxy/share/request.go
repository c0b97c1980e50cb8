package share

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// A resource is what a write changes. Its path is decoded, so that a write
// reaches every spelling of it.
type resource struct{ origin, path, query string }

func resourceOf(u *url.URL) resource { return resource{wire.Origin(u), u.Path, u.RawQuery} }

// A request is a GET or a HEAD, with the terms on which it takes another's reply.
type request struct {
	*http.Request
	*Group
	resource resource
	kind     kind
	began    time.Time // when its client began to wait

	// key covers the method, the path as sent, and every header not known to be harmless.
	key digest
	// holder covers the usual credentials among those headers, and credential the
	// ones that SameContent leaves out.
	holder, credential digest
	// private is set if a header or the upstream's settings may hold a credential.
	private bool
	// apart is set for a request that shares nothing.
	apart bool

	// maxAge is the age at which a reply is too old for the client. With 0, it
	// takes only the reply to a request that is yet to be sent.
	maxAge time.Duration
	// byHabit is set if the client doubts every reply, and so says nothing of this one.
	byHabit bool
	// noStale is set if the client would rather fail than take a stale reply.
	noStale bool
	// mustAsk is set if no kept reply is fresh enough, though one under way will do.
	mustAsk bool
	// A reply must have been confirmed since the last write to an unnamed host. An apt index
	// must since its release file was first seen, and wants a stale reply if that file was one.
	confirmedSince time.Time
	wantsStale     bool

	// again is set once the client has waited for a fetch in vain, and vary if that showed
	// what the reply varies by.
	again bool
	vary  []string
}

func (g *Group) read(req *http.Request) *request {
	q := &request{Request: req, Group: g, resource: resourceOf(req.URL), kind: kindOf(req), began: time.Now()}
	q.apart = req.Body != nil && req.Body != http.NoBody
	q.mustAsk = q.kind == aptRelease || req.Method == http.MethodHead
	q.readHeaders()
	q.readDirectives()
	if q.kind == aptIndex {
		q.matchRelease()
	}
	if wrote := g.wroteAt.Load(); wrote != nil && !q.kind.isPackage() && wrote.After(q.confirmedSince) {
		q.confirmedSince = *wrote
	}
	return q
}

func (q *request) readHeaders() {
	var names, credentials []string
	for name := range q.Header {
		switch {
		case harmless(name) || name == ifNoneMatch || name == ifModifiedSince:
		case name == "Range" || name == "Upgrade" || strings.HasPrefix(name, "If-"):
			q.apart = true
		case slices.Contains(wire.CredentialHeaders[:], name):
			credentials = append(credentials, name)
		default:
			names = append(names, name)
		}
	}
	slices.Sort(credentials)
	q.private = q.secrets != "" || q.upstream.Identity != "" || len(credentials) > 0 || slices.ContainsFunc(names, mayBeSecret)

	// A client with no credential stays apart, as it must see the 401 that says where to get one.
	anyToken := ""
	switch {
	case len(credentials) == 0:
	case q.upstream.SameContent:
		anyToken = "any"
		q.holder, q.credential = digestOf(nil, nil, anyToken), digestOf(q.Header, credentials)
	default:
		names = append(names, credentials...)
		q.holder = digestOf(q.Header, credentials, q.resource.path)
	}
	slices.Sort(names)
	q.key = digestOf(q.Header, names, q.URL.EscapedPath(), q.upstream.Identity, anyToken)
	if q.Method == http.MethodHead {
		q.key = digestOf(nil, nil, http.MethodHead, string(q.key[:]))
	}
}

func (q *request) readDirectives() {
	cc := directivesOf(q.Header)
	switch {
	case cc.noCache || !cc.shared():
		q.maxAge = 0
	case cc.maxAge == unstated:
		q.maxAge = math.MaxInt64
	default:
		q.maxAge = cc.maxAge
	}
	if q.maxAge == 0 && doubtsByHabit(q.UserAgent()) {
		q.maxAge, q.byHabit = q.cache.limits.TTL, true
		return
	}
	q.apart = q.apart || !cc.shared()
	q.noStale = cc.noCache && !cc.byPragma
}

// harmless reports whether a header only describes the client or its wishes for
// caches. A reply that depends on one of these says so in Vary.
func harmless(name string) bool {
	switch name {
	case "User-Agent", "Cache-Control", "Pragma",
		"Npm-Session", "Npm-Command", "Npm-Auth-Type", "Npm-In-Ci",
		"Pacote-Version", "Pacote-Req-Type", "Pacote-Pkg-Id", "Pacote-Integrity":
		return true
	}
	return false
}

// mayBeAPI reports whether nothing suggests that q's reply can be shared.
func (q *request) mayBeAPI() bool { return q.upstream.Unnamed && q.kind == anything }

func (q *request) sharesAcrossTokens() bool { return q.credential != digest{} }

// equals reports whether two requests would share a reply that has no Vary.
func (q *request) equals(other *request) bool {
	return q.key == other.key && q.resource == other.resource
}

// variant tells q apart from the requests that differ in the named headers.
func (q *request) variant(vary []string) digest {
	if len(vary) == 0 {
		return digest{}
	}
	return digestOf(q.Header, vary)
}

// A digest stands for header values, so that no credential is kept.
type digest [sha256.Size]byte

// digestOf covers some texts and the named headers. It counts each part's length, so
// that no two inputs run together. Entries on disk are found by it.
func digestOf(h http.Header, names []string, texts ...string) digest {
	const usualSize = 512 // which stays off the heap
	all := make([]byte, 0, usualSize)
	add := func(part string) { all = append(binary.AppendUvarint(all, uint64(len(part))), part...) }
	for _, text := range texts {
		add(text)
	}
	for _, name := range names {
		add(name)
		all = binary.AppendUvarint(all, uint64(len(h[name])))
		for _, value := range h[name] {
			add(value)
		}
	}
	return sha256.Sum256(all)
}
