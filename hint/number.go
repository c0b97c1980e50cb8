package hint

import (
	"math"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A decimal is a non-negative number with nine places. Floats would lose the
// nanoseconds of a Unix time.
type decimal struct {
	whole      int64 // saturates at maxWhole
	billionths int64
}

// maxWhole is past every limit in this package, and safe to multiply by ten.
const maxWhole = 1e17

// parseDecimal reads digits with at most one point: no sign, exponent or base.
func parseDecimal(s string) (decimal, bool) {
	var n decimal
	i := 0
	for ; i < len(s) && '0' <= s[i] && s[i] <= '9'; i++ {
		n.whole = min(n.whole*10+int64(s[i]-'0'), maxWhole)
	}
	if i == len(s) {
		return n, i > 0
	}
	fraction := s[i+1:]
	if s[i] != '.' || s == "." || !allDigits(fraction) {
		return decimal{}, false
	}
	place := int64(1e9)
	for i := range min(len(fraction), 9) {
		place /= 10
		n.billionths += int64(fraction[i]-'0') * place
	}
	return n, true
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return true
}

// times returns n units, clamped. The unit is at most a second.
func (n decimal) times(unit time.Duration) time.Duration {
	if n.whole >= int64(ceiling/unit) {
		return ceiling
	}
	return time.Duration(n.whole)*unit + time.Duration(n.billionths)*unit/1e9
}

// count rounds n up, so that only a true zero reads as a spent quota.
func (n decimal) count() int {
	return int(min(n.whole+min(n.billionths, 1), math.MaxInt))
}

var durationSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\+?((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+$`)
})

// parseDuration reads a Go duration that is not negative, clamped.
func parseDuration(s string) (time.Duration, bool) {
	if s == "" || s[0] == '-' || !strings.ContainsAny(s[len(s)-1:], "smh") {
		return 0, false
	}
	d, err := time.ParseDuration(s)
	if err == nil {
		return min(d, ceiling), true
	}
	if durationSyntax().MatchString(s) { // well formed, so it overflowed
		return ceiling, true
	}
	return 0, false
}
