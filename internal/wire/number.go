package wire

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// LongestWait bounds every wait that a server names, so that sums of them are far from overflow.
const LongestWait = 365 * 24 * time.Hour

// ParseNumber reads digits with at most one point: no sign, exponent or base.
func ParseNumber(s string) (float64, bool) {
	if s == "" || strings.ContainsFunc(s, func(c rune) bool { return c != '.' && (c < '0' || c > '9') }) {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// ParseWait reads a Go duration that is not negative, such as "1m3.5s".
func ParseWait(s string) (time.Duration, bool) {
	if d, err := time.ParseDuration(s); err == nil && s[0] != '-' {
		return min(d, LongestWait), true
	}
	count := strings.TrimRight(s, "smh")
	if _, ok := ParseNumber(count); ok && len(count) == len(s)-1 {
		return LongestWait, true // it is well formed, so it overflowed
	}
	return 0, false
}

// Times returns a wait of so many units.
func Times(count float64, unit time.Duration) time.Duration {
	return time.Duration(math.Round(min(count*float64(unit), float64(LongestWait))))
}
