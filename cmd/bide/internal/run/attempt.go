package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/program"
)

// linger is how long a failed attempt's output is awaited, since its error may still be on
// its way through a tee. A daemon that it started may hold the pipe open for hours.
const linger = 500 * time.Millisecond

// An attempt is one run of a job's command.
type attempt struct {
	job    *Job
	number int
	env    []string // besides bide's own

	group  *group // nil if it did not start
	output output

	code        exit.Code
	status      string // how the process ended, in words
	timedOut    bool
	interrupted bool // a signal that stops the retries came while it ran
	readerLeft  bool // as in "bide run … | head"
	found       findings
	// fault is a failure of bide's own, such as a command that could not start.
	fault error
}

// run returns once the command has ended and its output has passed. Only ctx's
// deadline counts: a signal cancels ctx, but the command decides what it means.
// Either discard or keep must follow.
func (a *attempt) run(ctx context.Context, in input, signals *relay) {
	cmd := program.Command(a.job.Command)
	cmd.Env = slices.Concat(os.Environ(), a.env, []string{fmt.Sprint(AttemptVariable, "=", a.number)})
	a.output.job = a.job
	err := cmp.Or(in.attach(cmd), a.output.attach(cmd, a.number == a.job.Limits.MaxAttempts))
	if err == nil {
		a.execute(ctx, cmd, signals)
	}
	inErr := in.detach()

	var outErr error
	if a.code == exit.OK {
		outErr = a.output.pause(0)
	} else {
		outErr = a.output.pause(linger)
		a.found = a.output.findings()
	}
	if errors.Is(outErr, syscall.EPIPE) {
		a.code, a.readerLeft, outErr = cmp.Or(a.code, exit.BrokenPipe), true, nil
	}
	a.fault = cmp.Or(a.fault, err, inErr, outputError(outErr))
	if a.fault != nil {
		a.code = cmp.Or(a.code, exit.Failure)
	}
}

func (a *attempt) execute(ctx context.Context, cmd *exec.Cmd, signals *relay) {
	group, err := signals.start(cmd)
	if err != nil {
		e := exit.NotStarted(cmd, err)
		a.code, a.fault = e.Code, e.Err
		return
	}
	a.group = group
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		a.code, a.status, a.fault = a.group.wait()
	}()

	var timeout <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.After(time.Until(deadline))
	}
	select {
	case <-ended:
	case <-timeout:
		a.group.end(a.job.KillAfter)
		<-ended
		// A command that leaves cleanly on SIGTERM has still not done its work.
		a.code, a.status, a.timedOut = cmp.Or(a.code, exit.TimedOut), "timed out", true
	}
	a.interrupted = signals.forget()
	a.readerLeft = hasNoReader(a.job.Stdout)
}

// discard ends the attempt's processes, as another attempt is to follow.
func (a *attempt) discard() {
	a.output.closeAfter(func() { a.group.end(a.job.KillAfter) })
	a.group.leave()
}

// keep delivers the attempt's output, and lets its processes live on.
func (a *attempt) keep() error {
	if a.group != nil {
		a.group.leave()
	}
	return outputError(a.output.deliver())
}

func outputError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("passing on the output: %w", err)
}
