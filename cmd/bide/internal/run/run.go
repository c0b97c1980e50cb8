// Package run is the work of "bide run": it retries a command on the library's loop.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/program"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/gate"
)

const (
	// AttemptVariable holds the attempt's number, from 1, in the command's environment.
	AttemptVariable = "BIDE_ATTEMPT"

	// DefaultKillAfter is as long as "docker stop" gives a process to clean up.
	DefaultKillAfter = 10 * time.Second

	// quietHold is how long output is held before a line says so, lest the command seem to hang.
	quietHold = 10 * time.Second
)

// A Job is a command to retry.
type Job struct {
	Command []string
	Rules   Rules
	// KillAfter is the time between SIGTERM and SIGKILL.
	KillAfter time.Duration
	// Cleanup is a line of shell to run between attempts.
	Cleanup string
	// Stream passes standard output on as it comes, from failed attempts too.
	Stream bool

	Policy *bide.Policy
	Limits callflags.Limits // Policy's
	Gate   *gate.Gate       // nil for none
	Key    string
	// Guessed says that the limit under Key may be another command's. It can then delay
	// the first attempt, but not prevent it.
	Guessed bool

	Stdout, Stderr *os.File
	// Notices gets a line for each wait, and one that says why the retries stopped.
	Notices io.Writer

	mentionHold func()
}

// A series is the attempts of one job.
type series struct {
	*Job
	began     time.Time
	input     input
	signals   *relay
	last      *attempt // nil before the first
	limitsMet int
}

// Run makes attempts until one succeeds or there is a reason to stop. Its error
// carries the last attempt's exit code. It catches the process's signals meanwhile.
func (j *Job) Run(ctx context.Context) error {
	policy, err := j.Policy.With(bide.OnEvent(j.announce))
	if err != nil {
		return err
	}
	j.mentionHold = sync.OnceFunc(func() {
		time.AfterFunc(quietHold, func() {
			j.say("standard output is held until the last attempt ends; --stream passes it on as it comes")
		})
	})
	s := &series{Job: j, began: time.Now(), input: newInput(os.Stdin)}
	ctx, s.signals = relaySignals(ctx)

	retrier := bide.Retrier[*attempt]{Policy: policy, Gate: j.Gate, Key: j.Key, Release: s.clearUp}
	_, err = retrier.Do(ctx, s.attempt)
	if s.last == nil && j.Guessed {
		retrier.Gate = nil
		_, err = retrier.Do(ctx, s.attempt)
	}
	// From here on a signal ends bide, even while it waits for a slow reader.
	stoppedBy := s.signals.close()
	if s.last != nil {
		if fault := s.last.keep(); fault != nil {
			return &exit.Error{Code: cmp.Or(s.last.code, exit.Failure), Err: fault}
		}
	}
	if err == nil {
		return nil
	}
	return j.ending(err, s.last, stoppedBy)
}

// attempt runs the command once, and returns the error that steers the loop.
func (s *series) attempt(ctx context.Context) (*attempt, error) {
	a := &attempt{job: s.Job, number: 1}
	var log pipLog
	if s.last != nil {
		s.last.output.drop()
		a.number = s.last.number + 1
		if s.last.found.noVersions {
			log.attach(a)
		}
	}
	s.last = a
	a.run(ctx, s.input, s.signals)
	a.found.add(findings{limit: log.showsLimit()})
	err := s.judge(a)
	if a.found.limit {
		s.limitsMet++
	}
	return a, err
}

func (s *series) judge(a *attempt) error {
	switch {
	case a.fault != nil:
		return bide.Permanent(a.fault)
	case a.code == exit.OK:
		return nil
	case a.readerLeft:
		return bide.Permanent(errors.New("the reader of the output has left"))
	}
	failure := s.Rules.judge(a, s.limitsMet)
	if err := cmp.Or(s.input.lost(), pipeAmong(s.Command)); err != nil {
		return bide.Permanent(fmt.Errorf("%w, and the input cannot be given again: %w", failure, err))
	}
	if held := a.output.held; held != nil && held.lost != nil {
		return bide.Permanent(fmt.Errorf("%w, and its output could not be held back: %w", failure, held.lost))
	}
	return failure
}

// clearUp follows a failed attempt that is to be retried.
func (s *series) clearUp(failed *attempt) {
	failed.discard()
	if s.Cleanup == "" {
		return
	}
	ctx := context.Background()
	limit := s.Limits.AttemptTimeout
	if s.Limits.TotalTimeout > 0 {
		left := s.Limits.TotalTimeout - time.Since(s.began)
		limit = min(left, cmp.Or(limit, left))
	}
	if limit != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	job := &Job{Command: program.Shell(s.Cleanup), KillAfter: s.KillAfter, Stdout: s.Stderr, Stderr: s.Stderr}
	cleanup := &attempt{job: job, number: failed.number}
	cleanup.run(ctx, fileInput{}, s.signals)
	// There may have been nothing to clean up, so the next attempt goes ahead.
	if fault := cmp.Or(cleanup.keep(), cleanup.fault); fault != nil {
		s.say("--cleanup: %v", fault)
	} else if cleanup.code != exit.OK {
		s.say("--cleanup: %s", cleanup.status)
	}
}

// ending says why the loop ended with err. The last attempt is nil if none was made.
func (j *Job) ending(err error, last *attempt, stoppedBy syscall.Signal) error {
	code := exit.RateLimited
	if last != nil {
		code = last.code
	}
	if stoppedBy != 0 {
		if last == nil || !last.interrupted {
			code = exit.OfSignal(stoppedBy)
		}
		if code == exit.OfSignal(syscall.SIGINT) {
			return exit.DieOf(syscall.SIGINT) // or a shell's loop would go on
		}
		return exit.Silently(code)
	}

	switch {
	case last == nil:
		return &exit.Error{Code: code, Err: errors.New(j.Limits.Explain(err))}
	case last.fault != nil:
		return &exit.Error{Code: code, Err: last.fault}
	case !last.readerLeft:
		j.say("%s", j.Limits.Explain(err))
	}
	return exit.Silently(code)
}

func (j *Job) announce(_ context.Context, e bide.Event) {
	if e.Kind != bide.EventWait {
		return
	}
	switch wait := progress.Round(e.Wait); {
	case e.Cause == bide.CauseBackoff || e.Cause == bide.CauseHint:
		j.say("attempt %d: %v; waiting %v", e.Attempt, e.Err, wait)
	case wait > 0:
		j.say("attempt %d is queued for at least %v", e.Attempt+1, wait)
	}
}

func (j *Job) say(format string, args ...any) {
	fmt.Fprintf(j.Notices, "bide: %s\n", termtext.Line(fmt.Sprintf(format, args...)))
}
