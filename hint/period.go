package hint

import (
	"net/http"
	"strings"
	"time"
)

// spentPeriod returns the longest period of a limit that has nothing remaining; 0 if there
// is none. That is the most that such a limit can take to come back.
func spentPeriod(h http.Header) (longest time.Duration) {
	if cached(h) {
		return 0
	}
	fields := appendFields(nil, h)
	for _, header := range fields {
		f, ok := familyAround("remaining", header.name, fields)
		if left, readable := parseDecimal(first(header.lines)); ok && readable && left.count() == 0 {
			longest = max(longest, f.period())
		}
	}
	return longest
}

// period leaves out an hour or a day in a name. Such a window may be about to end.
func (f *family) period() time.Duration {
	if n, ok := parseDecimal(first(f.get("Interval-Milliseconds"))); ok { // HubSpot
		return n.times(time.Millisecond)
	}
	if n, ok := parseDecimal(first(f.get("Renewalperiod"))); ok { // Azure OpenAI
		return n.times(time.Second)
	}
	switch {
	case strings.HasSuffix(f.suffix, "-Minute"): // Mistral and Kong
		return time.Minute
	case strings.HasSuffix(f.suffix, "-Second"), strings.HasSuffix(f.prefix, "-Secondly-"):
		return time.Second
	}
	return 0
}
