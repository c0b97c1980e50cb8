package wire

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// unknown stands for an offset or a size that the server did not give.
const unknown = -1

var (
	errChanged    = errors.New("the content has changed")
	errWrongRange = errors.New("the server sent another range than was asked for")
	errOverrun    = errors.New("the server sent more than its Content-Range says")
)

// A Rest is the part of a download that its body has yet to deliver.
type Rest struct {
	Next      int64 // offset of the next byte
	last      int64 // offset of the last byte, or unknown
	size      int64 // of the whole content, or unknown
	openEnded bool  // the range runs to the end of the content
	// Trusted is set if the user vouches for the bytes before Next, so that the rest may be
	// asked for without a strong validator.
	Trusted bool
	// decoded is set if the base transport undid a compression, so that these are
	// not the server's offsets.
	decoded bool

	// These are copies of what the first reply said of its content, as the caller may change its headers.
	kind, encoding   string
	field, validator string // as [Validator] returns them
	strong           bool   // a reply with the same validator has the same bytes, and may be spliced on
}

// RestFrom returns the rest of a download of which the user has the first bytes, and no more is known.
func RestFrom(offset int64) Rest {
	return Rest{Next: offset, last: unknown, size: unknown, openEnded: true, Trusted: true}
}

// RestOf returns the range of a response's body, if a cut in it might be mended.
func RestOf(req *http.Request, resp *http.Response) (r Rest, ok bool) {
	if req.Method != http.MethodGet && req.Method != "" || HasBody(req) || resp.Body == http.NoBody {
		return r, false
	}
	h := resp.Header
	r = Rest{last: unknown, size: unknown, openEnded: true, decoded: resp.Uncompressed}
	r.field, r.validator, r.strong = Validator(h)
	r.strong = r.strong && !strings.EqualFold(First(h, "Accept-Ranges"), "none")
	if !r.strong {
		if resp.ContentLength == 0 {
			return r, false // it has nothing to lose
		}
		r.kind = First(h, "Content-Type")
	}
	r.encoding = First(h, "Content-Encoding")

	switch resp.StatusCode {
	case http.StatusOK:
		r.learnSize(resp.ContentLength)
		return r, true
	case http.StatusPartialContent:
		asked := First(req.Header, "Range")
		r.Next, r.last, r.size, ok = parseContentRange(First(h, "Content-Range"))
		r.openEnded = strings.HasSuffix(asked, "-") && r.last == r.size-1
		return r, ok && !strings.Contains(asked, ",") && !r.decoded && r.strong
	}
	return r, false
}

// Resumable reports whether another reply can take over from here. Before the first
// byte any can, as there is nothing yet to mix it with.
func (r *Rest) Resumable() bool { return r.Next == 0 || r.splices() }

func (r *Rest) splices() bool { return r.strong || r.Trusted }

// Ask sets the headers that request the rest of r.
func (r *Rest) Ask(h http.Header) {
	switch {
	case !r.splices(): // the request is repeated as it was
	case r.decoded:
		// It has to start again. Asked for by name, gzip comes undecoded, with offsets
		// by which a further cut can be resumed.
		if First(h, "Accept-Encoding") == "" {
			h.Set("Accept-Encoding", "gzip")
		}
	default:
		end := ""
		if !r.openEnded {
			end = strconv.FormatInt(r.last, 10)
		}
		h.Set("Range", fmt.Sprintf("bytes=%d-%s", r.Next, end))
		if r.strong {
			h.Set("If-Range", r.validator)
		}
	}
}

// Join checks that resp has the rest of r, and learns r's end from it.
func (r *Rest) Join(resp *http.Response) error {
	switch {
	case resp.StatusCode == http.StatusOK:
		return r.joinWhole(resp)
	case resp.StatusCode == http.StatusPartialContent && !r.decoded && r.splices():
		return r.joinPart(resp)
	}
	return fmt.Errorf("the server answered %d", resp.StatusCode)
}

// joinPart allows for the headers that a 206 may leave out (RFC 9110, 15.3.7).
func (r *Rest) joinPart(resp *http.Response) error {
	h := resp.Header
	if r.validator == "" { // r is trusted, and the first validator to show holds from here on
		r.field, r.validator, r.strong = Validator(h)
	}
	from, last, size, ok := parseContentRange(First(h, "Content-Range"))
	validator, encoding := First(h, r.field), First(h, "Content-Encoding")
	if encoding == "" && size == r.size && size != unknown {
		encoding = r.encoding // the size shows that this is not the unencoded content
	}
	sameVersion := validator == r.validator || validator == "" && r.field == "Last-Modified"
	if !sameVersion || encoding != r.encoding || resp.Uncompressed {
		return errChanged
	}
	wantLast := r.last
	if wantLast == unknown {
		wantLast = size - 1
	}
	sameSize := size == r.size || size == unknown || r.size == unknown
	if !ok || from != r.Next || last != wantLast || !sameSize || resp.ContentLength > 0 && resp.ContentLength != last-from+1 {
		return errWrongRange
	}
	r.last, r.size = last, max(r.size, size)
	return nil
}

// joinWhole takes a reply from the start, if the headers that the caller has hold for it.
func (r *Rest) joinWhole(resp *http.Response) error {
	h, size := resp.Header, resp.ContentLength
	encoding := First(h, "Content-Encoding")
	if r.decoded && strings.EqualFold(encoding, "gzip") {
		encoding = r.encoding // it is decoded before it is used
	}
	switch {
	case r.validator != "" && First(h, r.field) != r.validator,
		r.kind != "" && First(h, "Content-Type") != r.kind,
		encoding != r.encoding,
		size != unknown && !r.decoded && (size < r.Next || size != r.size && r.size != unknown),
		// Content that is compressed as it is sent has no size, and may come out otherwise each time.
		encoding != "" && r.Next > 0 && (size == unknown || r.size == unknown):
		return errChanged
	case First(h, "Content-Range") != "":
		return errWrongRange
	}
	if r.last == unknown {
		r.learnSize(size)
	}
	return nil
}

// learnSize takes in the length of a whole reply. Only a body that may be spliced is
// held to it, since a base that rewrites bodies may leave the length as it was.
func (r *Rest) learnSize(size int64) {
	if size <= 0 || r.decoded {
		return
	}
	r.size = size
	if r.strong {
		r.last = size - 1
	}
}

// Read reads from the body of a reply that has the rest of r, and holds it to the range.
func (r *Rest) Read(body io.Reader, p []byte) (int, error) {
	n, err := body.Read(p)
	if r.last != unknown && int64(n) > r.last+1-r.Next {
		return 0, errOverrun
	}
	r.Next += int64(n)
	if err == io.EOF && r.Next <= r.last {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// Sized reports whether the end of r is known.
func (r *Rest) Sized() bool { return r.last != unknown }

// Done reports whether it is known that nothing is missing.
func (r *Rest) Done() bool { return r.Sized() && r.Next > r.last }

// Packed reports whether a whole reply that [Rest.Join] took has to be decoded from gzip,
// as the first one was.
func (r *Rest) Packed(whole *http.Response) bool {
	return r.decoded && First(whole.Header, "Content-Encoding") != r.encoding
}

// Within returns the part of a whole body that is the rest of r.
func (r *Rest) Within(whole io.ReadCloser) io.ReadCloser {
	var rest io.Reader = &skipper{src: whole, left: r.Next}
	if !r.openEnded {
		rest = io.LimitReader(rest, r.last+1-r.Next)
	}
	return ReadCloser{rest, whole}
}

// A ReadCloser is a body that is read through one thing, and closed through another.
type ReadCloser struct {
	io.Reader
	io.Closer
}

// A skipper drops the first bytes of src, which have been delivered before.
type skipper struct {
	src  io.Reader
	left int64
}

func (s *skipper) Read(p []byte) (int, error) {
	if s.left > 0 {
		n, err := io.CopyN(io.Discard, s.src, s.left)
		s.left -= n
		if errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		}
		if err != nil {
			return 0, err
		}
	}
	return s.src.Read(p)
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
