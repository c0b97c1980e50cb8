// Package progress tells the user of "bide fetch" what is going on: a line for
// each wait and failure and, on a terminal, a countdown and a progress bar.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/stdio"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/internal/redact"
)

// A Level says how much a [Display] shows.
type Level int

// The levels.
const (
	Everything Level = iota
	OnlyErrors
	Nothing
)

// A Display owns standard error. It is safe for concurrent use.
type Display struct {
	stdout *os.File
	level  Level
	lines  io.Writer   // stderr, or the space above the status line
	status *statusLine // nil if there is none
	tally  tally

	mu     sync.Mutex
	queues queueNotices
}

// New returns a Display on stderr. The caller must Close it. If stdout is a terminal
// too, a status line needs it to be the same one, to keep the two apart.
func New(stdout, stderr *os.File, level Level) *Display {
	d := &Display{stdout: stdout, level: level, lines: stderr, queues: queueNotices{}}
	if level == Everything && isTerminal(stderr) && os.Getenv("TERM") != "dumb" && (!isTerminal(stdout) || stdio.SameFile(stdout, stderr)) {
		d.status = &statusLine{terminal: stderr, tally: &d.tally}
		d.lines = d.status
		time.AfterFunc(redrawEvery, d.status.tick)
	}
	return d
}

// Close takes the status line off the terminal.
func (d *Display) Close() {
	if d.status != nil {
		d.status.close()
	}
}

// Write shows whole lines that are not errors, and are safe to print as they are.
func (d *Display) Write(lines []byte) (int, error) {
	if d.level != Everything {
		return len(lines), nil
	}
	return d.lines.Write(lines)
}

// Failure shows one line, with a colon between its parts.
func (d *Display) Failure(parts ...string) {
	if d.level != Nothing {
		printLine(d.lines, parts...)
	}
}

// Print shows text that the user asked for, at any level.
func (d *Display) Print(text string) {
	io.WriteString(d.lines, text) //nolint:errcheck // There is nowhere else to say so.
}

// Observe is the hook for [bide.OnEvent]. It announces a wait before it starts.
func (d *Display) Observe(ctx context.Context, e bide.Event) {
	now := time.Now()
	if task, ok := ctx.Value(taskKey{}).(*Task); ok {
		task.observe(e, now)
	}
	if e.Kind != bide.EventWait {
		return
	}
	if !queued(e) {
		printLine(d, describeWait(e))
		return
	}
	d.mu.Lock()
	unsaid, due := d.queues.due(e, now)
	d.mu.Unlock()
	if due {
		printLine(d, describeQueue(e, unsaid))
	}
}

// printLine cleans the parts one by one, so that a colon is not taken for part of a URL.
func printLine(w io.Writer, parts ...string) {
	clean := []string{"bide"}
	for _, part := range parts {
		clean = append(clean, redact.Clip(termtext.Line(part)))
	}
	fmt.Fprintln(w, strings.Join(clean, ": "))
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
