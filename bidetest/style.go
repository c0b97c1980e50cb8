package bidetest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Style is the set of headers in which a [Limiter] describes its limit.
// Times are rounded up to whole seconds.
type Style int

const (
	// RetryAfter sends Retry-After with a refusal, and nothing else.
	RetryAfter Style = iota
	// NoHeaders says nothing, like nginx's limit_req.
	NoHeaders
	// XRateLimit sends X-RateLimit-Limit, -Remaining and -Reset (in seconds from
	// now) with every reply, and Retry-After with a refusal.
	XRateLimit
	// IETF sends RateLimit and RateLimit-Policy, as in drafts 08 to 11, with
	// every reply, and Retry-After with a refusal.
	IETF
	// GitHub sends X-RateLimit-Limit, -Remaining, -Used, -Resource and -Reset
	// (a Unix time) with every reply, and refuses with 403 and no Retry-After.
	//
	// A synctest bubble starts in 2000, when Unix times were small enough to be
	// mistaken for delays. There the server's clock, in both Date and the reset,
	// runs a billion seconds ahead.
	GitHub
)

// describe sets the headers for a decision.
func (l Limits) describe(h http.Header, d decision) {
	now, reset := d.Time, seconds(d.reset)
	switch l.Style {
	case NoHeaders:
		return
	case XRateLimit:
		setTriple(h, l.Limit, d.remaining, reset)
	case IETF:
		h.Set("RateLimit", fmt.Sprintf(`"default";r=%d;t=%d`, d.remaining, reset))
		h.Set("RateLimit-Policy", fmt.Sprintf(`"default";q=%d;w=%d`, l.Limit, seconds(l.Window)))
	case GitHub:
		const billion = 1e9
		if now.Unix() < billion {
			now = now.Add(billion * time.Second)
		}
		setTriple(h, l.Limit, d.remaining, now.Add(d.reset+time.Second-1).Unix())
		h.Set("X-RateLimit-Used", strconv.Itoa(max(l.Limit-d.remaining, 0)))
		h.Set("X-RateLimit-Resource", "core")
		h.Set("Date", now.UTC().Format(http.TimeFormat))
		return
	}
	if !d.Accepted {
		h.Set("Retry-After", strconv.FormatInt(reset, 10))
	}
}

func setTriple(h http.Header, limit, remaining int, reset int64) {
	h.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(remaining))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(reset, 10))
}

func seconds(d time.Duration) int64 {
	return int64((d + time.Second - 1) / time.Second)
}
