package share

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

const (
	// flightMemory bounds what all flights hold together, beyond minWindow each.
	// Past it their bodies still stream, but are not cached.
	flightMemory = 128 << 20

	// minWindow is what a spool may always hold, so that small bodies are cached
	// however many large ones are under way.
	minWindow = 128 << 10

	// spareWindow lets the clients of a file stay together when the disk fills up.
	spareWindow = 8 << 20

	// chunkOverhead keeps a body that arrives byte by byte within bounds.
	chunkOverhead = 48
)

var errLeftBehind = errors.New("a merged fetch has stalled, or left the client behind")

var hashSeed = maphash.MakeSeed()

func cost(data []byte) int64 { return int64(len(data)) + chunkOverhead }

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

// An origin is where a spool's body comes from. Its methods are called without
// the spool's lock.
type origin interface {
	io.Reader
	// complete is called for a body that was kept whole, before any cursor has its
	// end. It is given the parts that are in memory, and its length.
	complete(body parts, length int64)
	// abandon is called when the last cursor closes. It ends a Read under way.
	abandon()
}

// A spool gives one body to many cursors, each at its own speed. Whichever is
// ahead reads the next chunk for all.
//
// It keeps the whole body, in its file if it has one and otherwise in memory, until
// that is over the limit or the disk is full. Then it spills: it keeps only a window
// in memory, and leaves behind any cursor that falls out of that.
type spool struct {
	origin origin
	limit  int64
	memory *allowance
	file   *cache.Writer // may be set, along with limit, until the first read

	mu       sync.Mutex
	changed  sync.Cond
	cursors  []*cursor
	filling  bool         // a cursor is reading from origin
	filed    int64        // the bytes at the body's start that are in file
	chunks   []chunk      // the bytes at its end that are in memory
	length   int64        // of the body so far
	hash     maphash.Hash // of the body so far; only for the cursor that fills, until err is set
	held     int64        // the cost of chunks
	reserved int64        // of memory
	spilled  bool         // the body will never be whole here
	err      error        // what follows the last byte; nil if more is to come
}

// A chunk is a part of a body, and where in it that begins.
type chunk struct {
	at   int64
	data []byte
}

func (c chunk) end() int64 { return c.at + int64(len(c.data)) }

func newSpool(o origin, limit int64, memory *allowance) *spool {
	s := &spool{origin: o, limit: limit, memory: memory}
	s.changed.L = &s.mu
	s.hash.SetSeed(hashSeed)
	return s
}

// open returns a cursor at the first byte, or nil if it is too late for one.
func (s *spool) open() *cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spilled || s.err != nil {
		return nil
	}
	c := &cursor{spool: s}
	s.cursors = append(s.cursors, c)
	return c
}

// isWhole reports whether the body so far is all here.
func (s *spool) isWhole() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.spilled
}

// differs reports whether the body is known not to be the one that was hashed.
func (s *spool) differs(other *maphash.Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err == io.EOF && s.hash.Sum64() != other.Sum64() //nolint:errorlint // Only the bare io.EOF is the end of a body.
}

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// fill adds the next bytes. The lock is held, but not while origin or file is called.
func (s *spool) fill() {
	s.filling = true
	toFile := s.file != nil && !s.spilled
	s.mu.Unlock()
	buf := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buf)
	n, err := s.origin.Read(buf[:])
	s.hash.Write(buf[:n])
	next := chunk{at: s.length, data: buf[:n]}
	if toFile = toFile && next.end() <= s.limit; toFile {
		_, fault := s.file.Write(next.data)
		toFile = fault == nil
	}
	if !toFile {
		next.data = bytes.Clone(next.data)
	}
	s.mu.Lock()

	if !toFile {
		s.makeRoom(next)
	}
	//nolint:errorlint // Only the bare io.EOF is the end of a body.
	if err == io.EOF && !s.spilled {
		var body parts
		for _, c := range s.chunks {
			body = append(body, c.data)
		}
		if !toFile {
			body = append(body, next.data)
		}
		s.mu.Unlock()
		s.origin.complete(body, next.end())
		s.mu.Lock()
	}
	if s.length = next.end(); toFile {
		s.filed = s.length
	} else if n > 0 {
		s.chunks, s.held = append(s.chunks, next), s.held+cost(next.data)
	}
	s.filling, s.err = false, err
	s.changed.Broadcast()
}

// makeRoom finds memory for next, or spills.
func (s *spool) makeRoom(next chunk) {
	short := max(s.held+cost(next.data)-s.window(), 0)
	if !s.spilled && s.file == nil && next.end() <= s.limit && s.memory.take(short) {
		s.reserved += short
		return
	}
	if !s.spilled && s.file != nil && len(s.cursors) > 1 && s.memory.take(spareWindow) {
		s.reserved += spareWindow
	}
	s.spilled = true

	slowest := s.length
	for _, c := range s.cursors {
		if c.at <= s.filed && s.start() == s.filed || c.at >= s.start() {
			slowest = min(slowest, c.at)
		}
	}
	for len(s.chunks) > 0 && (s.chunks[0].end() <= slowest || s.held > s.window()) {
		s.held -= cost(s.chunks[0].data)
		s.chunks[0], s.chunks = chunk{}, s.chunks[1:]
	}
	if len(s.cursors) == 1 {
		s.release() // nobody is left to lag
	}
}

// start is where the bytes in memory begin.
func (s *spool) start() int64 {
	if len(s.chunks) == 0 {
		return s.length
	}
	return s.chunks[0].at
}

// window is the most that the chunks may cost.
func (s *spool) window() int64 { return minWindow + s.reserved }

func (s *spool) release() {
	s.memory.give(s.reserved)
	s.reserved = 0
}

// A cursor is one client's position in a spool. It may be closed more than once, and
// while it is read.
type cursor struct {
	spool  *spool
	at     int64
	closed bool
}

func (c *cursor) Read(p []byte) (int, error) {
	s := c.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, context.Canceled
		case c.at < s.filed:
			p = p[:min(int64(len(p)), s.filed-c.at)]
			s.mu.Unlock()
			n, err := s.file.ReadAt(p, c.at)
			s.mu.Lock()
			if c.at += int64(n); err != nil {
				return 0, errors.Join(errLeftBehind, err)
			}
			return n, nil
		case c.at < s.start():
			return 0, errLeftBehind
		case c.at < s.length:
			i, _ := slices.BinarySearchFunc(s.chunks, c.at, func(c chunk, at int64) int { return cmp.Compare(c.end()-1, at) })
			n := copy(p, s.chunks[i].data[c.at-s.chunks[i].at:])
			c.at += int64(n)
			return n, nil
		case s.err != nil:
			return 0, s.err
		case s.filling:
			s.changed.Wait()
		default:
			s.fill()
		}
	}
}

func (c *cursor) close() {
	s := c.spool
	s.mu.Lock()
	last := !c.closed && len(s.cursors) == 1
	c.closed = true
	s.cursors = slices.DeleteFunc(s.cursors, func(other *cursor) bool { return other == c })
	if last {
		s.spilled = true
		s.release()
	}
	s.changed.Broadcast()
	s.mu.Unlock()
	if last {
		s.origin.abandon()
	}
}
