package hint

import (
	"iter"
	"strings"
)

// elements yields the values of a header that may be repeated or comma-joined.
func elements(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rest := range lines {
			for rest != "" {
				var s string
				if s, rest = cutElement(rest); s != "" && !yield(s) {
					return
				}
			}
		}
	}
}

// cutElement splits line at its first comma, unless that follows the weekday
// of a date.
func cutElement(line string) (element, rest string) {
	element, rest, more := strings.Cut(line, ",")
	if more && isWeekday(strings.TrimSpace(element)) {
		date, after, _ := strings.Cut(rest, ",")
		element, rest = line[:len(element)+len(",")+len(date)], after
	}
	return strings.TrimSpace(element), rest
}

// first returns the value of a header that should have only one.
func first(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSpace(lines[0])
}
