package share

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// flightMemory bounds what all flights hold together, beyond minWindow each.
	// Past it their bodies still stream, but are not cached.
	flightMemory = 128 << 20

	// minWindow is what a spool may always hold, so that small bodies are cached
	// however many large ones are under way.
	minWindow = 128 << 10

	// chunkOverhead keeps a body that arrives byte by byte within bounds.
	chunkOverhead = 48
)

var errLeftBehind = errors.New("the client fell too far behind a merged fetch")

func cost(chunk []byte) int64 { return int64(len(chunk)) + chunkOverhead }

// An allowance is memory that many spools draw on.
type allowance struct {
	limit int64
	used  atomic.Int64
}

func (a *allowance) take(n int64) bool {
	if n > 0 && a.used.Add(n) > a.limit {
		a.give(n)
		return false
	}
	return true
}

func (a *allowance) give(n int64) { a.used.Add(-n) }

// A spool carries one body from one writer to many cursors, each at its own speed.
//
// It keeps the whole body while that is within the limit. Then it spills: it goes
// at the speed of the fastest cursor, keeps a window for the others, and leaves
// behind any that falls out of it.
type spool struct {
	limit   int64
	memory  *allowance
	abandon func() // called when the last cursor closes

	mu           sync.Mutex
	added, taken sync.Cond
	cursors      []*cursor
	abandoned    bool
	chunks       [][]byte
	first        int   // the number of chunks[0] in the body
	length       int64 // of the body so far
	held         int64 // the cost of chunks
	reserved     int64 // of memory
	spilled      bool  // chunks will never be the whole body
	err          error // what follows the last chunk; nil if more is to come
}

func newSpool(limit int64, memory *allowance, abandon func()) *spool {
	s := &spool{limit: limit, memory: memory, abandon: abandon}
	s.added.L, s.taken.L = &s.mu, &s.mu
	return s
}

// open returns a cursor at the first byte, or nil if it is too late for one.
func (s *spool) open() *cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spilled {
		return nil
	}
	c := &cursor{spool: s}
	s.cursors = append(s.cursors, c)
	return c
}

// makeRoom must come before each add. It blocks while no cursor keeps up with a
// spool that has spilled, and reports false if none is left.
func (s *spool) makeRoom(chunk []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.length += int64(len(chunk))
	short := max(s.held+cost(chunk)-s.window(), 0)
	if !s.spilled && s.length <= s.limit && s.memory.take(short) {
		s.reserved += short
		return true
	}
	s.spilled = true

	end := s.first + len(s.chunks)
	for !s.abandoned && !slices.ContainsFunc(s.cursors, func(c *cursor) bool { return c.next == end }) {
		s.taken.Wait()
	}
	slowest := end
	for _, c := range s.cursors {
		if c.next >= s.first {
			slowest = min(slowest, c.next)
		}
	}
	for s.first < slowest || s.first < end && s.held > s.window() {
		s.held -= cost(s.chunks[0])
		s.chunks[0], s.chunks = nil, s.chunks[1:]
		s.first++
	}
	if len(s.cursors) == 1 {
		s.release() // nobody is left to lag
	}
	return !s.abandoned
}

// window is the most that the chunks may cost.
func (s *spool) window() int64 { return minWindow + s.reserved }

func (s *spool) release() {
	s.memory.give(s.reserved)
	s.reserved = 0
}

// add appends a chunk, which may be empty. An error ends the body.
func (s *spool) add(chunk []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks, s.err = append(s.chunks, chunk), err
	s.held += cost(chunk)
	s.added.Broadcast()
}

// whole returns the chunks so far, unless the spool has spilled.
func (s *spool) whole() ([][]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.chunks), !s.spilled
}

// A cursor is one client's place in a spool. It may be closed more than once, and
// while it is read.
type cursor struct {
	spool  *spool
	next   int // the number of the chunk to take
	closed bool
}

// take waits for the next chunk, which must not be changed.
func (c *cursor) take() ([]byte, error) {
	s := c.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch i := c.next - s.first; {
		case c.closed:
			return nil, context.Canceled
		case i < 0:
			return nil, errLeftBehind
		case i < len(s.chunks):
			c.next++
			s.taken.Signal()
			return s.chunks[i], nil
		case s.err != nil:
			return nil, s.err
		}
		s.added.Wait()
	}
}

func (c *cursor) close() {
	s := c.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.closed {
		return
	}
	c.closed = true
	s.cursors = slices.DeleteFunc(s.cursors, func(other *cursor) bool { return other == c })
	if len(s.cursors) == 0 {
		s.abandoned, s.spilled = true, true
		s.chunks, s.first = nil, s.first+len(s.chunks)
		s.release()
		s.abandon()
	}
	s.added.Broadcast()
	s.taken.Signal()
}
