package share

import (
	"net/http"
	"slices"
	"time"
)

// facts are what an entry records besides its header and its body.
type facts struct {
	status int
	grade  grade
	// sent and arrived are the times of the attempt that last confirmed the reply, and
	// since is when the first that got this body was sent.
	sent, arrived, since time.Time
}

// A reply is the head of a response that may be shared, with the terms on which
// it may. It does not change.
type reply struct {
	facts
	header      packedHeader
	key, holder digest
	vary        []string
	variant     digest

	// born is when its age was 0, and it is stale at the age of lifetime.
	born     time.Time
	lifetime time.Duration
	// stated is false if the server named no lifetime, so that ours applies.
	stated bool
	// standsInUntil is when it stops standing in for an upstream that fails; zero if it never does.
	standsInUntil time.Time
	// condition is the header that asks whether validator is current; empty for none.
	condition, validator string
}

const (
	// A release that states no lifetime is fresh for a part of the time that it has
	// gone unchanged (RFC 9111, 4.2.2), up to releaseLife. One without a date is fresh for
	// undatedTTLs times the TTL, which outlasts most builds.
	undatedTTLs   = 10
	unchangedPart = 10
	releaseLife   = 24 * time.Hour

	// maxSkew is how far ahead the clock of a folder's other users may be.
	maxSkew = time.Minute
)

// replyOf reads the header of the response to q. It returns nil if the response is for
// q's client alone.
func replyOf(q *request, h http.Header, f facts) *reply {
	r := termsOf(q, h, f)
	if r != nil {
		r.header = pack(h)
	}
	return r
}

// termsOf is replyOf without the header.
func termsOf(q *request, h http.Header, f facts) *reply {
	cc, vary := directivesOf(h), varyOf(h)
	// A CDN sets cookies on files too, but a page that sets one may be made for its client.
	personal := len(h["Set-Cookie"]) > 0 && (!q.kind.isPackage() || IsPage(h))
	if !cc.shared() || slices.Contains(vary, "*") || personal && !cc.public {
		return nil
	}
	date := timeIn(h, "Date", f.arrived)
	r := &reply{facts: f, key: q.key, holder: q.holder, vary: vary, variant: q.variant(vary)}
	r.lifetime, r.stated = cc.lifetime(h, date)
	allowed := r.lifetime > 0 || cc.staleIfError > 0
	if q.mayBeAPI() && !allowed && !isStaticFile(q.resource.path, h) {
		return nil
	}
	r.setLife(q, h, cc, date)
	r.setStandIn(q.cache, cc)
	// A 304 would vouch for a body that may not be the one that the upstream has.
	if r.isFile(q) && r.grade != doubtful {
		r.setValidator(h, date)
	}
	return r
}

// isFile is false for the replies that are kept only to stand in.
func (r *reply) isFile(q *request) bool {
	return r.status == http.StatusOK && q.Method == http.MethodGet
}

// setLife starts from the lifetime that the server stated.
func (r *reply) setLife(q *request, h http.Header, cc directives, date time.Time) {
	age, arrived, ttl := ageOf(h), r.arrived, min(q.cache.limits.TTL, longestLife)
	switch {
	case r.grade == whole && q.kind >= goVersion && !cc.noCache:
		r.lifetime, r.stated = age+longestLife, true
	case time.Until(arrived) > maxSkew: // so its age is unknown
		r.lifetime, r.stated, arrived = 0, true, time.Now()
	case !r.isFile(q), !r.stated && q.upstream.Unnamed && !q.kind.isPackage():
		r.lifetime, r.stated = 0, true
	case r.stated:
		// RFC 9111, 4.2.3, less the second that Date loses to rounding.
		age = max(age+arrived.Sub(r.sent), arrived.Sub(date)-time.Second)
	case r.grade == whole && q.kind == release && ttl > 0:
		life := undatedTTLs * min(ttl, releaseLife)
		if modified := timeIn(h, "Last-Modified", time.Time{}); !modified.IsZero() {
			life = date.Sub(modified) / unchangedPart
		}
		r.lifetime = age + max(ttl, min(life, releaseLife))
	default:
		r.lifetime = age + ttl
	}
	if r.grade == doubtful {
		r.lifetime = min(r.lifetime, age+ttl)
	}
	r.born = arrived.Add(-age)
}

func (r *reply) setStandIn(c *Cache, cc directives) {
	latest := r.arrived.Add(c.limits.MaxStale)
	switch {
	case c.limits.MaxStale == 0:
	case c.disk != nil && !cc.forbidsStale():
		r.standsInUntil = latest
	case cc.staleIfError > 0:
		allowed := r.born.Add(r.lifetime).Add(cc.staleIfError)
		r.standsInUntil = slices.MinFunc([]time.Time{allowed, latest}, time.Time.Compare)
	}
}

func (r *reply) setValidator(h http.Header, date time.Time) {
	if etag := h.Get("Etag"); etag != "" {
		r.condition, r.validator = ifNoneMatch, etag
	} else if date.Sub(timeIn(h, "Last-Modified", date)) >= time.Second {
		// A younger file could have changed again within the same second.
		r.condition, r.validator = ifModifiedSince, h.Get("Last-Modified")
	}
}

// suits reports whether r is the variant that q asks for.
func (r *reply) suits(q *request) bool { return r.key == q.key && r.variant == q.variant(r.vary) }

func (r *reply) age() time.Duration { return max(time.Since(r.born), 0) }

// freshFor is how long r may still be reused; 0 or less if it is stale.
func (r *reply) freshFor() time.Duration { return r.lifetime - r.age() }

func (r *reply) freshEnough(q *request) bool { return r.freshFor() > 0 && r.youngEnough(q) }

// youngEnough reports whether q's client would take r, whatever the server says.
func (r *reply) youngEnough(q *request) bool {
	if r.grade == whole && (q.kind == byDigest || q.kind.isPackage() && q.byHabit && !q.mustAsk) {
		return true
	}
	return !q.mustAsk && r.age() < q.maxAge && !r.sent.Before(q.confirmedSince)
}

// standsInFor reports whether there is an entry, and it may answer q if the upstream fails.
func (e *entry) standsInFor(q *request) bool {
	return e != nil && time.Now().Before(e.standsInUntil) && !q.noStale && !e.sent.Before(q.confirmedSince)
}

// isUseful reports whether r is still worth keeping.
func (r *reply) isUseful() bool {
	return r.condition != "" || r.freshFor() > 0 || time.Now().Before(r.standsInUntil)
}
