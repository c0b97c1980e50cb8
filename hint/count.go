package hint

import (
	"math"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// maxCount is past any real quota, and fits an int.
const maxCount = min(1e17, math.MaxInt)

// roundUp makes a count of n, so that only a true zero reads as a spent quota.
func roundUp(n float64) int { return int(min(math.Ceil(n), maxCount)) }

// A count is a number with an optional window, as in "100;w=60".
type count struct {
	n      int
	window time.Duration
	unit   string
}

// completedBy fills in what a limit lacks from the policy that it belongs to.
func (c count) completedBy(policies []count) count {
	if c.n == 0 && len(policies) == 1 {
		return policies[0]
	}
	for _, p := range policies {
		if c.window == 0 && p.n == c.n {
			c.window = p.window
		}
	}
	return c
}

// appendCounts appends the counts in lines, and reports whether all were readable.
func appendCounts(counts []count, lines []string) (_ []count, allRead bool) {
	allRead = true
	for _, line := range lines {
		for s := range strings.SplitSeq(line, ",") {
			number, params, _ := strings.Cut(s, ";")
			n, ok := wire.ParseNumber(strings.TrimSpace(number))
			if ok && !groupsThousands(line) {
				counts = append(counts, count{n: roundUp(n), window: windowIn(params)})
			} else {
				allRead = false
			}
		}
	}
	return counts, allRead
}

// groupsThousands reports whether line starts like "1,000", which as a list would be a spent quota.
func groupsThousands(line string) bool {
	head, tail, _ := strings.Cut(line[:min(len(line), len("100,000,"))], ",")
	group, _, _ := strings.Cut(tail, ",")
	return len(group) == len("000") && len(head) <= len(group) && head != "0" && strings.Trim(head+group, "0123456789") == ""
}

func windowIn(params string) (window time.Duration) {
	for param := range strings.SplitSeq(params, ";") {
		if key, value, _ := strings.Cut(strings.TrimSpace(param), "="); key == "w" || key == "window" {
			seconds, _ := wire.ParseNumber(value)
			window = wire.Times(seconds, time.Second)
		}
	}
	return window
}
