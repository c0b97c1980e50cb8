package fetch

import (
	"fmt"
	"io"
	"net/http"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/internal/wire"
)

// A part is the start of a body, which earlier tries or an earlier run delivered. The
// Transport resumes a body from the URL that sent it. This is for going on from the
// first URL, or from a file.
type part struct {
	size int64
	rest wire.Rest // the zero value if the content is unknown

	old      bool  // it starts with what -C - found in the file
	joined   bool  // the latest response went on from it
	furthest int64 // the greatest size that advanced has seen
}

// continuable reports whether there is a part, and asking for the rest is safe.
func (p *part) continuable() bool {
	p.rest.Next = p.size
	return p.size > 0 && p.rest.Resumable()
}

// forget makes the next request ask for the whole body.
func (p *part) forget() { p.rest = wire.Rest{} }

func (p *part) askForRest(req request) request {
	p.joined = false
	if !p.continuable() {
		return req
	}
	req = req.without("Accept-Encoding") // the offset is in the bytes as they were delivered
	p.rest.Ask(req.header)
	return req
}

// advanced reports whether the latest response went on from the part, and got further
// than any before it. Starting again is no progress, however far it gets.
func (t *transfer) advanced() bool {
	p := &t.part
	further := p.joined && p.size > p.furthest && !t.flags.timesEachAttempt() && t.flags.wait == 0
	p.furthest = max(p.furthest, p.size)
	return further
}

func (t *transfer) canRewind() bool {
	_, ok := t.out.(rewinder)
	return ok || t.part.size == 0
}

// join readies the destination for resp's body, which is either the rest of the
// part, or a whole body that takes its place.
func (t *transfer) join(resp *http.Response) error {
	p := &t.part
	if resp.StatusCode == http.StatusPartialContent && p.continuable() || !t.canRewind() {
		return t.joinRest(resp)
	}
	if out, ok := t.out.(rewinder); ok && t.written > t.start {
		if err := out.rewind(t.start); err != nil {
			return err
		}
		t.written, t.bytes, p.size = t.start, max(t.bytes-p.size, 0), 0
	}
	p.forget()
	// Otherwise offsets in the destination are not those of the plain content.
	if wire.First(t.from.header, "Range") == "" && wire.First(resp.Header, "Content-Encoding") == "" {
		if rest, ok := wire.RestOf(resp.Request, resp); ok {
			p.rest, p.rest.Trusted = rest, t.flags.continues
		}
	}
	return t.putHeads(t.job)
}

// joinRest makes resp's body start where the part ends, if it is of the same content.
func (t *transfer) joinRest(resp *http.Response) error {
	p := &t.part
	if !p.continuable() {
		return failuref(exit.Network, "the body is incomplete: the server does not send the rest of it")
	}
	if err := p.rest.Join(resp); err != nil {
		p.forget()
		f := failuref(exit.Network, "the body is incomplete: %v", err)
		f.atOnce = t.canRewind()
		return f
	}
	if resp.StatusCode == http.StatusOK {
		resp.Body = p.rest.Within(resp.Body)
	}
	resp.Body, p.joined = restBody{resp.Body, &p.rest}, true
	return nil
}

// joinNothing handles a 416, which is good news if the part is the whole body.
func (t *transfer) joinNothing(resp *http.Response) error {
	t.part.joined = resp.Header.Get("Content-Range") == fmt.Sprintf("bytes */%d", t.part.size)
	if t.part.joined {
		return nil
	}
	return t.joinRest(resp)
}

// A restBody is held to the range that was asked for.
type restBody struct {
	io.ReadCloser
	rest *wire.Rest
}

func (b restBody) Read(p []byte) (int, error) { return b.rest.Read(b.ReadCloser, p) }

// isWhole reports whether a 206 has all of the content.
func isWhole(resp *http.Response) bool {
	rest := wire.RestFrom(0)
	return rest.Join(resp) == nil
}
