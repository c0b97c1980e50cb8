package hint

import (
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// dateLayouts are HTTP's dates less the weekday and zone, and their hybrids.
// Unlike those of http.ParseTime they allow a one-digit day.
var dateLayouts = [...]string{
	"2 Jan 2006 15:04:05",
	"2-Jan-06 15:04:05",
	"2-Jan-2006 15:04:05",
	"2 Jan 06 15:04:05",
}

const asctime = "Jan 2 15:04:05 2006"

// parseDate reads an HTTP date or an RFC 3339 time. Two-digit years are placed
// near now.
func parseDate(s string, now time.Time) (time.Time, bool) {
	if t, ok := wire.ParseDate(s); ok {
		return t, true
	}
	// Second 60 is legal in both, but package time refuses it.
	var leap time.Duration
	if i := strings.IndexByte(s, ':') + len(":04"); i >= len(":04") && i < len(s) && strings.HasPrefix(s[i:], ":60") {
		s, leap = s[:i]+":59"+s[i+len(":60"):], time.Second
	}
	var t time.Time
	var ok bool
	if len(s) > len(time.DateOnly) && allDigits(s[:4]) {
		t, ok = parseRFC3339(s)
	} else {
		t, ok = parseHTTPDate(s, now)
	}
	return t.Add(leap), ok
}

func parseRFC3339(s string) (time.Time, bool) {
	// The RFC allows "t", "z", and a space in place of the "T".
	s = strings.Replace(strings.ToUpper(s), " ", "T", 1)
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z0700"} {
		if t, err := time.Parse(layout, s); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func parseHTTPDate(s string, now time.Time) (time.Time, bool) {
	if i := strings.IndexAny(s, ", "); i >= 0 && isWeekday(s[:i]) {
		s = strings.TrimSpace(s[i+1:])
	}
	i := strings.LastIndexByte(s, ' ')
	if i < 0 {
		return time.Time{}, false
	}
	offset, ok := parseZone(s[i+1:])
	if !ok {
		t, err := time.Parse(asctime, s)
		return t, err == nil
	}
	for _, layout := range dateLayouts {
		t, err := time.Parse(layout, strings.TrimSpace(s[:i]))
		if err != nil {
			continue
		}
		t = t.Add(-offset)
		if !strings.Contains(layout, "2006") {
			t = placeCentury(t, now)
		}
		return t, true
	}
	return time.Time{}, false
}

// parseZone returns a zone's offset east of UTC. Names such as CST are
// ambiguous, and refused.
func parseZone(s string) (time.Duration, bool) {
	if strings.EqualFold(s, "GMT") || strings.EqualFold(s, "UTC") {
		return 0, true
	}
	t, err := time.Parse("-0700", strings.Replace(s, ":", "", 1))
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second, err == nil
}

// placeCentury moves t to the latest century that leaves it at most 50 years
// after now (RFC 9110, section 5.6.7).
func placeCentury(t, now time.Time) time.Time {
	horizon := now.UTC().AddDate(50, 0, 0)
	years := (horizon.Year()/100 - t.Year()/100) * 100
	if t.AddDate(years, 0, 0).After(horizon) {
		years -= 100
	}
	return t.AddDate(years, 0, 0)
}

func isWeekday(s string) bool {
	if len(s) < 3 || s[0] <= '9' {
		return false
	}
	for day := range time.Saturday + 1 {
		if name := day.String(); strings.EqualFold(s, name[:3]) || strings.EqualFold(s, name) {
			return true
		}
	}
	return false
}
