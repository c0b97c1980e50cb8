package hint

import (
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// dateLayouts are RFC 3339 and HTTP's three dates less the weekday, and their hybrids. Unlike
// those of http.ParseTime they allow a one-digit day. Zone names such as CST are ambiguous.
var dateLayouts = [...]string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z0700",
	"2 Jan 2006 15:04:05 Z0700", "2-Jan-2006 15:04:05 Z0700", "2 Jan 06 15:04:05 Z0700", "2-Jan-06 15:04:05 Z0700",
	"2 Jan 2006 15:04:05 Z07:00", "2-Jan-2006 15:04:05 Z07:00", "2 Jan 06 15:04:05 Z07:00", "2-Jan-06 15:04:05 Z07:00",
	"Jan 2 15:04:05 2006",
}

// parseDate reads an HTTP date or an RFC 3339 time. Two-digit years are placed near now.
func parseDate(s string, now time.Time) (time.Time, bool) {
	if t, ok := wire.ParseDate(s); ok {
		return t, true
	}
	s = strings.ToUpper(s)
	if i := strings.IndexAny(s, ", "); i >= 0 && isWeekday(s[:i]) {
		s = strings.TrimSpace(s[i+1:])
	}
	if strings.HasSuffix(s, " GMT") || strings.HasSuffix(s, " UTC") {
		s = s[:len(s)-len("GMT")] + "Z"
	}
	if strings.Index(s, "-") == len("2006") { // RFC 3339 allows a space in place of the T
		s = strings.Replace(s, " ", "T", 1)
	}
	// Second 60 is legal in both, but package time refuses it.
	var leap time.Duration
	if i := strings.Index(s, ":") + len(":04"); i < len(s) && strings.HasPrefix(s[i:], ":60") {
		s, leap = s[:i]+":59"+s[i+len(":60"):], time.Second
	}
	for _, layout := range dateLayouts {
		t, err := time.Parse(layout, s)
		if err != nil {
			continue
		}
		if !strings.Contains(layout, "2006") {
			t = placeCentury(t, now)
		}
		return t.Add(leap), true
	}
	return time.Time{}, false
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
	for day := range time.Saturday + 1 {
		if name := day.String(); strings.EqualFold(s, name[:3]) || strings.EqualFold(s, name) {
			return true
		}
	}
	return false
}
