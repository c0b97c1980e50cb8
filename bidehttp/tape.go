package bidehttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
)

// A tape's reads start small, for short bodies, and grow with what it holds.
const firstChunk, largestChunk = 2 << 10, 32 << 10

var errOvertaken = errors.New("bidehttp: the request's body went to a later attempt")

// A tape records a stream while it is sent, so that it can be sent again. A
// reader that needs more than the limit takes the stream over, which ends that.
//
// The stream is read on a goroutine, so that an attempt can end while it blocks.
// The bytes of that read are recorded for the next attempt.
type tape struct {
	src      io.Reader
	closeSrc func() error
	limit    int64

	mu      sync.Mutex
	data    []byte          // all that src has given; one byte over the limit at most
	err     error           // what ended src
	filling chan struct{}   // closed when the read under way ends; nil if there is none
	readers []*tapeReader   // those still open, oldest first
	owner   *tapeReader     // the one that took over
	attempt context.Context // governs the current attempt
	unwatch func() bool     // stops the attempt's end from closing src; set with owner
}

func (t *tape) reader() (io.ReadCloser, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.owner != nil:
		return nil, errors.New("it is a stream longer than ReplayBuffer; send a file, or set GetBody")
	case t.err != nil && !atEnd(t.err):
		return nil, fmt.Errorf("reading it failed: %w", t.err)
	}
	r := &tapeReader{tape: t, closed: make(chan struct{})}
	t.readers = append(t.readers, r)
	return r, nil
}

func (t *tape) govern(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempt = ctx
}

func (t *tape) Close() error { return t.closeSrc() }

// fill starts a read of the stream, unless one is under way. The lock is held.
func (t *tape) fill() <-chan struct{} {
	if t.filling != nil {
		return t.filling
	}
	size := min(max(len(t.data), firstChunk), largestChunk)
	size = int(min(int64(size-1), t.limit-int64(len(t.data)))) + 1
	t.data = slices.Grow(t.data, size)
	room := t.data[len(t.data):][:size]
	t.filling = make(chan struct{})
	go func() {
		n, err := t.src.Read(room)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.data, t.err = t.data[:len(t.data)+n], err
		close(t.filling)
		t.filling = nil
	}()
	return t.filling
}

type tapeReader struct {
	tape   *tape
	offset int
	closed chan struct{}
}

func (r *tapeReader) Read(p []byte) (int, error) {
	t := r.tape
	for {
		t.mu.Lock()
		n, wait, err := r.step(p)
		owns, done := t.owner == r, t.attempt.Done()
		t.mu.Unlock()
		switch {
		case owns && err == nil:
			return t.src.Read(p)
		case wait == nil:
			return n, err
		}
		select {
		case <-wait:
		case <-r.closed:
		case <-done:
			return 0, context.Canceled
		}
	}
}

// step reads what is recorded, or says what to wait for, or takes the stream
// over. The lock is held.
func (r *tapeReader) step(p []byte) (n int, wait <-chan struct{}, err error) {
	t := r.tape
	switch {
	case !slices.Contains(t.readers, r):
		return 0, nil, http.ErrBodyReadAfterClose
	case t.owner == r:
		return 0, nil, nil
	case t.owner != nil:
		return 0, nil, errOvertaken
	case r.offset < len(t.data):
		n = copy(p, t.data[r.offset:])
		r.offset += n
		return n, nil, nil
	case t.err != nil:
		return 0, nil, t.err
	case int64(len(t.data)) <= t.limit:
		return 0, t.fill(), nil
	case r != t.readers[len(t.readers)-1]:
		return 0, nil, errOvertaken // a later attempt counts on the recording
	}
	// From here on the stream is read directly, and only closing it ends a Read.
	t.owner, t.data = r, nil
	t.unwatch = context.AfterFunc(t.attempt, func() { t.Close() })
	return 0, nil, nil
}

func (r *tapeReader) Close() error {
	t := r.tape
	t.mu.Lock()
	if i := slices.Index(t.readers, r); i >= 0 {
		t.readers = slices.Delete(t.readers, i, i+1)
		close(r.closed)
	}
	owns := t.owner == r
	t.mu.Unlock()
	if owns {
		t.unwatch()
		return t.Close()
	}
	return nil
}
