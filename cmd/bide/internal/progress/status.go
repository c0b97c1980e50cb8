package progress

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

const (
	redrawEvery = 200 * time.Millisecond
	barWidth    = 20
	usualWidth  = 80 // of a terminal that does not tell its own
)

// A statusLine is the terminal's last line. There is one however many requests run, and it
// takes no escape codes, so that it fits any terminal. It is first drawn at a tick, so a
// quick fetch never shows it.
type statusLine struct {
	terminal *os.File
	tally    *tally

	mu     sync.Mutex
	shown  []rune
	closed bool
}

func (s *statusLine) tick() {
	text := []rune(s.tally.describe())
	width, _, _ := term.GetSize(int(s.terminal.Fd()))
	if width <= 0 {
		width = usualWidth
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		_ = s.replace(nil, text[:min(len(text), width-1)]) // there is nowhere else to say so
		time.AfterFunc(redrawEvery, s.tick)
	}
}

// Write puts lines above the status line.
func (s *statusLine) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(lines)
	if !bytes.HasSuffix(lines, []byte("\n")) {
		lines = append(lines[:n:n], '\n')
	}
	return n, s.replace(lines, s.shown)
}

func (s *statusLine) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	_ = s.replace(nil, nil)
}

// replace erases the status line, writes lines in its place, and draws a new one after them.
func (s *statusLine) replace(lines []byte, status []rune) error {
	var erase string
	if len(s.shown) > 0 {
		erase = "\r" + strings.Repeat(" ", len(s.shown)) + "\r"
	}
	s.shown = status
	_, err := s.terminal.WriteString(erase + string(lines) + string(status))
	return err
}

// describe returns a bar and the state in words, with a countdown to the end of the nearest
// wait. It is empty before the tasks are expected, as the user may be typing a body.
func (t *tally) describe() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total == 0 {
		return ""
	}
	text := size(t.moved)
	if t.total > 1 {
		text = fmt.Sprintf("%d/%d, %s", t.done, t.total, text)
	}
	done := float64(t.done)
	var waiting []*Task
	for task := range t.active {
		if task.size > 0 {
			done += min(float64(task.moved)/float64(task.size), 1)
		}
		if task.size > 0 && t.total == 1 {
			text = size(task.moved) + " of " + size(task.size)
		}
		if task.waitsFor != "" {
			waiting = append(waiting, task)
		}
	}
	return bar(done/float64(t.total)) + " " + text + countdown(waiting)
}

func bar(share float64) string {
	filled := strings.Repeat("=", barWidth-1) + ">"
	n := int(share * barWidth)
	return "[" + filled[barWidth-n:] + strings.Repeat("-", barWidth-n) + "]"
}

func countdown(waiting []*Task) string {
	if len(waiting) == 0 {
		return ""
	}
	next := slices.MinFunc(waiting, func(a, b *Task) int { return a.until.Compare(b.until) })
	text := ", waiting "
	if len(waiting) > 1 {
		text = fmt.Sprintf(", %d waiting ", len(waiting))
	}
	if left := time.Until(next.until); left > 0 {
		text += fmt.Sprint((left + time.Second - 1).Truncate(time.Second), " ")
	}
	return text + "for " + termtext.Escape(next.waitsFor)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
