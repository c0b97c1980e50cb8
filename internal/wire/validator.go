package wire

import (
	"net/http"
	"strings"
	"time"
)

// strongAge is how old a Last-Modified must be, by the response's Date, to show
// that the content did not change twice in that second (RFC 9110, 8.8.2.2).
const strongAge = time.Minute

// Validator returns the header that names the version of a response's content: its
// ETag, or else its Last-Modified. If that is strong, another response with the same
// value has the same bytes, so that one may continue the other.
func Validator(h http.Header) (field, value string, strong bool) {
	if tag := First(h, "Etag"); tag != "" {
		// Azure's storage leaves out the quotes.
		return "Etag", tag, !strings.HasPrefix(tag, "W/") && !strings.HasPrefix(tag, "w/")
	}
	value = First(h, "Last-Modified")
	if value == "" {
		return "", "", false
	}
	modified, ok1 := ParseDate(value)
	date, ok2 := ParseDate(First(h, "Date"))
	return "Last-Modified", value, ok1 && ok2 && date.Sub(modified) >= strongAge
}

// ParseDate reads a date in [http.TimeFormat], the one form that a server may send. Most
// responses have one, and this takes a fifth of the time of [time.Parse].
func ParseDate(s string) (time.Time, bool) {
	const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec "
	const weekdays = "Sun, Mon, Tue, Wed, Thu, Fri, Sat, "
	if len(s) != len(http.TimeFormat) || s[7] != ' ' || s[16] != ' ' || s[19] != ':' || s[22] != ':' || s[25:] != " GMT" {
		return time.Time{}, false
	}
	weekday, month := strings.Index(weekdays, s[:5]), strings.Index(months, s[8:12])
	day, year, hour, minute, second := digits(s[5:7]), digits(s[12:16]), digits(s[17:19]), digits(s[20:22]), digits(s[23:25])
	if weekday < 0 || s[3] != ',' || month < 0 || s[11] != ' ' || min(year, hour, minute, second) < 0 || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	t := time.Date(year, time.Month(month/len("Jan ")+1), day, hour, minute, second, 0, time.UTC)
	return t, hour < 24 && t.Day() == day
}

// digits returns -1 for anything else.
func digits(s string) (n int) {
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}
