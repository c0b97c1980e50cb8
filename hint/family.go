package hint

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// A field is a header that has "limit" in its name.
type field struct {
	name  string
	lines []string
}

// A family is the fields whose names differ in one word and together state a
// quota, such as X-Ratelimit-{Limit,Remaining,Reset}-Tokens.
type family struct {
	fields []field // all that the response has
	pattern
}

// A pattern is what stands around that word.
type pattern struct{ prefix, suffix string }

// appendPatterns appends, once each, the patterns around a lower-case word.
func appendPatterns(patterns []pattern, fields []field, word string) []pattern {
	for _, h := range fields {
		i := indexWord(h.name, word)
		if i < 0 {
			continue
		}
		p := pattern{h.name[:i], h.name[i+len(word):]}
		if p.suffix == "-After" || p.suffix == "-Time" || p.suffix == "time" { // these are spellings of Reset
			p.suffix = ""
		}
		if !slices.Contains(patterns, p) {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// indexWord finds a lower-case word in a canonical name, where its first letter may be a capital.
func indexWord(name, word string) int {
	i := strings.Index(name, word[1:]) - 1
	if i < 0 || !strings.EqualFold(name[i:i+1], word[:1]) {
		return -1
	}
	return i
}

// get returns the family's header for a word.
func (f *family) get(word string) []string {
	start, end := len(f.prefix), len(f.prefix)+len(word)
	for _, h := range f.fields {
		if len(h.name) == end+len(f.suffix) && strings.EqualFold(h.name[start:end], word) && h.name[:start] == f.prefix && h.name[end:] == f.suffix {
			return h.lines
		}
	}
	return nil
}

// name returns what GitHub, Discord and GitLab call a quota, or else the words that set the family apart.
func (f *family) name() string {
	name := cmp.Or(first(f.get("Resource")), first(f.get("Bucket")), first(f.get("Name")))
	if name != "" {
		return name
	}
	for word := range strings.SplitSeq(f.prefix+f.suffix, "-") {
		switch word {
		case "", "X", "Rate", "Limit", "Ratelimit", "Anthropic": // these tell no quotas apart
		default:
			name += "-" + word
		}
	}
	return strings.ToLower(strings.TrimPrefix(name, "-"))
}

func (r *reader) familyQuota(f *family) (Quota, bool) {
	// Reset-After states a delay, so it is more exact than the others.
	resets := r.appendDelays(make([]delay, 0, 2), f.get("Reset-After"))
	if len(resets) == 0 {
		for _, word := range [...]string{"Reset", "Resettime", "Reset-Time"} {
			resets = r.appendDelays(resets, f.get(word))
		}
	}
	left, readable := appendCounts(make([]count, 0, 2), f.get("Remaining"))
	// Anthropic's unified windows have no count, and say which of them refused the call.
	if len(left) == 0 && r.StatusCode == http.StatusTooManyRequests && !strings.HasPrefix(first(f.get("Status")), "allowed") {
		left = append(left, count{})
	}
	if !readable || len(left) == 0 || len(resets) == 0 {
		return Quota{}, false
	}

	// Stacked limiters each add a value to every header. The tightest counts,
	// with its own reset: a spent second must not be given the month's.
	tightest, paired := 0, len(left) == len(resets)
	for i, c := range left {
		if c.n < left[tightest].n || paired && c.n == left[tightest].n && resets[i].length > resets[tightest].length {
			tightest = i
		}
	}
	remaining, limit, reset := left[tightest], f.limit(tightest), longest(resets)
	if paired {
		reset = resets[tightest]
	}
	return Quota{
		Name: f.name(), Limit: limit.n, Remaining: remaining.n,
		Reset: reset.length, Window: cmp.Or(limit.window, remaining.window), Coarse: reset.coarse,
	}, true
}

// limit returns the family's i-th limit. Its window may follow it, or come with
// the same number later in the header ("10, 10;w=1") or in a policy header.
func (f *family) limit(i int) (limit count) {
	limits, _ := appendCounts(make([]count, 0, 2), f.get("Limit"))
	if i < len(limits) {
		limit = limits[i]
	}
	policy := f.get("Policy")
	if policy == nil && f.prefix == "X-Ratelimit-" && f.suffix == "" {
		policy = (&family{fields: f.fields}).get("Ratelimit-Policy")
	}
	limits, _ = appendCounts(limits, policy)
	return limit.completedBy(limits)
}

// period is the most that a spent limit can take to come back; 0 if that is not stated. It
// leaves out an hour or a day in a name, since such a window may be about to end.
func (f *family) period() time.Duration {
	if n, ok := wire.ParseNumber(first(f.get("Interval-Milliseconds"))); ok { // HubSpot
		return wire.Times(n, time.Millisecond)
	}
	if n, ok := wire.ParseNumber(first(f.get("Renewalperiod"))); ok { // Azure OpenAI
		return wire.Times(n, time.Second)
	}
	switch {
	case strings.HasSuffix(f.suffix, "-Minute"): // Mistral and Kong
		return time.Minute
	case strings.HasSuffix(f.suffix, "-Second"), strings.HasSuffix(f.prefix, "-Secondly-"):
		return time.Second
	}
	return 0
}
