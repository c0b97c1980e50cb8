package bidellm

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// errorInEvents reads server-sent events up to the first that is no mere opening,
// and returns the error in that one, if any.
func errorInEvents(stream io.Reader) value {
	lines := lineReader{src: bufio.NewReader(stream)}
	var data []byte
	bare := false // Gemini sends an error as JSON without the "data:"
	for {
		line, err := lines.next()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil
		}
		first := len(data) == 0
		bare = bare || first && bytes.HasPrefix(line, []byte("{"))
		field, rest, _ := bytes.Cut(line, []byte(":"))
		switch {
		case bare:
			data = append(append(data, line...), '\n')
		case string(field) == "data":
			data = append(append(data, rest...), '\n')
		case !isOtherField(string(field)):
			return nil
		}

		ended := len(line) == 0 || err != nil
		if !ended && (!first || len(data) == 0) {
			continue
		}
		e, whole := parseEvent(data)
		opening := whole && e.isOpening()
		switch {
		case ended && (!opening || err != nil):
			return e.reportedError()
		case ended:
			data, bare = data[:0], false
		case whole && !opening && e.reportedError() == nil:
			return nil // content does not wait for the blank line that ends its event
		}
	}
}

// isOtherField reports whether a line that starts so belongs in a stream, and
// carries no data. A comment has no name.
func isOtherField(name string) bool {
	switch strings.TrimSpace(name) {
	case "", "event", "id", "retry":
		return true
	}
	return false
}

// A lineReader takes CR, LF and CRLF for the end of a line, and never waits for
// the byte after one.
type lineReader struct {
	src     *bufio.Reader
	line    []byte
	afterCR bool
}

func (r *lineReader) next() ([]byte, error) {
	r.line = r.line[:0]
	for {
		c, err := r.src.ReadByte()
		skip := r.afterCR && c == '\n'
		r.afterCR = c == '\r'
		switch {
		case skip:
		case err != nil || c == '\r' || c == '\n':
			return bytes.TrimPrefix(r.line, []byte("\uFEFF")), err
		default:
			r.line = append(r.line, c)
		}
	}
}
