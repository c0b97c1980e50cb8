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
	"net/http/cookiejar"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/netrc"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
)

// listGCPercent trades some memory for fewer collections of a heap that is mostly tiny.
const listGCPercent = 300

// An Env is what a run works with. The Transport's policy must have the Display's
// Observe as a hook. [Run] changes the Transport's settings.
type Env struct {
	Transport *bidehttp.Transport
	// IfUnrepeatable is called before anything is sent, if that is a write which cannot be retried.
	IfUnrepeatable func()
	Limits         callflags.Limits
	Display        *progress.Display
	Stdin, Stdout  *os.File
}

// A batch is one run.
type batch struct {
	Options
	Env
	temp      tempFiles
	stdinUsed bool

	// What plan makes of the options.
	list     list
	places   func(index int) place
	request  request // what all URLs have in common
	query    string  // the data of -G
	logins   netrc.File
	jar      *cookiejar.Jar // nil unless -b names a file
	template template       // of -w
	dump     io.Writer      // the file of -D; nil for none, and for standard output
	dumpsOut bool           // -D names standard output
	restarts *bide.Policy   // of the loop around a whole transfer

	naming sync.Mutex // held while -J takes a name
}

// Run fetches every URL, and returns an error that carries the exit code. It sends
// nothing unless all options are sound. When ctx ends it removes its temporary
// files and returns at once, and may leave goroutines that are blocked on a pipe.
func Run(ctx context.Context, o Options, env Env) error {
	b := &batch{Options: o, Env: env}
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

func (b *batch) run(ctx context.Context) error {
	if err := b.plan(); err != nil {
		return err
	}
	if b.Resend {
		ctx = bidehttp.WithResend(ctx)
	}
	b.Display.Expect(len(b.list))
	if len(b.list) > longList {
		tuneRuntime(b.Parallel)
	}

	codes, err := b.runJobs(ctx)
	if err != nil {
		return err
	}
	code, failed := worst(codes)
	if failed > 0 && len(codes) > 1 {
		summary := fmt.Sprintf("%d of %d URLs failed", failed, len(codes))
		// "Try later" would have the caller repeat the writes that went through.
		if code == exit.RateLimited && failed < len(codes) && !b.mayRepeat(b.request) {
			code, summary = exit.HTTP, summary+"; the others' "+b.request.method+" has run, so do not repeat it"
		}
		b.Display.Failure(summary)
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
	var (
		mu   sync.Mutex
		next int
	)
	take := func() *job {
		mu.Lock()
		defer mu.Unlock()
		if next == len(b.list) {
			return nil
		}
		j := &job{batch: b, index: next, place: b.places(next)}
		next++
		if j.place.kind == toStdout || b.JSON || b.dumpsOut || len(b.template) > 0 {
			j.stdout = stdout.next(ctx)
		}
		return j
	}
	for range min(b.Parallel, len(b.list)) {
		group.Go(func() (err error) {
			for j := take(); j != nil && ctx.Err() == nil; j = take() {
				j.target = b.list.at(j.index)
				if codes[j.index], err = j.do(ctx); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return codes, err
}

// plan checks the options. What may take long or changes a file comes last.
func (b *batch) plan() error {
	for _, step := range []func() error{
		b.check, b.readList, b.planSums, b.planRequest, b.planLogins, b.planCookies, b.planTemplate, b.planRetries,
		b.planPlaces, b.planBody, b.planDump,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	if !b.mayRepeat(b.request) {
		b.IfUnrepeatable()
	}
	if b.Verbose {
		b.Transport.Base = newVerboseBase(b.Display)
	}
	return nil
}
