package hint

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Quota is one allowance as a response describes it. It is a plain value,
// safe to copy and to read concurrently.
type Quota struct {
	// Name tells a server's quotas apart. It is the IETF policy name, else the
	// value of a header such as X-RateLimit-Resource, else what distinguishes
	// the family of headers, such as "tokens". It is empty for a plain
	// X-RateLimit or RateLimit triple. It is the server's text, and need not be
	// unique: a server may state one quota in two dialects.
	Name string

	// Limit is the allowance when full, or 0 if not stated. Remaining is what
	// is left of it; a fraction is rounded up.
	Limit, Remaining int

	// Reset is the time from the response until the quota is renewed.
	Reset time.Duration

	// Window is the period to which Limit applies, or 0 if not stated.
	Window time.Duration

	// Coarse reports that Reset is the difference between a whole-second
	// instant and the Date header. Both were rounded, so Reset may be up to two
	// seconds too long.
	Coarse bool

	// Unit is what an IETF policy says that it counts, such as "content-bytes";
	// empty if it does not say.
	Unit string
}

// Quotas returns the quotas that resp states, whatever its status, sorted by
// name and then with the least remaining first. They come from the IETF
// RateLimit field, and from every header whose name has both "limit" and
// "reset", paired with the same name with "remaining".
//
// A quota is left out unless it has a usable reset and a usable remaining
// count; on a 429, a count that is not given is 0, unless the quota's status is
// "allowed". A response with an Age over 0, or with over 200 such headers, has no
// quotas. Headers with "Beta-" in their name, in which Atlassian announces limits
// that it does not enforce, state none. Instants are measured as in [Wait].
//
// Quotas is cheap enough for every response: it does not allocate when there
// is no quota header.
func Quotas(resp *http.Response, now time.Time) []Quota {
	return AppendQuotas(nil, resp, now)
}

// AppendQuotas appends the [Quotas] of resp to quotas, so that a caller can reuse a slice.
func AppendQuotas(quotas []Quota, resp *http.Response, now time.Time) []Quota {
	if resp == nil {
		return quotas
	}
	fields := appendFields(make([]field, 0, 8), resp.Header)
	if len(fields) == 0 || cached(resp.Header) {
		return quotas
	}
	r := quotaReader{
		clock:   clock{header: resp.Header, now: now},
		refused: resp.StatusCode == http.StatusTooManyRequests,
	}
	if q, ok := r.usualQuota(fields); ok {
		return append(quotas, q)
	}
	before := len(quotas)
	for i := range fields {
		if fields[i].name == "Ratelimit" {
			quotas = r.appendIETF(quotas, resp.Header["Ratelimit"])
		} else if f, ok := familyLedBy(fields[i].name, fields); ok {
			if q, ok := r.familyQuota(&f); ok {
				quotas = append(quotas, q)
			}
		}
	}
	slices.SortFunc(quotas[before:], compareQuotas)
	return quotas
}

// usualQuota is a shortcut for the commonest dialect, a bare X-RateLimit triple of plain
// numbers, which may come with every reply. It gives up on anything else.
func (r *quotaReader) usualQuota(fields []field) (q Quota, ok bool) {
	const triple = 3
	found := 0
	for _, f := range fields {
		if len(f.lines) != 1 {
			return q, false
		}
		n, plain := parseDecimal(f.lines[0])
		switch {
		case f.name == "X-Ratelimit-Resource":
			q.Name = first(f.lines)
			continue
		case f.name == "X-Ratelimit-Used":
			continue
		case plain && f.name == "X-Ratelimit-Limit":
			q.Limit = n.count()
		case plain && f.name == "X-Ratelimit-Remaining":
			q.Remaining = n.count()
		case plain && f.name == "X-Ratelimit-Reset":
			reset := r.number(n)
			q.Reset, q.Coarse = reset.length, reset.coarse
		default:
			return q, false
		}
		found++
	}
	return q, found == triple
}

// maxFields is several times what any service sends. It bounds the work of pairing them.
const maxFields = 200

// appendFields appends the headers that may state a limit, or none if there are too many.
func appendFields(fields []field, h http.Header) []field {
	for name, lines := range h {
		// Few other names have an "m", which is quick to find.
		if strings.IndexByte(name, 'm') >= 0 && indexWord(name, "limit") >= 0 && !strings.Contains(name, "Beta-") {
			fields = append(fields, field{name, lines})
		}
	}
	if len(fields) > maxFields {
		return nil
	}
	return fields
}

// A quotaReader reads the quotas of one response.
type quotaReader struct {
	clock
	refused bool // a reset with no remaining count means a spent quota
}

func cached(h http.Header) bool {
	for s := range elements(h["Age"]) {
		if age, ok := parseDecimal(s); ok && age.count() > 0 {
			return true
		}
	}
	return false
}

// compareQuotas orders by every field, so that the map's order leaves no trace.
func compareQuotas(a, b Quota) int {
	order := cmp.Or(
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Remaining, b.Remaining),
		cmp.Compare(a.Reset, b.Reset),
		cmp.Compare(a.Limit, b.Limit),
		cmp.Compare(a.Window, b.Window),
		cmp.Compare(a.Unit, b.Unit),
	)
	switch {
	case order != 0 || a.Coarse == b.Coarse:
		return order
	case a.Coarse:
		return 1
	default:
		return -1
	}
}
