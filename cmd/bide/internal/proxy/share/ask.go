package share

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pquerna/cachecontrol/cacheobject"
	"golang.org/x/net/http/httpguts"

	"github.com/bide-go/bide/internal/wire"
)

// A resource is what a write changes. Its path is decoded, so that a write
// reaches every spelling of it.
type resource struct{ origin, path, query string }

func resourceOf(req *http.Request) resource {
	return resource{wire.Origin(req.URL), req.URL.Path, req.URL.RawQuery}
}

// An ask is a GET or a HEAD, with the terms on which it takes another's reply.
type ask struct {
	group    *Group
	req      *http.Request
	resource resource
	kind     kind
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
	// mustAsk is set if no reply is fresh enough, though one in flight will do.
	mustAsk bool
	// A reply must have been confirmed since the last write to an unnamed host. An apt index
	// must since its release file was first seen, and wants a stale reply if that file was one.
	confirmedSince time.Time
	wantsStale     bool

	// These are set once the client has waited for a fetch in vain.
	vary  []string
	since time.Time
}

func (g *Group) askOf(req *http.Request) *ask {
	a := &ask{group: g, req: req, resource: resourceOf(req), kind: kindOf(req)}
	a.apart = req.Body != nil && req.Body != http.NoBody
	a.readHeaders()
	a.readDirectives()
	a.mustAsk = a.kind == aptRelease || req.Method == http.MethodHead
	if a.kind == aptIndex {
		g.suites.matchRelease(a)
	}
	if wrote := g.wroteAt.Load(); wrote != nil && !a.kind.isPackage() && wrote.After(a.confirmedSince) {
		a.confirmedSince = *wrote
	}
	return a
}

func (a *ask) readHeaders() {
	h, u := a.req.Header, &a.group.upstream
	names, credentials := make([]string, 0, 16), []string(nil)
	a.private = a.group.secrets != "" || u.Identity != ""
	for name := range h {
		switch {
		case harmless(name) || name == ifNoneMatch || name == ifModifiedSince:
		case name == "Range" || name == "Upgrade" || strings.HasPrefix(name, "If-"):
			a.apart = true
		case slices.Contains(wire.CredentialHeaders[:], name):
			credentials, a.private = append(credentials, name), true
		default:
			names, a.private = append(names, name), a.private || !public(name)
		}
	}
	slices.Sort(credentials)

	// A client with no credential stays apart, as it must see the 401 that says where to get one.
	anyToken := ""
	switch {
	case len(credentials) == 0:
	case u.SameContent:
		anyToken, a.credential, a.holder = "any", digestOf(h, credentials), digestOf(nil, nil, "any")
	default:
		names, a.holder = append(names, credentials...), digestOf(h, credentials, a.resource.path)
	}
	slices.Sort(names)
	a.key = digestOf(h, names, a.req.URL.EscapedPath(), u.Identity, anyToken)
	if a.req.Method == http.MethodHead {
		a.key = digestOf(nil, nil, http.MethodHead, string(a.key[:]))
	}
}

// mayBeAPI reports whether nothing suggests that a's reply can be shared.
func (a *ask) mayBeAPI() bool { return a.group.upstream.Unnamed && a.kind == anything }

func (a *ask) sharesAcrossTokens() bool { return a.credential != digest{} }

func (a *ask) readDirectives() {
	h := a.req.Header
	a.maxAge = math.MaxInt64
	if len(h["Cache-Control"])+len(h["Pragma"]) == 0 {
		return
	}
	text, ok := cacheControl(h)
	cc, err := cacheobject.ParseRequestCacheControl(text)
	unshared := !ok || err != nil || cc.NoStore
	switch {
	case unshared || cc.NoCache || pragmaNoCache(h):
		a.maxAge = 0
	case cc.MaxAge >= 0:
		a.maxAge = seconds(cc.MaxAge)
	}
	switch {
	case a.maxAge == 0 && doubtsByHabit(a.req.UserAgent()):
		a.maxAge, a.byHabit = a.group.cache.limits.TTL, true
	case unshared:
		a.apart = true
	default:
		a.noStale = cc.NoCache
	}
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

// pragmaNoCache reads the HTTP/1.0 form, which yields to Cache-Control.
func pragmaNoCache(h http.Header) bool {
	return len(h["Cache-Control"]) == 0 && httpguts.HeaderValuesContainsToken(h["Pragma"], "no-cache")
}

func seconds(s cacheobject.DeltaSeconds) time.Duration { return time.Duration(s) * time.Second }

// variant tells a apart from the asks that differ in the named headers.
func (a *ask) variant(vary []string) digest {
	if len(vary) == 0 {
		return digest{}
	}
	return digestOf(a.req.Header, vary)
}

// A digest stands for header values, so that no credential is kept.
type digest [sha256.Size]byte

// digestOf covers some texts and the named headers. It counts each part's length, so
// that no two inputs run together. Entries on disk are found by it.
func digestOf(h http.Header, names []string, texts ...string) digest {
	add := func(all []byte, part string) []byte {
		return append(binary.AppendUvarint(all, uint64(len(part))), part...)
	}
	all := make([]byte, 0, 512)
	for _, text := range texts {
		all = add(all, text)
	}
	for _, name := range names {
		all = binary.AppendUvarint(add(all, name), uint64(len(h[name])))
		for _, value := range h[name] {
			all = add(all, value)
		}
	}
	return sha256.Sum256(all)
}
