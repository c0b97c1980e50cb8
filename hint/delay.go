package hint

import (
	"net/http"
	"time"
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

// A clock turns the times in one response into delays. It parses the Date
// header once, and only if it meets an instant.
type clock struct {
	header http.Header
	now    time.Time

	parsed, dated bool
	date          time.Time
}

// appendDelays appends the usable values in lines.
func (c *clock) appendDelays(delays []delay, lines []string) []delay {
	for s := range elements(lines) {
		if d, ok := c.parse(s); ok {
			delays = append(delays, d)
		}
	}
	return delays
}

// parse is the one grammar of Retry-After and resets.
func (c *clock) parse(s string) (delay, bool) {
	if n, ok := parseDecimal(s); ok {
		return c.number(n), true
	}
	if d, ok := parseDuration(s); ok {
		return delay{length: d}, true
	}
	if t, ok := parseDate(s, c.now); ok {
		return c.until(t), true
	}
	return delay{}, false
}

func (c *clock) number(n decimal) delay {
	switch {
	case n.whole < minUnixSeconds:
		return delay{length: n.times(time.Second)}
	case n.whole < minUnixMillis:
		return c.until(time.Unix(n.whole, n.billionths))
	default:
		return c.until(time.UnixMilli(n.whole).Add(time.Duration(n.billionths / 1000)))
	}
}

func (c *clock) until(t time.Time) delay {
	if !c.parsed {
		c.date, c.dated = parseDate(first(c.header["Date"]), c.now)
		c.parsed = true
	}
	from := c.now
	if c.dated {
		from = c.date
	}
	return delay{
		length: min(max(t.Sub(from), 0), ceiling),
		coarse: c.dated && t.Nanosecond() == 0,
	}
}

func longest(delays []delay) (delay, bool) {
	if len(delays) == 0 {
		return delay{}, false
	}
	best := delays[0]
	for _, d := range delays[1:] {
		if d.length > best.length {
			best = d
		}
	}
	return best, true
}
