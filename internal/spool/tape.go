package spool

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
)

// A tape's reads start small, for short bodies, and grow with what it holds.
const firstChunk, largestChunk = 1 << 10, 32 << 10

var (
	// ErrMore ends a read ahead that met a bound of size or time before the stream's end.
	ErrMore = errors.New("there is more of the body")
	// ErrTaken is why a [Tape] cannot be read from its start once a reader has gone past its limit.
	ErrTaken = errors.New("the body went to another reader")
)

// A Tape records the start of a stream in memory, so that it can be read again. It reads on a
// goroutine, so that a reader can stop waiting without losing a byte. It is safe for concurrent use.
type Tape struct {
	src      io.Reader
	closeSrc func() error

	mu      sync.Mutex
	data    []byte        // no byte of it ever changes
	err     error         // what follows data; nil if src has more
	filling chan struct{} // closed when the read under way ends; nil if there is none
	readers []*tapeReader // those still open, oldest first
	owner   *tapeReader   // the one that has taken src over
}

// NewTape returns a Tape that owns src.
func NewTape(src io.ReadCloser) *Tape { return &Tape{src: src, closeSrc: sync.OnceValue(src.Close)} }

// Open returns a reader from the first byte. If it needs more than limit, it takes the stream
// over and the recording ends, unless a later reader is open. Closing it closes the Tape only then.
func (t *Tape) Open(limit int64) (io.ReadCloser, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil && t.err != io.EOF { //nolint:errorlint // Only the bare error ends a stream.
		return nil, t.err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &tapeReader{cursor: cursor{tape: t, ctx: ctx, limit: limit}, cancel: cancel}
	t.readers = append(t.readers, r)
	return r, nil
}

// Ahead returns a reader from the first byte that never takes the stream over. It ends as the
// stream does, or else with [ErrMore]: past limit bytes, or when ctx ends while it waits.
func (t *Tape) Ahead(ctx context.Context, limit int64) io.Reader {
	return &cursor{tape: t, ctx: ctx, limit: limit}
}

// Whole returns the stream if all of it has been recorded; else nil.
func (t *Tape) Whole() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != io.EOF { //nolint:errorlint // As above.
		return nil
	}
	return t.data
}

// Close closes the stream, and lets go of the recording.
func (t *Tape) Close() error {
	t.mu.Lock()
	t.data, t.err = nil, http.ErrBodyReadAfterClose
	t.mu.Unlock()
	return t.closeSrc()
}

// fill starts a read of the stream, up to one byte over limit, which shows the end of a
// stream that just fits. The lock is held.
func (t *Tape) fill(limit int64) {
	size := min(max(len(t.data), firstChunk), largestChunk)
	size = int(min(int64(size-1), limit-int64(len(t.data)))) + 1
	start, grown := len(t.data), slices.Grow(t.data, size)
	t.filling = make(chan struct{})
	go func() {
		n, err := t.src.Read(grown[start : start+size])
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.err == nil {
			t.data, t.err = grown[:start+n], err
		}
		close(t.filling)
		t.filling = nil
	}()
}

// A cursor reads a tape, and has it record more as that is needed.
type cursor struct {
	tape   *Tape
	ctx    context.Context
	limit  int64
	offset int
}

func (c *cursor) Read(p []byte) (int, error) {
	for t := c.tape; ; {
		t.mu.Lock()
		data, err := t.data, t.err
		if c.offset >= len(data) && err == nil && t.filling == nil && int64(len(data)) <= c.limit {
			t.fill(c.limit)
		}
		filling := t.filling
		t.mu.Unlock()
		if c.offset < len(data) {
			n := copy(p, data[c.offset:])
			c.offset += n
			return n, nil
		}
		if err != nil || filling == nil {
			return 0, cmp.Or(err, ErrMore)
		}
		select {
		case <-filling:
		case <-c.ctx.Done():
			return 0, ErrMore
		}
	}
}

type tapeReader struct {
	cursor
	cancel context.CancelFunc
}

func (r *tapeReader) Read(p []byte) (int, error) {
	n, err := r.cursor.Read(p)
	if r.ctx.Err() != nil {
		return 0, http.ErrBodyReadAfterClose
	}
	if !errors.Is(err, ErrMore) && !errors.Is(err, ErrTaken) {
		return n, err
	}
	if !r.takeOver() {
		return 0, ErrTaken
	}
	return r.tape.src.Read(p) // only closing the stream ends this
}

// takeOver reports whether the stream is r's. It is not if a later reader counts on the recording.
func (r *tapeReader) takeOver() bool {
	t := r.tape
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil && len(t.readers) > 0 && t.readers[len(t.readers)-1] == r {
		t.data, t.err, t.owner = nil, ErrTaken, r
	}
	return t.owner == r
}

func (r *tapeReader) Close() error {
	t := r.tape
	t.mu.Lock()
	t.readers = slices.DeleteFunc(t.readers, func(other *tapeReader) bool { return other == r })
	owns := t.owner == r
	t.mu.Unlock()
	r.cancel()
	if owns {
		return t.Close()
	}
	return nil
}
