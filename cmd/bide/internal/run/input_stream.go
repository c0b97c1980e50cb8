package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/bide-go/bide/internal/spool"
)

const (
	// keptInMemory keeps a piped password or manifest off the disk.
	keptInMemory = 1 << 20
	// keptAtMost keeps an endless stream from filling the disk.
	keptAtMost = 1 << 30

	// largestPipe is the most that Linux lets an ordinary user's pipe hold.
	largestPipe = 1 << 20

	// No event says that a pipe has been emptied, so it is polled. The pause is a share
	// of the time waited so far, which bounds the slowdown of a command that reads slowly.
	pauseShare   = 8
	longestPause = 20 * time.Millisecond
)

// A source is a stream whose next bytes can be seen without taking them.
type source interface {
	// peek waits for the next bytes. It returns [io.EOF] at the stream's end, and
	// when the feed ends.
	peek(p []byte, f *feed) (int, error)
	// take drops as many of the bytes that peek gave as p is long, and may write to p.
	take(p []byte)
}

// A streamInput copies a pipe or socket to each attempt. It takes bytes from the stream
// only once the command has read their copy, so that a script which is piped to a
// shell keeps its later lines. What it has taken is kept for the next attempt.
type streamInput struct {
	source source
	kept   spool.Buffer
	feed   *feed
}

// A feed is one attempt's pipe.
type feed struct {
	r, w  *os.File
	ended chan struct{} // closed along with w, when the attempt is over
	done  chan error
}

func newStreamInput(s source) *streamInput {
	return &streamInput{source: s, kept: spool.Buffer{Memory: keptInMemory, Limit: keptAtMost}}
}

func (in *streamInput) attach(cmd *exec.Cmd) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	f := &feed{r: r, w: w, ended: make(chan struct{}), done: make(chan error, 1)}
	cmd.Stdin, in.feed = r, f
	go func() {
		defer w.Close()
		f.done <- in.copy(f)
	}()
	return nil
}

func (in *streamInput) copy(f *feed) error {
	if _, err := in.kept.WriteTo(f.w); err != nil {
		return unless(err, os.ErrClosed)
	}
	buf := make([]byte, largestPipe)
	for {
		n, err := in.source.peek(buf, f)
		if err != nil {
			return unless(err, io.EOF)
		}
		given, err := f.w.Write(buf[:n])
		used := max(given-f.awaitReading(), 0)
		in.kept.Write(buf[:used]) //nolint:errcheck // The input still flows, and lost reports it.
		in.source.take(buf[:used])
		if used < n {
			return unless(err, os.ErrClosed)
		}
	}
}

// awaitReading waits until the command has read all that it was given, or is over. It
// returns how many bytes are left.
func (f *feed) awaitReading() int {
	for began := time.Now(); unread(f.r) > 0; {
		select {
		case <-f.ended:
			return unread(f.r)
		case <-time.After(min(time.Since(began)/pauseShare, longestPause)):
		}
	}
	return 0
}

func (in *streamInput) detach() error {
	f := in.feed
	if f == nil {
		return nil
	}
	in.feed = nil
	defer f.r.Close()
	f.w.Close()
	close(f.ended)
	if err := <-f.done; err != nil {
		return fmt.Errorf("reading the input: %w", err)
	}
	return nil
}

func (in *streamInput) lost() error {
	if errors.Is(in.kept.Err(), spool.ErrFull) {
		return errors.New("it is over 1 GiB; redirect it from a file")
	}
	return in.kept.Err()
}

// unless returns err, or nil if that is the expected one.
func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
