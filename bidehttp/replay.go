package bidehttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"

	"github.com/bide-go/bide/internal/redact"
)

var errNoReplay = errors.New("the request's body cannot be sent again")

// A replay gives each attempt of a call its own reader of the whole request body.
type replay struct {
	req    *http.Request
	source *source       // nil if the body is empty, or has GetBody
	next   io.ReadCloser // for the next attempt; nil once it is taken
	first  bool          // next is the caller's own Body
}

func (r *replay) start(req *http.Request, limit int64) {
	r.req, r.next, r.first = req, req.Body, true
	if r.empty() || req.GetBody != nil {
		return
	}
	r.source = newSource(req, cmp.Or(limit, DefaultReplayBuffer))
	r.next, _ = r.source.open() // the first reader cannot fail
	r.first = false
}

func (r *replay) empty() bool { return r.req.Body == nil || r.req.Body == http.NoBody }

// isCallers reports whether the caller's request has the right body for the next attempt.
func (r *replay) isCallers() bool { return r.first || r.empty() }

// take hands over the Body and GetBody of the attempt that ctx governs.
func (r *replay) take(ctx context.Context) (io.ReadCloser, func() (io.ReadCloser, error)) {
	body, s := r.next, r.source
	r.next, r.first = nil, false
	switch {
	case r.empty():
		return r.req.Body, r.req.GetBody
	case s == nil:
		return body, r.req.GetBody
	}
	s.content.govern(ctx)
	return body, s.getBody
}

// rewind readies the body of the next attempt.
func (r *replay) rewind() (err error) {
	var next io.ReadCloser
	switch {
	case r.empty():
		return nil
	case r.source != nil:
		next, err = r.source.open()
	default:
		next, err = r.req.GetBody()
	}
	switch {
	case err != nil:
		return cannotReplay(err)
	case next == nil:
		return cannotReplay(errors.New("GetBody returned none"))
	}
	r.next = next
	return nil
}

// bytes returns the whole body, if it is short and can be had without a wait; else nil.
func (r *replay) bytes() []byte {
	if r.source != nil {
		if b, ok := r.source.content.(*replayBuffer); ok {
			return b.recorded()
		}
	}
	if r.req.GetBody == nil || r.req.ContentLength > DefaultReplayBuffer {
		return nil
	}
	body, err := r.req.GetBody()
	if err != nil || body == nil {
		return nil
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, DefaultReplayBuffer+1))
	if err != nil || len(data) > DefaultReplayBuffer {
		return nil
	}
	return data
}

// cannotReplay words the reason why there is no body for another attempt.
func cannotReplay(why error) error {
	if errors.Is(why, errNoReplay) {
		return why
	}
	return fmt.Errorf("%w: %w", errNoReplay, redact.Error(why))
}

// failed notes that an attempt has ended without a response.
func (r *replay) failed() {
	if r.source != nil {
		r.source.lend(nil)
	}
}

// release closes what no attempt took.
func (r *replay) release() {
	if r.next != nil {
		r.next.Close()
	}
	if r.source != nil {
		r.source.unref()
	}
}

// A source is a caller's Body that several attempts read. The base transport may
// go on reading after it has returned, so the last one to let go closes it.
type source struct {
	body    io.Closer
	content content

	mu   sync.Mutex
	refs int           // the call, and each reader in use
	lent *sourceReader // the latest that GetBody gave
}

// content is a body that can be read from its start more than once.
type content interface {
	// reader starts at the first byte. Closing it leaves the body open.
	reader() (io.ReadCloser, error)
	// govern makes the readers of the coming attempt give up when ctx ends.
	govern(ctx context.Context)
}

func newSource(req *http.Request, limit int64) *source {
	s := &source{body: req.Body, refs: 1}
	if f, ok := asFile(req.Body); ok {
		s.content = f
		return s
	}
	if limit < 0 || req.ContentLength > limit {
		limit = 0
	}
	b := &replayBuffer{src: req.Body, closeSrc: sync.OnceValue(req.Body.Close), limit: limit}
	b.data.Memory = math.MaxInt64 // never a file
	s.body, s.content = b, b
	return s
}

func (s *source) open() (*sourceReader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refs == 0 {
		return nil, http.ErrBodyReadAfterClose
	}
	r, err := s.content.reader()
	if err != nil {
		return nil, cannotReplay(err)
	}
	s.refs++
	return &sourceReader{ReadCloser: r, unref: sync.OnceFunc(s.unref)}, nil
}

func (s *source) getBody() (io.ReadCloser, error) {
	r, err := s.open()
	if err != nil {
		return nil, err
	}
	s.lend(r)
	return r, nil
}

// lend stops waiting for the reader that was lent before r. HTTP/2 gets a body for
// a resend of its own, and never closes it if that resend finds no connection.
func (s *source) lend(r *sourceReader) {
	s.mu.Lock()
	r, s.lent = s.lent, r
	s.mu.Unlock()
	if r != nil {
		r.unref()
	}
}

func (s *source) unref() {
	s.mu.Lock()
	s.refs--
	last := s.refs == 0
	s.mu.Unlock()
	if last {
		s.body.Close()
	}
}

// A sourceReader also lets go at its end, for a signer that reads and never closes.
type sourceReader struct {
	io.ReadCloser
	unref func()
	ended bool
}

func (r *sourceReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	n, err := r.ReadCloser.Read(p)
	if r.ended = err == io.EOF; r.ended {
		r.unref()
	}
	return n, err
}

func (r *sourceReader) Close() error {
	defer r.unref()
	return r.ReadCloser.Close()
}
