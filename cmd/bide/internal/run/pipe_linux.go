package run

import (
	"cmp"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	fionread = unix.TIOCINQ

	// bulk is a peek so large that the stream is taken for a flow of data.
	bulk = 32 << 10
)

// newPipeInput peeks with tee(2), which copies from one pipe to another.
func newPipeInput(file *os.File) input {
	fd := int(file.Fd())
	r, w, pipeErr := os.Pipe()
	// Larger pipes let the writer go on while the command works on what is still in its own.
	grow := sync.OnceFunc(func() {
		for _, pipe := range []int{fd, descriptor(w)} {
			_, _ = unix.FcntlInt(uintptr(pipe), unix.F_SETPIPE_SZ, largestPipe) // it is only slower without
		}
	})
	return newStreamInput(unixSource{fd, func(p []byte) (int, error) {
		n, err := unix.Tee(fd, descriptor(w), len(p), unix.SPLICE_F_NONBLOCK)
		if err != nil {
			return 0, cmp.Or(pipeErr, err)
		}
		if n >= bulk {
			grow()
		}
		return io.ReadFull(r, p[:n])
	}})
}
