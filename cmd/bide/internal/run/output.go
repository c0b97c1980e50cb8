package run

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/term"

	"github.com/bide-go/bide/cmd/bide/internal/stdio"
	"github.com/bide-go/bide/internal/spool"
)

// An output is where one attempt writes. A terminal is given to the command itself,
// unless the rules have a pattern to look for. All else goes through a tap.
type output struct {
	job  *Job
	held *hold // nil if standard output passes as it comes
	taps []*tap
}

// isData reports whether stdout leads to a program or a file, which must get only one
// attempt's output, and not to a person or a log, who want all of it as it comes.
func isData(stdout, stderr *os.File) bool {
	info, err := stdout.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0 && !stdio.SameFile(stdout, stderr) && !isStepLog(info)
}

func (o *output) attach(cmd *exec.Cmd, isLast bool) (err error) {
	j := o.job
	var to io.Writer = j.Stdout
	if !j.Stream && !isLast && isData(j.Stdout, j.Stderr) {
		o.held = &hold{to: j.Stdout, kept: spool.Buffer{Memory: keptInMemory, Limit: keptAtMost}, mention: j.mentionHold}
		to = o.held
	}
	cmd.Stdout, err = o.open(j.Stdout, to)
	if err != nil {
		return err
	}
	if stdio.SameFile(j.Stdout, j.Stderr) { // two pipes would lose the lines' order
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = o.open(j.Stderr, j.Stderr)
	return err
}

// open returns what the command is to write to, for its output to reach file through to.
func (o *output) open(file *os.File, to io.Writer) (*os.File, error) {
	if !o.job.Rules.readOutput() && term.IsTerminal(int(file.Fd())) {
		return file, nil
	}
	t, err := newTap(file, to, &o.job.Rules)
	if err != nil {
		return nil, err
	}
	o.taps = append(o.taps, t)
	return t.w, nil
}

// pause returns once all that has been written has passed. It gives processes that
// still have the output open so long to write more.
func (o *output) pause(linger time.Duration) (err error) {
	deadline := time.Now().Add(linger)
	for _, t := range o.taps {
		err = cmp.Or(err, t.pause(deadline))
	}
	return err
}

// findings returns what a paused output has shown.
func (o *output) findings() (found findings) {
	for _, t := range o.taps {
		found.add(t.scanner.findings())
	}
	return found
}

// closeAfter lets a paused output flow while end stops its writers.
func (o *output) closeAfter(end func()) {
	for _, t := range o.taps {
		t.resume()
	}
	end()
	_ = o.pause(0) // the next attempt meets the same fault
	for _, t := range o.taps {
		t.close()
	}
}

// drop forgets what is held, as another attempt is about to take its place.
func (o *output) drop() {
	if o.held != nil {
		o.held.kept.Close()
	}
}

// deliver passes on what is held, and then all that the attempt's processes write later.
func (o *output) deliver() (err error) {
	if o.held != nil {
		err = o.held.release()
	}
	for _, t := range o.taps {
		err = cmp.Or(err, t.handOver())
	}
	return err
}
