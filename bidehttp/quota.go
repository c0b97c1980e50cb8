package bidehttp

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/loop"
)

// observe notes in v what resp shows of the server and its limits.
func (c *call) observe(resp *http.Response, r dialect.Reading, v *loop.Verdict) {
	switch {
	case r.Shows(dialect.Throttle):
		v.Outcome = limit.Throttled
	case resp.StatusCode >= http.StatusInternalServerError, resp.StatusCode == http.StatusOK && r.Shows(dialect.Retry):
		v.Outcome = limit.Failed
	default:
		v.Outcome = limit.Succeeded
	}
	// A quota takes a header, and a response without any is not worth a look.
	if c.loop.Gate != nil && len(resp.Header) > 0 {
		v.Quotas = c.quotas(resp, r)
	}
}

// quotas returns what the gate is to learn of resp's quotas; nil for nothing.
func (c *call) quotas(resp *http.Response, r dialect.Reading) []limit.Reading {
	stated := hint.Quotas(resp, c.arrived)
	if len(stated) == 0 {
		return nil
	}
	// Discord gives one name to a route's bucket, and counts it for each channel or guild.
	perResource := resp.Header["X-Ratelimit-Bucket"] != nil
	// Beside a quota of tokens or bytes, one that names no unit counts requests.
	unstated := limit.Unstated
	for i := range stated {
		if unit := unitOf(&stated[i], limit.Unstated); unit > limit.Requests && unit != limit.InFlight {
			unstated = limit.Requests
		}
	}

	readings := make([]limit.Reading, 0, len(stated))
	for _, q := range stated {
		finer := func(other hint.Quota) bool {
			return !other.Coarse && other.Limit == q.Limit && other.Remaining == q.Remaining
		}
		repeated := len(readings) > 0 && readings[len(readings)-1].Name == q.Name
		if repeated || q.Coarse && slices.ContainsFunc(stated, finer) {
			continue // one quota in two dialects
		}
		if q.Remaining == 0 && r.Shows(dialect.Throttle) && r.HasWait && c.t.Hint != nil {
			q.Reset, q.Coarse = r.Wait, false // the user knows this server better
		}
		readings = append(readings, limit.Reading{
			Name: q.Name, Unit: unitOf(&q, unstated), Limit: q.Limit, Remaining: q.Remaining,
			Reset: q.Reset, Window: q.Window, Coarse: q.Coarse, PerResource: perResource,
		})
	}
	return readings
}

// unitOf goes by what an IETF policy says, or else by the names that model APIs use.
func unitOf(q *hint.Quota, otherwise limit.Unit) limit.Unit {
	switch {
	case q.Unit == "concurrent-requests":
		return limit.InFlight
	case q.Unit == "requests":
		return limit.Requests
	case q.Unit != "":
		return limit.Tokens
	case strings.Contains(q.Name, "input-tokens"):
		return limit.InputTokens
	case strings.Contains(q.Name, "output-tokens"):
		return limit.OutputTokens
	case strings.Contains(q.Name, "tokens"):
		return limit.Tokens
	case strings.Contains(q.Name, "requests"):
		return limit.Requests
	}
	return otherwise
}
