//go:build unix

package run

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func newSocketInput(file *os.File) input {
	fd := int(file.Fd())
	return newStreamInput(unixSource{fd, func(p []byte) (int, error) {
		n, _, err := unix.Recvfrom(fd, p, unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return n, err
	}})
}

// A unixSource is a socket or a pipe.
type unixSource struct {
	fd      int
	peekNow func(p []byte) (int, error) // which must not block
}

func (s unixSource) peek(p []byte, f *feed) (int, error) {
	for {
		fds := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}, {Fd: int32(descriptor(f.r)), Events: unix.POLLHUP}}
		if _, err := unix.Poll(fds, -1); unless(err, unix.EINTR) != nil {
			return 0, err
		}
		if fds[1].Revents&unix.POLLHUP != 0 {
			return 0, io.EOF
		}
		n, err := s.peekNow(p)
		switch {
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

// take does not wait, in case another reader of the stream has been quicker.
func (s unixSource) take(p []byte) {
	for len(p) > 0 && events(s.fd, unix.POLLIN)&unix.POLLIN != 0 {
		n, err := unix.Read(s.fd, p)
		if n == 0 || unless(err, unix.EINTR) != nil {
			return
		}
		p = p[max(n, 0):]
	}
}

// unread returns how many bytes wait in a pipe.
func unread(r *os.File) int {
	n, _ := unix.IoctlGetInt(descriptor(r), fionread) // it cannot fail for a pipe
	return n
}

// hasNoReader reports whether w is a pipe or socket whose other end is closed.
func hasNoReader(w *os.File) bool {
	return events(descriptor(w), unix.POLLOUT)&(unix.POLLERR|unix.POLLHUP) != 0
}

// isOver reports whether a pipe is empty and has no writer.
func isOver(r *os.File) bool {
	return events(descriptor(r), unix.POLLIN)&unix.POLLHUP != 0 && unread(r) == 0
}

// interrupt makes reads of r fail with errInterrupted, until done is closed.
func interrupt(r *os.File, done <-chan struct{}) {
	_ = r.SetReadDeadline(time.Now()) // the reader may have closed r
	<-done
	_ = r.SetReadDeadline(time.Time{})
}

var errInterrupted = os.ErrDeadlineExceeded

func events(fd int, wanted int16) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: wanted}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}

// descriptor is f.Fd, except that it leaves f's deadlines working.
func descriptor(f *os.File) int {
	fd := -1
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(open uintptr) { fd = int(open) }) // it fails if f is closed
	}
	return fd
}
