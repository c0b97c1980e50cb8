package share

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

// An entry is a reply with its whole body, in memory or else in a file. It does not change.
type entry struct {
	*reply
	held *heldBody
	file *cache.Entry
}

func (e *entry) length() int64 {
	if e.file != nil {
		return e.file.Size()
	}
	return e.held.Size()
}

// response returns nil if the body is damaged or gone.
func (e *entry) response(q *request) *http.Response {
	h := e.header.unpack()
	h["Age"] = []string{strconv.FormatInt(int64(e.age()/time.Second), 10)}
	resp := &http.Response{StatusCode: e.status, Header: h, Body: http.NoBody, ContentLength: e.length(), Request: q.Request}
	if q.Method == http.MethodHead && e.key == q.key {
		return resp // with the length that the upstream gave
	}
	h["Content-Length"] = []string{strconv.FormatInt(e.length(), 10)}
	switch {
	case q.Method == http.MethodHead:
	case e.file == nil:
		resp.Body = e.held.open()
	default:
		body, err := e.file.Open()
		if err != nil {
			return nil
		}
		resp.Body = &mendedBody{request: q, reply: e.reply, length: e.length(), source: fileSource{body}}
	}
	return resp
}

// A fileSource is the body of an entry on disk.
type fileSource struct{ *cache.Body }

// sumOfGiven reads the bytes again, as the kernel may have sent them without us.
func (f fileSource) sumOfGiven(n int64) uint64 {
	sum := newSum()
	f.Rewind()
	_, _ = io.CopyN(sum, f, n) // a part has another sum
	return sum.Sum64()
}

func (fileSource) differs(uint64) bool { return false }

// A packedHeader is a header as "name:value" lines, without cookies. Unlike a map, it cannot
// change, its size is known, and a cache full of them costs the garbage collector little.
type packedHeader string

func pack(h http.Header) packedHeader {
	var lines []string
	for name, values := range h {
		for _, value := range values {
			if name != "Set-Cookie" {
				lines = append(lines, name, ":", value, "\n") // net/http lets no line's end into a value
			}
		}
	}
	return packedHeader(strings.Join(lines, ""))
}

func (p packedHeader) unpack() http.Header {
	h := make(http.Header, strings.Count(string(p), "\n"))
	for line := range strings.Lines(string(p)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		h[name] = append(h[name], value)
	}
	return h
}
