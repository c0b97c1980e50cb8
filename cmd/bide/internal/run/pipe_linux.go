package run

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	fionread = unix.TIOCINQ

	// bulk is a peek so large that the stream is taken for a flow of data.
	bulk = 32 << 10
)

func newPipeInput(file *os.File) input { return newStreamInput(&pipeSource{fd: int(file.Fd())}) }

// A pipeSource peeks with tee(2), which copies from one pipe to another.
type pipeSource struct {
	fd    int
	r, w  *os.File // that other pipe; nil before the first peek
	grown bool
}

func (s *pipeSource) peek(p []byte, f *feed) (n int, err error) {
	if s.r == nil {
		if s.r, s.w, err = os.Pipe(); err != nil {
			return 0, err
		}
	}
	n, err = peekWhenReady(s.fd, f, func() (int, error) {
		n, err := unix.Tee(s.fd, descriptor(s.w), len(p), unix.SPLICE_F_NONBLOCK)
		return int(n), err
	})
	if err != nil {
		return 0, err
	}
	if n >= bulk && !s.grown {
		s.grow()
	}
	return io.ReadFull(s.r, p[:n])
}

// grow lets the writer go on while the command works on what is still in its pipe.
func (s *pipeSource) grow() {
	s.grown = true
	for _, fd := range []int{s.fd, descriptor(s.w)} {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, largestPipe) // it is only slower without
	}
}

func (s *pipeSource) take(p []byte) { takeReady(s.fd, p) }
