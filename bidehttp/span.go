package bidehttp

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// strongAge is how old a Last-Modified must be, by the response's Date, to show
// that the content did not change twice in that second (RFC 9110, 8.8.2.2).
const strongAge = time.Minute

// unknown stands for an offset or a size that the server did not give.
const unknown = -1

// A span is the part of one representation that a body has yet to deliver.
type span struct {
	validator string // the value for If-Range
	field     string // the header that it came from
	encoding  string
	next      int64 // offset of the next byte
	last      int64 // offset of the last byte, or unknown
	size      int64 // of the whole representation, or unknown
	openEnded bool  // the span runs to the end of the representation
}

// spanOf returns the span of a response's body, if a cut in it could be resumed.
func spanOf(req *http.Request, resp *http.Response) (span, bool) {
	if req.Method != http.MethodGet && req.Method != "" || req.Body != nil && req.Body != http.NoBody ||
		resp.Body == http.NoBody || resp.Uncompressed {
		return span{}, false
	}
	s := span{last: unknown, size: unknown, openEnded: true}
	if s.field, s.validator = strongValidator(resp.Header); s.validator == "" ||
		strings.EqualFold(first(resp.Header, "Accept-Ranges"), "none") {
		return span{}, false
	}
	s.encoding = first(resp.Header, "Content-Encoding")

	switch resp.StatusCode {
	case http.StatusOK:
		if resp.ContentLength > 0 {
			s.last, s.size = resp.ContentLength-1, resp.ContentLength
		}
		return s, true
	case http.StatusPartialContent:
		asked := first(req.Header, "Range")
		var ok bool
		s.next, s.last, s.size, ok = parseContentRange(first(resp.Header, "Content-Range"))
		s.openEnded = strings.HasSuffix(asked, "-") && s.last == s.size-1
		return s, ok && !strings.Contains(asked, ",")
	}
	return span{}, false
}

func strongValidator(h http.Header) (field, value string) {
	if tag := first(h, "Etag"); tag != "" {
		if len(tag) < 2 || tag[0] != '"' || tag[len(tag)-1] != '"' {
			return "", "" // weak, or malformed
		}
		return "Etag", tag
	}
	value = first(h, "Last-Modified")
	if value == "" {
		return "", ""
	}
	modified, err1 := http.ParseTime(value)
	date, err2 := http.ParseTime(first(h, "Date"))
	if err1 != nil || err2 != nil || date.Sub(modified) < strongAge {
		return "", ""
	}
	return "Last-Modified", value
}

// ask sets the headers that request the rest of s.
func (s *span) ask(h http.Header) {
	end := ""
	if !s.openEnded {
		end = strconv.FormatInt(s.last, 10)
	}
	h.Set("Range", fmt.Sprintf("bytes=%d-%s", s.next, end))
	h.Set("If-Range", s.validator)
}

// join checks that resp is exactly the rest of s, and learns s's end from it.
func (s *span) join(resp *http.Response) error {
	if resp.StatusCode != http.StatusPartialContent {
		return fmt.Errorf("the server answered %d, not 206", resp.StatusCode)
	}
	if first(resp.Header, s.field) != s.validator || first(resp.Header, "Content-Encoding") != s.encoding || resp.Uncompressed {
		return errors.New("the content has changed")
	}
	from, last, size, ok := parseContentRange(first(resp.Header, "Content-Range"))
	wantLast := s.last
	if wantLast == unknown {
		wantLast = size - 1
	}
	if !ok || from != s.next || last != wantLast || size != s.size && size != unknown && s.size != unknown ||
		resp.ContentLength > 0 && resp.ContentLength != last-from+1 {
		return errors.New("the server sent another range than was asked for")
	}
	s.last, s.size = last, max(s.size, size)
	return nil
}

// parseContentRange reads "bytes 4-9/10" and "bytes 4-9/*".
func parseContentRange(value string) (from, last, size int64, ok bool) {
	unit, rest, _ := strings.Cut(value, " ")
	positions, total, _ := strings.Cut(rest, "/")
	a, b, _ := strings.Cut(positions, "-")
	from, last, size = offset(a), offset(b), offset(total)
	ok = strings.EqualFold(unit, "bytes") && from != unknown && last >= from && (total == "*" || size > last)
	return from, last, size, ok
}

// offset leaves a bit spare, so that adding to the result cannot overflow.
func offset(digits string) int64 {
	n, err := strconv.ParseUint(digits, 10, 62)
	if err != nil {
		return unknown
	}
	return int64(n)
}

// first is [http.Header.Get] for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
