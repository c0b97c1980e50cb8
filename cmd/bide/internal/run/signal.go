package run

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// signalBacklog is how many signals may come while one is being passed on.
const signalBacklog = 16

var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// A relay passes this process's signals on to the attempt that is running.
type relay struct {
	signals chan os.Signal
	done    chan struct{}

	mu        sync.Mutex
	running   *group         // nil between attempts
	stoppedBy syscall.Signal // the first of stopSignals to come
}

// relaySignals returns a context that the first of stopSignals cancels.
func relaySignals(ctx context.Context) (context.Context, *relay) {
	r := &relay{signals: make(chan os.Signal, signalBacklog), done: make(chan struct{})}
	// Catching SIGPIPE makes it an error of the write. To ignore it would pass to the command.
	exit.Notify(r.signals, slices.Concat(stopSignals, userSignals, []os.Signal{syscall.SIGPIPE})...)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		defer cancel()
		for sig := range r.signals {
			if sig != syscall.SIGPIPE {
				r.pass(sig.(syscall.Signal), cancel)
			}
		}
	}()
	return ctx, r
}

func (r *relay) pass(sig syscall.Signal, stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stoppedBy == 0 && slices.Contains(stopSignals, os.Signal(sig)) {
		r.stoppedBy = sig
		stop()
	}
	if r.running != nil {
		r.running.pass(sig)
	}
}

// start starts cmd under the lock, so that a signal either prevents or reaches it.
func (r *relay) start(cmd *exec.Cmd) (g *group, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stoppedBy != 0 {
		return nil, errors.New(r.stoppedBy.String())
	}
	r.running, err = startGroup(cmd)
	return r.running, err
}

// forget is for when the command has ended. It reports whether it was told to stop.
func (r *relay) forget() (interrupted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = nil
	return r.stoppedBy != 0
}

// close stops catching signals, and returns the one that stopped the retries, or 0.
func (r *relay) close() syscall.Signal {
	signal.Stop(r.signals)
	close(r.signals)
	<-r.done
	return r.stoppedBy
}
