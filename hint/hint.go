// Package hint reads what an HTTP response says about waiting and quota: the
// Retry-After header, the IETF RateLimit fields, the X-RateLimit families, and
// the error bodies of a few large APIs.
//
// The functions are pure and safe for concurrent use. They never read a
// response's Body, and take time in proportion to their input. Header keys must
// be canonical, as net/http makes them. Every wait and reset that they report
// is between zero and 365 days.
package hint

import (
	"net/http"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// millisecondHeaders come before Retry-After, which their senders round up.
var millisecondHeaders = [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After"}

// Wait reports how long resp asks its client to wait, whatever its status.
// The first usable source wins:
//
//  1. Retry-After-Ms, X-Ms-Retry-After-Ms or X-Amz-Retry-After, in milliseconds.
//  2. Retry-After, as [RetryAfter] reads it.
//  3. The longest reset among the [Quotas] that have nothing remaining.
//  4. On a 429, the period of a spent limit that names no reset, or a reset of 0.
//
// An instant is measured against the response's Date header, so that a skewed
// clock does no harm, or against now if there is no valid one. A nil resp asks
// for nothing.
func Wait(resp *http.Response, now time.Time) (time.Duration, bool) {
	if resp == nil {
		return 0, false
	}
	for _, key := range millisecondHeaders {
		if ms, ok := largest(resp.Header[key]); ok {
			return wire.Times(ms, time.Millisecond), true
		}
	}
	if wait, ok := RetryAfter(resp, now); ok {
		return wait, true
	}
	var wait time.Duration
	spent := false
	for _, q := range Quotas(resp, now) {
		if q.Remaining == 0 {
			wait, spent = max(wait, q.Reset), true
		}
	}
	if wait == 0 && resp.StatusCode == http.StatusTooManyRequests {
		fields := appendFields(nil, resp.Header)
		for _, p := range appendPatterns(nil, fields, "remaining") {
			f := family{fields, p}
			if left, ok := wire.ParseNumber(first(f.get("Remaining"))); ok && left == 0 {
				wait = max(wait, f.period())
			}
		}
	}
	return wait, spent || wait > 0
}

// RetryAfter reports the wait in the Retry-After header alone. The value may
// be a decimal number (seconds from now if under 1e9, Unix seconds if under
// 1e12, otherwise Unix milliseconds), a Go duration, an HTTP date or an
// RFC 3339 time. Of several values the longest counts; a past instant gives 0.
func RetryAfter(resp *http.Response, now time.Time) (time.Duration, bool) {
	if resp == nil {
		return 0, false
	}
	r := reader{Response: resp, now: now}
	delays := r.appendDelays(nil, resp.Header["Retry-After"])
	if delays == nil {
		return 0, false
	}
	return longest(delays).length, true
}

// largest returns the largest of the plain decimals in a header that may be repeated or comma-joined.
func largest(lines []string) (most float64, found bool) {
	for _, line := range lines {
		for s := range strings.SplitSeq(line, ",") {
			if n, ok := wire.ParseNumber(strings.TrimSpace(s)); ok {
				most, found = max(most, n), true
			}
		}
	}
	return most, found
}
