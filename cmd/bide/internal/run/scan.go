package run

import (
	"bytes"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// A line over longestLine is matched in pieces, each of which repeats the last
// overlap bytes of the one before.
const (
	longestLine = 64 << 10
	overlap     = 4 << 10
)

// colour matches the escapes that tools such as terraform write even to a pipe.
var colour = lazy.Regexp("\x1b\\[[0-9;?]*[A-Za-z]")

func withoutColour(text []byte) []byte {
	if bytes.IndexByte(text, '\x1b') < 0 {
		return text
	}
	return colour().ReplaceAll(text, nil)
}

// A scanner is a writer that matches each line against the rules' patterns, and keeps the
// last ones. A carriage return ends a line too, as in a progress bar.
type scanner struct {
	rules *Rules
	line  []byte
	tail  []byte // at least the last lastBytes
	found findings
}

func (s *scanner) Write(p []byte) (int, error) {
	if len(s.tail) > 2*lastBytes {
		s.tail = append(s.tail[:0], lastOf(s.tail)...)
	}
	s.tail = append(s.tail, lastOf(p)...)

	for rest := p; len(rest) > 0 && s.rules.readOutput(); {
		piece := rest[:min(len(rest), longestLine-len(s.line))]
		end := bytes.IndexAny(piece, "\r\n")
		if end >= 0 {
			s.line, rest = append(s.line, piece[:end]...), rest[end+1:]
			s.flush()
			continue
		}
		s.line, rest = append(s.line, piece...), rest[len(piece):]
		if len(s.line) == longestLine {
			tail := s.line[longestLine-overlap:]
			s.flush()
			s.line = append(s.line, tail...)
		}
	}
	return len(p), nil
}

// flush ends the line.
func (s *scanner) flush() {
	if line := withoutColour(s.line); len(line) > 0 {
		s.found.add(s.rules.find(line))
	}
	s.line = s.line[:0]
}

// findings returns what has been found, at the end of a failed attempt.
func (s *scanner) findings() findings {
	s.flush()
	s.found.add(findLimit(lastOf(s.tail), time.Now()))
	return s.found
}

func lastOf(text []byte) []byte { return text[max(len(text)-lastBytes, 0):] }
