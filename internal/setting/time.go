package setting

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day           = 24 * time.Hour
	longestPeriod = 365 * day
)

var periodUnits = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
}

// ParseRate reads a count and a period, as in "20/s" or "100 / 2 minutes".
func ParseRate(text string) (n int, per time.Duration, err error) {
	count, period, ok := strings.Cut(text, "/")
	if !ok {
		return 0, 0, errors.New("needs a count and a period, such as 20/s, 100/min or 20/2s")
	}
	n, err = strconv.Atoi(strings.TrimSpace(count))
	if err != nil || n < 1 {
		return 0, 0, errors.New("the count must be a whole number from 1; for less than one a second, write 1/2s")
	}
	per, ok = ParsePeriod(period)
	if !ok {
		return 0, 0, errors.New("the period must be s, min, h or d, or a length such as 2s, over 0 and up to 365 days")
	}
	return n, per, nil
}

// ParsePeriod reads a unit, a whole number of units, or a Go duration: "min",
// "2 minutes" or "1m30s". The period must be over 0 and up to 365 days.
func ParsePeriod(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	name := strings.TrimLeft(text, "0123456789")
	if unit, ok := periodUnits[strings.TrimSpace(name)]; ok {
		n, err := strconv.ParseInt(cmp.Or(strings.TrimSuffix(text, name), "1"), 10, 64)
		return time.Duration(n) * unit, err == nil && n > 0 && n <= int64(longestPeriod/unit)
	}
	per, err := ParseDuration(text)
	return per, err == nil && per > 0 && per <= longestPeriod
}

// ParseDuration reads what [time.ParseDuration] does, in any letter case and with spaces around its units.
func ParseDuration(text string) (time.Duration, error) {
	// A space inside a number stays, so that "1 5s" is not taken for 15 seconds.
	aroundUnit := regexp.MustCompile(`\s*(\pL+)\s*`)
	d, err := time.ParseDuration(aroundUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1"))
	if err != nil {
		return 0, fmt.Errorf("%q is no duration: give a number and its unit, as in 500ms or 1m30s", text)
	}
	return d, nil
}
