package hint

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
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
// Quotas is cheap enough for every response.
func Quotas(resp *http.Response, now time.Time) []Quota {
	// This is short enough to be inlined, so the usual quota can stay on the caller's stack.
	var usual [1]Quota
	return readQuotas(&usual, resp, now)
}

func readQuotas(usual *[1]Quota, resp *http.Response, now time.Time) (quotas []Quota) {
	if resp == nil {
		return nil
	}
	r := reader{Response: resp, now: now}
	fields := appendFields(make([]field, 0, 8), resp.Header)
	if q, ok := r.usualQuota(fields); ok {
		return append(usual[:0], q)
	}
	for _, p := range appendPatterns(make([]pattern, 0, 4), fields, "reset") {
		if q, ok := r.familyQuota(&family{fields, p}); ok {
			quotas = append(quotas, q)
		}
	}
	if slices.ContainsFunc(fields, func(f field) bool { return f.name == "Ratelimit" }) {
		quotas = r.appendIETF(quotas)
	}
	slices.SortFunc(quotas, compareQuotas)
	return quotas
}

// usualQuota is a shortcut for the commonest dialect, a bare X-RateLimit triple of plain
// numbers, which may come with every reply. It gives up on anything else.
func (r *reader) usualQuota(fields []field) (q Quota, ok bool) {
	var limit, remaining, reset bool
	for _, f := range fields {
		n, plain := wire.ParseNumber(first(f.lines))
		switch {
		case len(f.lines) != 1:
			return q, false
		case f.name == "X-Ratelimit-Limit":
			q.Limit, limit = roundUp(n), plain
		case f.name == "X-Ratelimit-Remaining":
			q.Remaining, remaining = roundUp(n), plain
		case f.name == "X-Ratelimit-Reset":
			d := r.number(n)
			q.Reset, q.Coarse, reset = d.length, d.coarse, plain
		case f.name == "X-Ratelimit-Resource":
			q.Name = first(f.lines)
		case f.name != "X-Ratelimit-Used":
			return q, false
		}
	}
	return q, limit && remaining && reset
}

// maxFields is several times what any service sends. It bounds the work of pairing them.
const maxFields = 200

// appendFields appends the headers that may state a limit; none if there are too many, or if
// they came from a cache.
func appendFields(fields []field, h http.Header) []field {
	for name, lines := range h {
		// Few other names have an "m", which is quick to find.
		if strings.IndexByte(name, 'm') >= 0 && indexWord(name, "limit") >= 0 && !strings.Contains(name, "Beta-") {
			fields = append(fields, field{name, lines})
		}
	}
	if len(fields) == 0 || len(fields) > maxFields {
		return nil
	}
	if age, _ := largest(h["Age"]); age > 0 {
		return nil
	}
	return fields
}

// compareQuotas orders by every field, so that the map's order leaves no trace.
func compareQuotas(a, b Quota) int {
	return cmp.Or(
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Remaining, b.Remaining),
		cmp.Compare(a.Reset, b.Reset),
		cmp.Compare(a.Limit, b.Limit),
		cmp.Compare(a.Window, b.Window),
		cmp.Compare(a.Unit, b.Unit),
		cmp.Compare(strconv.FormatBool(a.Coarse), strconv.FormatBool(b.Coarse)),
	)
}
