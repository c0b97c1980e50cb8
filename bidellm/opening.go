package bidellm

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// errorInEvents reads server-sent events up to the first that is no mere opening,
// and returns the error in that one, if any.
func errorInEvents(stream io.Reader) value {
	r := eventReader{src: bufio.NewReader(stream)}
	for {
		e, more := r.event()
		if !more || !e.isOpening() {
			return e.reportedError()
		}
	}
}

// otherFields belong in a stream, and carry no data. A comment has no name.
var otherFields = []string{"", "event", "id", "retry"}

type eventReader struct {
	src     *bufio.Reader
	afterCR bool
}

// event reads the next one, and reports whether to read on. It returns the zero event
// for one that is cut, and for what is no stream of events.
func (r *eventReader) event() (e event, more bool) {
	var data []byte
	bare := false // Gemini sends an error as JSON without the "data:"
	for {
		line, err := r.line()
		if err != nil && !errors.Is(err, io.EOF) {
			return event{}, false
		}
		first := len(data) == 0
		bare = bare || first && bytes.HasPrefix(line, []byte("{"))
		name, rest, _ := bytes.Cut(line, []byte(":"))
		switch {
		case bare:
			data = append(append(data, line...), '\n')
		case string(name) == "data":
			data = append(append(data, rest...), '\n')
		case !slices.Contains(otherFields, string(bytes.TrimSpace(name))):
			return event{}, false
		}
		if len(line) == 0 || err != nil {
			return parseEvent(data), err == nil
		}
		// Content does not wait for the blank line that ends its event.
		if first && json.Valid(data) && parseEvent(data).isContent() {
			return event{}, false
		}
	}
}

// line takes CR, LF and CRLF for the end of a line, and never waits for the byte after one.
func (r *eventReader) line() (line []byte, _ error) {
	for {
		c, err := r.src.ReadByte()
		skip := r.afterCR && c == '\n'
		r.afterCR = c == '\r'
		switch {
		case skip:
		case err != nil || c == '\r' || c == '\n':
			return bytes.TrimPrefix(line, []byte(byteOrderMark)), err
		default:
			line = append(line, c)
		}
	}
}
