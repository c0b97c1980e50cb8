package run

import (
	"errors"
	"io"
	"os"
	"time"
)

// A tap copies from a pipe to one of bide's files, and scans what passes.
type tap struct {
	r, w    *os.File
	file    *os.File
	to      io.Writer // which leads to file
	scanner scanner

	paused chan struct{} // closed when the copying has stopped; the rest may then be read
	closed bool
	err    error
}

func newTap(file *os.File, to io.Writer, rules *Rules) (*tap, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	t := &tap{r: r, w: w, file: file, scanner: scanner{rules: rules}}
	t.to = io.MultiWriter(to, &t.scanner)
	t.resume()
	return t, nil
}

func (t *tap) resume() {
	if t.closed {
		return
	}
	t.paused = make(chan struct{})
	go func() {
		defer close(t.paused)
		if _, err := io.Copy(t.to, t.r); !errors.Is(err, errInterrupted) {
			t.err = err
			t.close() // after a failed write, this fails the command's next one
		}
	}()
}

// pause passes on what the pipe holds at the deadline, or sooner if its writers have left.
func (t *tap) pause(deadline time.Time) error {
	t.w.Close()
	select {
	case <-t.paused:
	case <-time.After(time.Until(deadline)):
		interrupt(t.r, t.paused)
	}
	if !t.closed {
		_, t.err = io.CopyN(t.to, t.r, int64(unread(t.r)))
	}
	if t.err != nil || !t.closed && isOver(t.r) {
		t.close()
	}
	return t.err
}

func (t *tap) close() {
	t.closed = true
	t.r.Close()
}

// handOver leaves the pipe to a process that outlives bide, if any still writes to it.
// Otherwise a service that the command started would die at its next line.
func (t *tap) handOver() error {
	if t.closed {
		return nil
	}
	defer t.close()
	return startRelay(t.r, t.file)
}
