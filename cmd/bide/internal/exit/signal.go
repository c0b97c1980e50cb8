package exit

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Notify is [signal.Notify], except that SIGHUP stays ignored under nohup, for the
// commands that this process starts too.
func Notify(c chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

// Interruptible runs work under a context that ends on SIGINT, SIGTERM or SIGHUP.
// Once work has cleaned up and returned, the process dies of that signal, so that
// a shell loop around it stops too. A second signal does not wait for work.
//
// A write to a closed pipe is an error in place of sudden death, and if work
// returns that error, the command ends silently with [BrokenPipe].
func Interruptible(ctx context.Context, work func(context.Context) error) error {
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- work(ctx) }()
	select {
	case err := <-done:
		if errors.Is(err, syscall.EPIPE) {
			return Silently(BrokenPipe)
		}
		return err
	case sig := <-signals:
		signal.Stop(signals)
		cancel()
		<-done //nolint:errcheck // The signal is what ends the command.
		return DieOf(sig.(syscall.Signal))
	}
}

// ErrInterrupted says that a command has died of SIGINT. Once all is cleaned up, bide must
// die of it too, or a shell would go on with its script.
var ErrInterrupted = errors.New("interrupted")

// DieOf ends the process by sig, which nothing may be catching any longer. It
// returns only where a process cannot signal itself, or ignores the signal.
func DieOf(sig syscall.Signal) error {
	const delivery = 100 * time.Millisecond // another thread may be the one to take it
	self, _ := os.FindProcess(os.Getpid())  // which always finds this one
	if err := self.Signal(sig); err == nil {
		time.Sleep(delivery)
	}
	return Silently(OfSignal(sig))
}
