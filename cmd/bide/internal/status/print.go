package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

// Print writes a few lines for each limit.
func Print(w io.Writer, limits []Limit) error {
	var text strings.Builder
	for i := range limits {
		text.WriteString(termtext.Line(limits[i].title()) + "\n")
		for _, line := range limits[i].details() {
			text.WriteString("  " + termtext.Line(line) + "\n")
		}
	}
	_, err := io.WriteString(w, cmp.Or(text.String(), "No limit is known.\n"))
	return err
}

func (l *Limit) title() string {
	title := strings.TrimSpace(cmp.Or(l.Key, "(a key from an older release)") + " " + l.Scope)
	if !strings.Contains(l.Key, l.Target) {
		title += " at " + l.Target
	}
	if l.ID != "" {
		title += " [" + l.ID + "]"
	}
	return title
}

func (l *Limit) details() []string {
	lines := []string{"open"}
	if !l.Open {
		lines[0] = "held by " + cmp.Or(l.Limit, "a limit") + when(" until ", l.Until)
	}
	if l.Pace > 0 {
		lines = append(lines, "pace: "+humanize.FtoaWithDigits(l.Pace, 3)+" a second")
	}
	for _, q := range l.Quotas {
		line := fmt.Sprintf("%s: %d left", strings.TrimSpace("quota "+q.Name), q.Room)
		if q.Limit > 0 {
			line += fmt.Sprintf(" of %d", q.Limit)
		}
		lines = append(lines, line+cmp.Or(when(", renewed at ", q.Reset), " when last read"))
	}
	for _, w := range l.Waiters {
		lines = append(lines, fmt.Sprintf("process %d: %s%s", w.PID, waiting(w.Calls, w.Limit), when(" until ", w.Until)))
	}
	if l.Waiting > 0 && len(l.Waiters) == 0 {
		lines = append(lines, waiting(l.Waiting, l.Limit))
	}
	return lines
}

func waiting(calls int, limit string) string {
	return english.Plural(calls, "call waits", "calls wait") + " for " + cmp.Or(limit, "a turn")
}

// when is empty for a time that is not ahead.
func when(words string, t time.Time) string {
	if time.Until(t) <= 0 {
		return ""
	}
	return fmt.Sprintf("%s%s (in %v)", words, t.Local().Format(time.TimeOnly), time.Until(t).Round(time.Second)) //nolint:gosmopolitan // It is for the user.
}
