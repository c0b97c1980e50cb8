package share

import (
	"net/http"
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
	header      packedHeader // without cookies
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
	// longestLife is where RFC 9111 lets ages and lifetimes saturate.
	longestLife = 1 << 31 * time.Second

	// A release that states no lifetime is fresh for a part of the time that it has
	// gone unchanged (RFC 9111, 4.2.2), up to releaseLife. One without a date is fresh for
	// undatedTTLs times the TTL, which outlasts most builds.
	undatedTTLs   = 10
	unchangedPart = 10
	releaseLife   = 24 * time.Hour

	// maxSkew is how far ahead the clock of a folder's other users may be.
	maxSkew = time.Minute
)

// replyOf reads the header of the response to a. It returns nil if the response is for
// a's client alone.
func replyOf(a *ask, h http.Header, f facts) *reply {
	r := termsOf(a, h, f)
	if r != nil {
		r.header = pack(h, "Set-Cookie")
	}
	return r
}

// termsOf is replyOf without the header.
func termsOf(a *ask, h http.Header, f facts) *reply {
	cc, shared := directivesOf(h)
	vary, ok := varyOf(h)
	// A CDN sets cookies on files too, but a page that sets one may be made for its client.
	personal := len(h["Set-Cookie"]) > 0 && (!a.kind.isPackage() || IsPage(h))
	if !shared || !ok || personal && !cc.Public {
		return nil
	}
	date := dateOf(h, f.arrived)
	r := &reply{facts: f, key: a.key, holder: a.holder, vary: vary, variant: a.variant(vary)}
	r.lifetime, r.stated = lifetimeOf(h, cc, date)
	allowed := r.lifetime > 0 || cc.StaleIfError > 0
	if a.mayBeAPI() && !allowed && !isStaticFile(a.resource.path, h) {
		return nil
	}
	r.setLife(a, h, cc, date)
	r.setStandIn(a.group.cache.limits, cc, forbidsStale(h, cc))
	// A 304 would vouch for a body that may not be the one that the upstream has.
	if r.isFile(a) && r.grade != doubtful {
		r.setValidator(h, date)
	}
	return r
}

// isFile is false for the replies that are kept only to stand in.
func (r *reply) isFile(a *ask) bool {
	return r.status == http.StatusOK && a.req.Method == http.MethodGet
}

// setLife starts from the lifetime that the server stated.
func (r *reply) setLife(a *ask, h http.Header, cc *directives, date time.Time) {
	age, arrived, ttl := ageOf(h), r.arrived, min(a.group.cache.limits.TTL, longestLife)
	switch {
	case r.grade == whole && a.kind >= goVersion && !noCache(h, cc):
		r.lifetime, r.stated = age+longestLife, true
	case time.Until(arrived) > maxSkew: // so its age is unknown
		r.lifetime, r.stated, arrived = 0, true, time.Now()
	case !r.isFile(a), !r.stated && a.group.upstream.Unnamed && !a.kind.isPackage():
		r.lifetime, r.stated = 0, true
	case r.stated:
		// RFC 9111, 4.2.3, less the second that Date loses to rounding.
		age = max(age+arrived.Sub(r.sent), arrived.Sub(date)-time.Second)
	case r.grade == whole && a.kind == release && ttl > 0:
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

func (r *reply) setStandIn(limits Limits, cc *directives, forbidden bool) {
	latest := r.arrived.Add(limits.MaxStale)
	switch allowed := r.born.Add(r.lifetime).Add(seconds(cc.StaleIfError)); {
	case limits.MaxStale == 0:
	case limits.Dir != "" && !forbidden, cc.StaleIfError > 0 && allowed.After(latest):
		r.standsInUntil = latest
	case cc.StaleIfError > 0:
		r.standsInUntil = allowed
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

// suits reports whether r is the variant that a asks for.
func (r *reply) suits(a *ask) bool { return r.key == a.key && r.variant == a.variant(r.vary) }

func (r *reply) age() time.Duration { return max(time.Since(r.born), 0) }

// freshFor is how long r may still be reused; 0 or less if it is stale.
func (r *reply) freshFor() time.Duration { return r.lifetime - r.age() }

func (r *reply) freshEnough(a *ask) bool { return r.freshFor() > 0 && r.youngEnough(a) }

// youngEnough reports whether a's client would take r, whatever the server says.
func (r *reply) youngEnough(a *ask) bool {
	if r.grade == whole && (a.kind == byDigest || a.byHabit && a.kind.isPackage() && !a.mustAsk) {
		return true
	}
	return !a.mustAsk && r.age() < a.maxAge && !r.sent.Before(a.confirmedSince)
}

// standsInFor reports whether r may answer a if the upstream fails.
func (r *reply) standsInFor(a *ask) bool {
	return time.Now().Before(r.standsInUntil) && !a.noStale && !r.sent.Before(a.confirmedSince)
}

// usefulFor is how long r is worth keeping.
func (r *reply) usefulFor() time.Duration {
	if r.condition != "" {
		return longestLife
	}
	return min(max(r.freshFor(), time.Until(r.standsInUntil)), longestLife)
}
