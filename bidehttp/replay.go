package bidehttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"sync"
)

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
	r.next, _ = r.source.open() // nothing is read yet, so this cannot fail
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
	return body, s.open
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
	if err != nil {
		return fmt.Errorf("the request's body cannot be sent again: %w", err)
	}
	r.next = next
	return nil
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
	refs int // the call, and each reader in use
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
	t := &tape{src: req.Body, closeSrc: sync.OnceValue(req.Body.Close), limit: limit}
	s.body, s.content = t, t
	return s
}

func (s *source) open() (io.ReadCloser, error) {
	r, err := s.content.reader()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refs == 0 {
		return nil, http.ErrBodyReadAfterClose
	}
	s.refs++
	return &sourceReader{ReadCloser: r, unref: sync.OnceFunc(s.unref)}, nil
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

// A file is read in place, from the offset that it had when the call began.
type file struct {
	io.ReaderAt
	start int64
}

func asFile(body io.Reader) (file, bool) {
	f, ok := body.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return file{}, false
	}
	// A pipe or a device has the methods of a file, and cannot be read twice.
	if s, ok := body.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := s.Stat(); err != nil || !info.Mode().IsRegular() {
			return file{}, false
		}
	}
	start, err := f.Seek(0, io.SeekCurrent)
	return file{f, start}, err == nil
}

func (f file) reader() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(f, f.start, math.MaxInt64-f.start)), nil
}

func (file) govern(context.Context) {}
