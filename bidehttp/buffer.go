package bidehttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/bide-go/bide/internal/spool"
)

// A replay buffer's reads start small, for short bodies, and grow with what it holds.
const firstChunk, largestChunk = 2 << 10, 32 << 10

var errOvertaken = errors.New("bidehttp: the request's body went to a later attempt")

// A replayBuffer records a stream while it is sent, so that it can be sent again. A
// reader that needs more than the limit takes the stream over, which ends that.
//
// The stream is read on a goroutine, so that an attempt can end while it blocks.
// The bytes of that read are recorded for the next attempt.
type replayBuffer struct {
	src      io.Reader
	closeSrc func() error
	limit    int64

	mu      sync.Mutex
	data    spool.Buffer    // all that src has given; one byte over the limit at most
	chunk   []byte          // for the read under way
	err     error           // what ended src
	filling chan struct{}   // closed when the read under way ends; nil if there is none
	readers []*bufferReader // those still open, oldest first
	owner   *bufferReader   // the one that took over
	attempt context.Context // governs the current attempt
	unwatch func() bool     // stops the attempt's end from closing src; set with owner
}

func (b *replayBuffer) reader() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.owner != nil:
		return nil, errors.New("it is a stream longer than ReplayBuffer; send a file, or set GetBody")
	case b.err != nil && !atEnd(b.err):
		return nil, fmt.Errorf("reading it failed: %w", b.err)
	}
	r := &bufferReader{buffer: b, closed: make(chan struct{})}
	b.readers = append(b.readers, r)
	return r, nil
}

func (b *replayBuffer) govern(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempt = ctx
}

// recorded returns the stream if all of it has been read and kept; else nil.
func (b *replayBuffer) recorded() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !atEnd(b.err) {
		return nil
	}
	data, _ := io.ReadAll(b.data.Reader()) // from memory
	return data
}

func (b *replayBuffer) Close() error { return b.closeSrc() }

// fill starts a read of the stream, unless one is under way. The lock is held.
func (b *replayBuffer) fill() <-chan struct{} {
	if b.filling != nil {
		return b.filling
	}
	size := min(max(b.data.Size(), firstChunk), largestChunk)
	size = min(size-1, b.limit-b.data.Size()) + 1
	b.chunk = slices.Grow(b.chunk[:0], int(size))
	room := b.chunk[:size]
	b.filling = make(chan struct{})
	go func() {
		n, err := b.src.Read(room)
		b.mu.Lock()
		defer b.mu.Unlock()
		_, _ = b.data.Write(room[:n]) // to memory
		b.err = err
		close(b.filling)
		b.filling = nil
	}()
	return b.filling
}

type bufferReader struct {
	buffer *replayBuffer
	offset int64
	closed chan struct{}
}

func (r *bufferReader) Read(p []byte) (int, error) {
	b := r.buffer
	for {
		b.mu.Lock()
		n, wait, err := r.step(p)
		owns, done := b.owner == r, b.attempt.Done()
		b.mu.Unlock()
		switch {
		case owns && err == nil:
			return b.src.Read(p)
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
func (r *bufferReader) step(p []byte) (n int, wait <-chan struct{}, err error) {
	b := r.buffer
	switch {
	case !slices.Contains(b.readers, r):
		return 0, nil, http.ErrBodyReadAfterClose
	case b.owner == r:
		return 0, nil, nil
	case b.owner != nil:
		return 0, nil, errOvertaken
	case r.offset < b.data.Size():
		n, _ = b.data.ReadAt(p, r.offset) // its EOF is not the stream's
		r.offset += int64(n)
		return n, nil, nil
	case b.err != nil:
		return 0, nil, b.err
	case b.data.Size() <= b.limit:
		return 0, b.fill(), nil
	case r != b.readers[len(b.readers)-1]:
		return 0, nil, errOvertaken // a later attempt counts on the recording
	}
	// From here on the stream is read directly, and only closing it ends a Read.
	b.owner = r
	b.data.Close()
	b.unwatch = context.AfterFunc(b.attempt, func() { b.Close() })
	return 0, nil, nil
}

func (r *bufferReader) Close() error {
	b := r.buffer
	b.mu.Lock()
	if i := slices.Index(b.readers, r); i >= 0 {
		b.readers = slices.Delete(b.readers, i, i+1)
		close(r.closed)
	}
	owns := b.owner == r
	b.mu.Unlock()
	if owns {
		b.unwatch()
		return b.Close()
	}
	return nil
}
