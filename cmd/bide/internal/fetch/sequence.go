package fetch

import (
	"cmp"
	"context"
	"io"
	"math"
	"os"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/bide-go/bide/internal/spool"
)

// lookAhead is how many finished bodies may wait behind a slow one. Each holds a
// spool, and so a little memory or a temporary file, which is closed while it waits.
const lookAhead = 256

// A sequence lets parallel jobs write to one stream in the order of their turns.
// The first turn writes through, and the others are spooled until they are first.
type sequence struct {
	out     io.Writer
	endTurn func() error
	temp    *tempFiles
	room    *semaphore.Weighted

	mu    sync.Mutex // held while out blocks, so that a slow reader slows every job
	turns []*turn
	err   error // the first from out
}

// A turn is one job's part of a sequence.
type turn struct {
	sequence *sequence
	held     spool.Buffer
	file     *os.File // held's; nil if it has none
	closed   bool
}

func (b *batch) newSequence() *sequence {
	s := &sequence{
		out: os.Stdout, endTurn: func() error { return nil },
		temp: &b.temp, room: semaphore.NewWeighted(int64(min(b.flags.parallel, math.MaxInt32)) + lookAhead),
	}
	if screen, ok := b.display.Screen(); ok {
		s.out, s.endTurn = screen, screen.Flush
	}
	return s
}

// next waits for room, and returns nil if ctx ends first.
func (s *sequence) next(ctx context.Context) *turn {
	if err := s.room.Acquire(ctx, 1); err != nil {
		return nil
	}
	t := &turn{sequence: s}
	t.held.Memory, t.held.Create = spoolMemory, t.createFile
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns = append(s.turns, t)
	return t
}

func (t *turn) Write(p []byte) (n int, err error) {
	s := t.sequence
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
	case s.turns[0] == t:
		n, s.err = s.out.Write(p)
	default:
		return t.held.Write(p)
	}
	return n, s.err
}

// Close passes the stream on. Its error is the stream's, and ends the run.
func (t *turn) Close() error {
	s := t.sequence
	s.mu.Lock()
	defer s.mu.Unlock()
	t.closed = true
	if t.file != nil {
		s.err = cmp.Or(s.err, t.file.Close())
	}
	for s.err == nil && len(s.turns) > 0 && s.turns[0].closed {
		s.turns = s.turns[1:]
		s.room.Release(1)
		s.err = s.endTurn()
		if s.err == nil && len(s.turns) > 0 {
			s.err = s.turns[0].drain()
		}
	}
	return s.err
}

// drain passes on what the turn has held, now that it is first.
func (t *turn) drain() (err error) {
	defer t.held.Close()
	if t.closed && t.file != nil {
		t.file, err = os.Open(t.file.Name())
	}
	if err == nil {
		_, err = t.held.WriteTo(t.sequence.out)
	}
	return err
}

// createFile makes a file that keeps its name, so that it can be closed while it waits.
func (t *turn) createFile() (_ spool.File, err error) {
	t.file, err = t.sequence.temp.create(os.TempDir(), 0o600)
	return turnFile{t, t.file}, err
}

// A turnFile leads to a turn's file, whichever opening of it that is.
type turnFile struct {
	turn    *turn
	created *os.File
}

func (f turnFile) Write(p []byte) (int, error)            { return f.created.Write(p) }
func (f turnFile) ReadAt(p []byte, at int64) (int, error) { return f.turn.file.ReadAt(p, at) }

func (f turnFile) Close() error {
	f.turn.file.Close()
	f.turn.file = nil
	f.turn.sequence.temp.remove(f.created)
	return nil
}
