package hint

import (
	"slices"
	"strings"
)

// A field is a header that has "limit" in its name.
type field struct {
	name  string
	lines []string
}

// A family is the fields whose names differ in one word and together state a
// quota, such as X-Ratelimit-{Limit,Remaining,Reset}-Tokens.
type family struct {
	fields         []field // all that the response has
	prefix, suffix string
}

// resetWords are the spellings of a reset. The first states a delay, so it is
// more exact than the others, and beats them.
var resetWords = [...]string{"Reset-After", "Reset", "Resettime", "Reset-Time"}

// resourceWords are the headers that name a quota at GitHub, Discord and GitLab.
var resourceWords = [...]string{"Resource", "Bucket", "Name"}

// toLower is the bit that makes an ASCII letter lower case.
const toLower = 'a' - 'A'

// familyAround returns the family that has key for its header of a lower-case word.
func familyAround(word, key string, fields []field) (family, bool) {
	i := indexWord(key, word)
	if i < 0 {
		return family{}, false
	}
	return family{fields, key[:i], key[i+len(word):]}, true
}

// familyLedBy returns the family whose first reset header is key, so that a
// scan of the fields meets each family once.
func familyLedBy(key string, fields []field) (family, bool) {
	f, ok := familyAround("reset", key, fields)
	if !ok {
		return f, false
	}
	own := slices.IndexFunc(resetWords[:], func(word string) bool { return f.suffix == word[len("Reset"):] })
	if own < 0 {
		return f, true
	}
	f.suffix = ""
	return f, !slices.ContainsFunc(resetWords[:own], func(word string) bool { return f.get(word) != nil })
}

// indexWord finds a lower-case word in a canonical key, where its first letter
// may be a capital.
func indexWord(key, word string) int {
	for i := 1; i < len(key); i++ {
		skip := strings.Index(key[i:], word[1:])
		if skip < 0 {
			break
		}
		if i += skip; key[i-1]|toLower == word[0] {
			return i - 1
		}
	}
	return -1
}

// get returns the family's header for a capitalized word.
func (f *family) get(word string) []string {
	start, end := len(f.prefix), len(f.prefix)+len(word)
	for i := range f.fields {
		name := f.fields[i].name
		if len(name) == end+len(f.suffix) && name[start+1:end] == word[1:] && name[start]|toLower == word[0]|toLower &&
			name[:start] == f.prefix && name[end:] == f.suffix {
			return f.fields[i].lines
		}
	}
	return nil
}

// name returns the family's resource, or else the words that set it apart.
func (f *family) name() string {
	for _, word := range resourceWords {
		if resource := first(f.get(word)); resource != "" {
			return resource
		}
	}
	name := make([]byte, 0, 64)
	for _, rest := range [...]string{f.prefix, f.suffix} {
		for rest != "" {
			var word string
			word, rest, _ = strings.Cut(rest, "-")
			switch word {
			case "", "X", "Rate", "Limit", "Ratelimit", "Anthropic": // these tell no quotas apart
			default:
				name = append(append(name, '-'), word...)
				if c := &name[len(name)-len(word)]; 'A' <= *c && *c <= 'Z' {
					*c |= toLower
				}
			}
		}
	}
	return string(name[min(1, len(name)):])
}

func (r *quotaReader) familyQuota(f *family) (Quota, bool) {
	left, ok := appendCounts(make([]count, 0, 2), f.get("Remaining"))
	// Anthropic's unified windows have no count, and say which of them refused the call.
	if !ok || len(left) == 0 && (!r.refused || strings.HasPrefix(first(f.get("Status")), "allowed")) {
		return Quota{}, false
	}
	resets := r.appendDelays(make([]delay, 0, 2), f.get(resetWords[0]))
	if len(resets) == 0 {
		for _, word := range resetWords[1:] {
			resets = r.appendDelays(resets, f.get(word))
		}
	}
	reset, ok := longest(resets)
	if !ok {
		return Quota{}, false
	}

	// Stacked limiters each add a value to every header. The tightest counts,
	// with its own reset: a spent second must not be given the month's.
	var remaining count
	tightest, paired := 0, len(left) == len(resets)
	for i, c := range left {
		if c.n < left[tightest].n || paired && c.n == left[tightest].n && resets[i].length > resets[tightest].length {
			tightest = i
		}
		remaining = left[tightest]
	}
	if paired {
		reset = resets[tightest]
	}
	limit := f.limit(tightest)
	if limit.window == 0 {
		limit.window = remaining.window
	}
	return Quota{
		Name: f.name(), Limit: limit.n, Remaining: remaining.n,
		Reset: reset.length, Window: limit.window, Coarse: reset.coarse,
	}, true
}

// limit returns the family's i-th limit. Its window may follow it, or come with
// the same number later in the header ("10, 10;w=1") or in a policy header.
func (f *family) limit(i int) count {
	limits, _ := appendCounts(make([]count, 0, 2), f.get("Limit"))
	var limit count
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
