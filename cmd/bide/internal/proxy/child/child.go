// Package child runs a command as a shell would run it in the proxy's place.
package child

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/stdio"
)

// Run runs cmd to its end and passes on the signals that this process gets. Its
// error carries cmd's exit code, and has a message only if cmd could not start.
// It is [exit.ErrInterrupted] if cmd has died of SIGINT.
func Run(cmd *exec.Cmd) error {
	signals := make(chan os.Signal, len(passedOn))
	exit.Notify(signals, passedOn...)
	defer signal.Stop(signals)

	if err := cmd.Start(); err != nil {
		return exit.NotStarted(cmd, err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			if !stdio.FromKeyboard(s) || !stdio.InForeground() {
				_ = cmd.Process.Signal(s) // it may have just ended
			}
		case err := <-ended:
			return ending(err)
		}
	}
}

// ending turns the error of a command's Wait into the proxy's.
func ending(err error) error {
	e, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	code := exit.OfProcess(e.ProcessState)
	if !e.Exited() && code == exit.OfSignal(syscall.SIGINT) {
		return exit.ErrInterrupted
	}
	return exit.Silently(code)
}
