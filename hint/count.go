package hint

import (
	"strings"
	"time"
)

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

// appendCounts appends the counts in lines, and reports whether all were
// readable.
func appendCounts(counts []count, lines []string) ([]count, bool) {
	ok := true
	for _, line := range lines {
		if groupsThousands(line) {
			ok = false
			continue
		}
		for s := range strings.SplitSeq(line, ",") {
			if c, readable := parseCount(s); readable {
				counts = append(counts, c)
			} else {
				ok = false
			}
		}
	}
	return counts, ok
}

// groupsThousands reports whether line looks like "1,000", which as a list
// would be a spent quota.
func groupsThousands(line string) bool {
	head, tail, _ := strings.Cut(strings.TrimSpace(line), ",")
	group, _, _ := strings.Cut(tail, ",")
	return len(group) == 3 && len(head) <= 3 && head != "0" && allDigits(head) && allDigits(group)
}

func parseCount(s string) (count, bool) {
	number, params, _ := strings.Cut(s, ";")
	n, ok := parseDecimal(strings.TrimSpace(number))
	c := count{n: n.count()}
	for param := range strings.SplitSeq(params, ";") {
		if key, value, _ := strings.Cut(strings.TrimSpace(param), "="); key == "w" || key == "window" {
			seconds, _ := parseDecimal(value)
			c.window = seconds.times(time.Second)
		}
	}
	return c, ok
}
