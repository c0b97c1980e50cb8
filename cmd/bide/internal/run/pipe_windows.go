package run

import (
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/windows"
)

func newSocketInput(file *os.File) input { return newPipeInput(file) }

func newPipeInput(file *os.File) input {
	s := &readAhead{chunks: make(chan []byte)}
	go s.read(file)
	return newStreamInput(s)
}

// A readAhead has to take from its stream in order to peek.
type readAhead struct {
	chunks chan []byte
	err    error // set before chunks is closed
	next   []byte
}

func (s *readAhead) read(stream io.Reader) {
	defer close(s.chunks)
	for buf := make([]byte, largestPipe); s.err == nil; {
		var n int
		n, s.err = stream.Read(buf)
		s.chunks <- slices.Clone(buf[:n])
	}
}

func (s *readAhead) peek(p []byte, f *feed) (int, error) {
	for len(s.next) == 0 {
		select {
		case <-f.ended:
			return 0, io.EOF
		case chunk, ok := <-s.chunks:
			if !ok {
				return 0, s.err
			}
			s.next = chunk
		}
	}
	return copy(p, s.next), nil
}

func (s *readAhead) take(p []byte) { s.next = s.next[len(p):] }

// Windows does not say these things of a pipe.
func unread(*os.File) int       { return 0 }
func hasNoReader(*os.File) bool { return false }
func isOver(*os.File) bool      { return false }

// interrupt fails the first read of r that finds it empty with errInterrupted.
func interrupt(r *os.File, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(longestPause):
			_ = windows.CancelIoEx(windows.Handle(r.Fd()), nil) // no read may be waiting
		}
	}
}

var errInterrupted error = windows.ERROR_OPERATION_ABORTED
