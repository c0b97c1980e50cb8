// Package fetch is the work of "bide fetch": it turns curl's flags into requests,
// sends them through a Transport, and delivers the bodies.
//
// A run is a batch of jobs, one for each URL. A job is one transfer, or one for
// each page. A transfer is a request with its redirects and its body.
package fetch

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http/cookiejar"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/netrc"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
)

// listGCPercent trades some memory for fewer collections of a heap that is mostly tiny.
const listGCPercent = 300

// bySeverity lists the exit codes by how little a plain rerun would help. So "try later"
// is the answer only if that is all that went wrong.
var bySeverity = []exit.Code{exit.OK, exit.RateLimited, exit.Network, exit.HTTP, exit.Failure}

// A batch is one run.
type batch struct {
	flags     *Flags
	transport *bidehttp.Transport
	display   *progress.Display
	stdin     *os.File // nil once a flag has named it
	temp      tempFiles

	// What the steps of the plan make of the flags.
	list     []entry
	places   func(index int) place
	request  request // what all URLs have in common
	query    string  // the data of -G
	logins   netrc.File
	jar      *cookiejar.Jar // nil unless -b names a file
	template []token        // of -w
	dump     io.Writer      // the file of -D; nil for none, and for standard output
	dumpsOut bool           // -D names standard output
	restarts *bide.Policy   // for the tries of a transfer
}

// Run fetches every URL, and returns an error that carries the exit code. It sends
// nothing unless all flags are sound. When ctx ends it removes its temporary
// files and returns at once, and may leave goroutines that are blocked on a pipe.
func Run(ctx context.Context, f *Flags) error {
	if err := f.check(); err != nil {
		return err
	}
	if err := f.implyPolicy(); err != nil {
		return exit.Usagef("%w", err)
	}
	log.SetOutput(io.Discard) // net/http logs what a server sends out of turn
	display := progress.New(os.Stdout, os.Stderr, f.level())
	defer display.Close()
	f.call.Advise(display)
	transport, release, err := f.call.Transport(display, bide.OnEvent(display.Observe))
	if err != nil {
		return err
	}
	defer release()

	b := &batch{flags: f, transport: transport, display: display, stdin: os.Stdin}
	defer b.temp.removeAll()
	done := make(chan error, 1)
	go func() { done <- b.run(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Flags) level() progress.Level {
	switch {
	case f.silent && !f.showError:
		return progress.Nothing
	case f.silent || f.noProgress:
		return progress.OnlyErrors
	}
	return progress.Everything
}

func (b *batch) run(ctx context.Context) error {
	// What may take long or changes a file comes last.
	for _, plan := range []func() error{
		b.planConnections, b.planTLS, b.planList, b.planSums, b.planRequest, b.planLogins, b.planCookies,
		b.planTemplate, b.planRetries, b.planPlaces, b.planBody, b.planDump,
	} {
		if err := plan(); err != nil {
			return err
		}
	}
	if b.flags.verbose {
		b.transport.Base = newVerboseBase(b.display)
	}
	if b.flags.resend {
		ctx = bidehttp.WithResend(ctx)
	}
	if len(b.list) > longList {
		tuneRuntime(b.flags.parallel)
	}
	b.display.Expect(len(b.list))
	codes, err := b.runJobs(ctx)
	if err != nil {
		return err
	}

	code := slices.MaxFunc(codes, func(a, b exit.Code) int { return slices.Index(bySeverity, a) - slices.Index(bySeverity, b) })
	failed := len(slices.DeleteFunc(codes, func(c exit.Code) bool { return c == exit.OK }))
	if failed > 0 && len(b.list) > 1 {
		summary := fmt.Sprintf("%d of %d URLs failed", failed, len(b.list))
		// "Try later" would have the caller repeat the writes that went through.
		if code == exit.RateLimited && failed < len(b.list) && !b.mayRepeat(b.request) {
			code = exit.HTTP
			summary += "; the others' " + b.request.method + " has run, so do not repeat it"
		}
		b.display.Failure(summary)
	}
	return exit.Silently(code)
}

// tuneRuntime is for a long list, whose time goes to the runtime as much as to the requests.
// It leaves alone what the user has set.
func tuneRuntime(parallel int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(listGCPercent)
	}
	// One request at a time passes between three goroutines, which is quicker on one thread.
	if os.Getenv("GOMAXPROCS") == "" && parallel == 1 {
		runtime.GOMAXPROCS(1)
	}
}

// runJobs returns each job's exit code. Its workers last for the run, as a goroutine
// for each job would have to grow its stack each time.
func (b *batch) runJobs(ctx context.Context) ([]exit.Code, error) {
	codes, stdout := make([]exit.Code, len(b.list)), b.newSequence()
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	var next int
	take := func() *job {
		mu.Lock()
		defer mu.Unlock()
		if next == len(b.list) {
			return nil
		}
		j := &job{batch: b, entry: b.list[next], index: next, place: b.places(next)}
		next++
		if j.place.kind == toStdout || b.flags.json || b.dumpsOut || len(b.template) > 0 {
			j.stdout = stdout.next(ctx)
		}
		return j
	}
	for range min(b.flags.parallel, len(b.list)) {
		group.Go(func() error {
			for j := take(); j != nil && ctx.Err() == nil; j = take() {
				if err := j.do(ctx); err != nil {
					return err
				}
				codes[j.index] = j.code()
			}
			return ctx.Err()
		})
	}
	return codes, group.Wait()
}
