package share

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/spool"
)

var errLeftBehind = errors.New("a merged fetch has stalled, or left the client behind")

// A stream gives one body to many cursors, each at its own speed.
//
// It keeps the whole body in its first part, if that has room. Otherwise it goes on at the
// speed of the fastest cursor, keeps the two latest parts, and leaves any slower cursor behind.
type stream struct {
	memory  *budget
	abandon func() // called when the last cursor closes

	mu      sync.Mutex
	changed sync.Cond // for the cursors
	moved   sync.Cond // for the writer
	cursors []*cursor
	closed  bool      // to new cursors, as it will never hold the whole body
	length  int64     // of what the cursors may read
	grewAt  time.Time // when that last changed, or the writer went on after a pause
	paused  bool      // the writer is waiting for a cursor
	err     error     // what follows the last byte; nil if more is to come

	// Only the one writer changes these.
	previous, current part
	written           int64
	sum               *maphash.Hash
}

// A part holds a body's bytes from start on, up to end at most.
type part struct {
	spool.File
	start, end int64
}

func (p part) close() {
	if p.File != nil {
		p.Close()
	}
}

func newStream(memory *budget, abandon func()) *stream {
	s := &stream{memory: memory, abandon: abandon, sum: newSum()}
	s.changed.L, s.moved.L = &s.mu, &s.mu
	return s
}

// write adds bytes, which the cursors get at the next publish. There are at most smallBody.
func (s *stream) write(p []byte) {
	s.sum.Write(p)
	s.written += int64(len(p))
	for {
		if s.written <= s.current.end {
			if _, err := s.current.Write(p); err == nil {
				return
			}
		}
		s.startPart()
	}
}

// awaitCursor waits until one has at most lag bytes left to read, or none is left.
func (s *stream) awaitCursor(lag int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.cursors) > 0 && !slices.ContainsFunc(s.cursors, func(c *cursor) bool { return s.length-c.at <= lag }) {
		s.paused = true
		s.moved.Wait()
		s.paused, s.grewAt = false, time.Now()
	}
}

// startPart goes on in memory, once a cursor has read all that there is.
func (s *stream) startPart() {
	s.awaitCursor(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	size := int64(smallBody)
	if len(s.cursors) > 1 {
		size = max(size, s.memory.perBody) // lets them stay together
	}
	s.previous.close()
	s.previous, s.current = s.current, part{s.memory.hold(smallBody), s.length, s.length + size}
}

// publish gives the cursors what has been written, and then err unless that is nil.
func (s *stream) publish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.length, s.grewAt, s.err = s.written, time.Now(), err
	s.changed.Broadcast()
}

// isMoving reports whether the body so far is all in the first part, and still grows.
func (s *stream) isMoving() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed && time.Since(s.grewAt) < stalledAfter
}

// isPaused reports whether the body would grow if its clients read faster.
func (s *stream) isPaused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.paused
}

// open returns a cursor at the first byte, or nil if it is too late for one. The cursor
// closes when ctx ends.
func (s *stream) open(ctx context.Context) *cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.err != nil {
		return nil
	}
	c := &cursor{stream: s, sum: newSum()}
	c.stop = context.AfterFunc(ctx, func() { c.Close() })
	s.cursors = append(s.cursors, c)
	return c
}

// A cursor is one client's position in a stream. It may be closed more than once, and
// while it is read.
type cursor struct {
	stream *stream
	sum    *maphash.Hash // of what it has read

	// The stream's lock covers the rest.
	at     int64
	closed bool
	stop   func() bool
}

func (c *cursor) Read(p []byte) (int, error) {
	from, err := c.await()
	if err != nil {
		return 0, err
	}
	p = p[:min(int64(len(p)), from.end-c.at)]
	if _, err := from.ReadAt(p, c.at-from.start); err != nil {
		return 0, errors.Join(errLeftBehind, err)
	}
	c.sum.Write(p)

	s := c.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	c.at += int64(len(p))
	s.moved.Signal()
	return len(p), nil
}

// await returns the part that has c's next bytes, with its end where those end.
func (c *cursor) await() (part, error) {
	s := c.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	for !c.closed && c.at == s.length && s.err == nil {
		s.changed.Wait()
	}
	switch {
	case c.closed:
		return part{}, context.Canceled
	case c.at == s.length:
		return part{}, s.err
	case c.at >= s.current.start:
		return part{s.current.File, s.current.start, s.length}, nil
	case c.at >= s.previous.start:
		return part{s.previous.File, s.previous.start, s.current.start}, nil
	}
	return part{}, errLeftBehind
}

func (c *cursor) Close() error {
	s := c.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	c.stop()
	c.closed = true
	s.cursors = slices.DeleteFunc(s.cursors, func(other *cursor) bool { return other == c })
	if len(s.cursors) == 0 {
		s.closed = true
		s.abandon()
	}
	s.moved.Signal()
	s.changed.Broadcast()
	return nil
}

func (c *cursor) sumOfGiven(int64) uint64 { return c.sum.Sum64() }

func (c *cursor) differs(sum uint64) bool {
	s := c.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	return atEnd(s.err) && s.sum.Sum64() != sum
}
