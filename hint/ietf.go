package hint

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"

	"github.com/bide-go/bide/internal/wire"
)

// appendIETF appends the quotas in the RateLimit field: a list of named quotas
// since draft 08, a dictionary in draft 07. A malformed field is ignored.
func (r *reader) appendIETF(quotas []Quota) []Quota {
	field, policy := structured(r.Header["Ratelimit"]), r.Header["Ratelimit-Policy"]

	// `default;r=0;t=5` is a dictionary too, so the list comes first.
	if list, err := httpsfv.UnmarshalList(field); err == nil {
		limits := namedPolicies(policy)
		for _, member := range list {
			item, ok := member.(httpsfv.Item)
			if !ok {
				continue
			}
			remaining, reset := numberOf(item.Params.Get("r")), numberOf(item.Params.Get("t"))
			if !remaining.given { // draft 12 renames both
				remaining = numberOf(item.Params.Get("a"))
				if !reset.given {
					reset = numberOf(item.Params.Get("w"))
				}
			}
			name := textOf(item.Value)
			quotas = r.appendQuota(quotas, name, limits[name], remaining, reset)
		}
	} else if dict, err := httpsfv.UnmarshalDictionary(field); err == nil {
		policies, _ := appendCounts(nil, policy)
		limit := count{n: roundUp(numberOf(dict.Get("limit")).value)}.completedBy(policies)
		quotas = r.appendQuota(quotas, "", limit, numberOf(dict.Get("remaining")), numberOf(dict.Get("reset")))
	}
	return quotas
}

func (r *reader) appendQuota(quotas []Quota, name string, limit count, remaining, reset number) []Quota {
	counted := remaining.usable || !remaining.given && r.StatusCode == http.StatusTooManyRequests
	timed := reset.usable || !reset.given && limit.unit == "concurrent-requests" // that comes back as requests end
	if !counted || !timed {
		return quotas
	}
	d := r.number(reset.value)
	return append(quotas, Quota{
		Name: name, Limit: limit.n, Remaining: roundUp(remaining.value),
		Reset: d.length, Window: limit.window, Coarse: d.coarse, Unit: limit.unit,
	})
}

// namedPolicies reads RateLimit-Policy. An invalid one, as Hugging Face
// documents, gives no limits and leaves the quotas standing.
func namedPolicies(lines []string) map[string]count {
	list, _ := httpsfv.UnmarshalList(structured(lines))
	limits := make(map[string]count, len(list))
	for _, member := range list {
		if item, ok := member.(httpsfv.Item); ok {
			quota, window := numberOf(item.Params.Get("q")), numberOf(item.Params.Get("w"))
			unit, _ := item.Params.Get("qu")
			limits[textOf(item.Value)] = count{roundUp(quota.value), wire.Times(window.value, time.Second), textOf(unit)}
		}
	}
	return limits
}

// structured drops the empty lines and outer space that would spoil a field.
func structured(lines []string) (field []string) {
	for _, line := range lines {
		field = append(field, strings.TrimSpace(line))
	}
	return slices.DeleteFunc(field, func(line string) bool { return line == "" })
}

func textOf(value any) string {
	if token, ok := value.(httpsfv.Token); ok {
		return string(token)
	}
	text, _ := value.(string)
	return text
}

// A number is a structured field's value. It is zero unless usable.
type number struct {
	value         float64
	given, usable bool
}

func numberOf(value any, given bool) number {
	switch v := value.(type) {
	case httpsfv.Item:
		return numberOf(v.Value, given)
	case int64:
		return numberOf(float64(v), given)
	case float64:
		return number{max(v, 0), given, v >= 0}
	}
	return number{given: given}
}
