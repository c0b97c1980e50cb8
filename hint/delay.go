package hint

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// Numbers from these up are instants. No server means a wait of 31 years, or
// an instant in the year 33658.
const (
	minUnixSeconds = 1e9
	minUnixMillis  = 1e12
)

// A delay is one value of Retry-After or of a reset.
type delay struct {
	length time.Duration
	coarse bool // see Quota.Coarse
}

func longest(delays []delay) delay {
	return slices.MaxFunc(delays, func(a, b delay) int { return cmp.Compare(a.length, b.length) })
}

// A reader reads the headers of one response. It parses the Date header once, and only
// if it meets an instant.
type reader struct {
	*http.Response
	now time.Time

	parsed, dated bool
	date          time.Time
}

// appendDelays appends the usable values of a header that may be repeated or comma-joined.
// It is the one grammar of Retry-After and resets.
func (r *reader) appendDelays(delays []delay, lines []string) []delay {
	for _, rest := range lines {
		for rest != "" {
			var s string
			s, rest = cutValue(rest)
			if n, ok := wire.ParseNumber(s); ok {
				delays = append(delays, r.number(n))
			} else if d, ok := wire.ParseWait(s); ok {
				delays = append(delays, delay{length: d})
			} else if t, ok := parseDate(s, r.now); ok {
				delays = append(delays, r.until(t))
			}
		}
	}
	return delays
}

// cutValue splits line at its first comma, unless that follows the weekday of a date.
func cutValue(line string) (value, rest string) {
	value, rest, more := strings.Cut(line, ",")
	if more && isWeekday(strings.TrimSpace(value)) {
		date, after, _ := strings.Cut(rest, ",")
		value, rest = line[:len(value)+len(",")+len(date)], after
	}
	return strings.TrimSpace(value), rest
}

func (r *reader) number(n float64) delay {
	unit := time.Millisecond
	switch {
	case n < minUnixSeconds:
		return delay{length: wire.Times(n, time.Second)}
	case n < minUnixMillis:
		unit = time.Second
	}
	// A float holds a Unix time to the microsecond.
	micros := math.Round(min(n*float64(unit/time.Microsecond), math.MaxInt64/2))
	return r.until(time.UnixMicro(int64(micros)))
}

func (r *reader) until(t time.Time) delay {
	if !r.parsed {
		r.date, r.dated = parseDate(first(r.Header["Date"]), r.now)
		r.parsed = true
	}
	from := r.now
	if r.dated {
		from = r.date
	}
	return delay{length: min(max(t.Sub(from), 0), wire.LongestWait), coarse: r.dated && t.Nanosecond() == 0}
}

// first returns the value of a header that should have only one.
func first(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSpace(lines[0])
}
