package wire

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// LongestWait bounds every wait that a server names, so that sums of them are far from overflow.
const LongestWait = 365 * 24 * time.Hour

// ParseNumber reads digits with at most one point: no sign, exponent or base.
func ParseNumber(s string) (n float64, ok bool) {
	for _, c := range []byte(s) {
		switch {
		case c == '.' && strings.Trim(s, ".0123456789") == "":
			n, err := strconv.ParseFloat(s, 64)
			return n, err == nil
		case c < '0' || c > '9':
			return 0, false
		}
		n = n*10 + float64(c-'0')
	}
	return n, s != ""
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
