package progress

import (
	"bytes"
	"io"

	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

// longestLine is the most that a [Screen] holds back while it waits for a line's end.
const longestLine = 1 << 20

// A Screen shows bodies on a terminal: as harmless text, and in whole lines, so
// that they mix with neither messages nor the status line. It is not safe for
// concurrent use.
type Screen struct {
	lines   io.Writer
	partial []byte
}

// Screen returns the way to write to stdout, or false if that is no terminal.
func (d *Display) Screen() (*Screen, bool) {
	if !isTerminal(d.stdout) {
		return nil, false
	}
	if d.status != nil {
		return &Screen{lines: d.status}, true
	}
	return &Screen{lines: d.stdout}, true
}

func (s *Screen) Write(p []byte) (int, error) {
	whole := bytes.LastIndexByte(p, '\n') + 1
	if whole > 0 {
		if err := s.show(p[:whole]); err != nil {
			return 0, err
		}
	}
	s.partial = append(s.partial, p[whole:]...)
	if len(s.partial) > longestLine {
		return len(p), s.Flush()
	}
	return len(p), nil
}

// Flush ends a line that the body left open.
func (s *Screen) Flush() error {
	if len(s.partial) == 0 {
		return nil
	}
	return s.show([]byte("\n"))
}

func (s *Screen) show(rest []byte) error {
	lines := append(s.partial, rest...) //nolint:gocritic // partial is emptied next.
	s.partial = lines[:0]
	_, err := s.lines.Write(termtext.Body(lines))
	return err
}
