package fetch

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bide-go/bide/internal/spool"
)

// A destination takes what one job delivers.
type destination interface {
	io.Writer
	// finish says that the body is whole, and lets it through.
	finish() error
	// close drops what was not finished.
	close()
}

// A rewinder is a destination that shows nothing until it is finished, so that a
// transfer can start again.
type rewinder interface {
	// rewind drops all but the first size bytes.
	rewind(size int64) error
	// contents reads what has been written.
	contents() io.Reader
}

// openDestination comes before the request, so that nothing is sent whose answer has
// nowhere to go, and so that a FIFO's reader sees an end even after a failure.
func (j *job) openDestination() (destination, error) {
	var s stream
	switch {
	case j.place.kind == toFile:
		return j.startDownload()
	case j.place.kind == toDevice:
		device, err := os.OpenFile(j.place.path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return nil, cannotWrite(j.place.path, err)
		}
		s = stream{device, device}
	case j.flags.json:
		s = stream{Writer: &j.body}
	default:
		s = stream{Writer: j.stdout}
	}
	if j.sum != "" {
		return &checkedStream{&spool.Buffer{Memory: spoolMemory}, s}, nil
	}
	return s, nil
}

// A stream passes each write on at once.
type stream struct {
	io.Writer
	device *os.File // to close; nil for none
}

func (s stream) finish() error { return nil }
func (s stream) close()        { s.device.Close() }

// A checkedStream holds a body back until its checksum is known to match, so that
// a shell that reads the stream runs no byte of a wrong one.
type checkedStream struct {
	*spool.Buffer
	out stream
}

// rewind is only ever to the start, as a checksum is of one transfer.
func (s *checkedStream) rewind(int64) error {
	wrong := s.Buffer
	s.Buffer = &spool.Buffer{Memory: spoolMemory}
	return wrong.Close()
}

func (s *checkedStream) contents() io.Reader { return s.Reader() }

func (s *checkedStream) finish() error {
	_, err := s.WriteTo(s.out)
	return err
}

func (s *checkedStream) close() {
	s.Close()
	s.out.close()
}

// cannotWrite names the user's file in place of a temporary one. It is nil if err is.
func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, cause(err))
}

// cause strips the operation and the path from an error of package os.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
