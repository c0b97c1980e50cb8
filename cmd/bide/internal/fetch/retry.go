package fetch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
)

// The Transport retries each request, and resumes its body. What only the command
// can mend is left to a loop around the whole transfer: a file can be written again
// from its start, a redirect can be asked for again, and --wait polls.

// planRetries sets up both loops. Under --wait the Transport makes one attempt a
// poll, so that none of its limits can end the polling.
func (b *batch) planRetries() (err error) {
	t := b.Transport
	if b.RetryAllErrors || b.Wait > 0 {
		usual := t.Retry
		if usual == nil {
			usual = bidehttp.DefaultPredicate
		}
		t.Retry = bidehttp.Any(usual, b.onAnyError)
	}
	if b.restarts, err = t.Policy.With(bide.TotalTimeout(0), bide.AttemptTimeout(0)); err != nil || b.Wait == 0 {
		return err
	}
	if b.restarts, err = b.restarts.With(bide.MaxAttempts(math.MaxInt), bide.MaxFailures(math.MaxInt), bide.MaxWait(b.Wait)); err != nil {
		return exit.Usagef("--wait must be at most 365 days")
	}
	t.Policy, err = t.Policy.With(bide.MaxAttempts(1))
	return err
}

// onAnyError takes a status for an error where curl does, with -f, and under --wait.
func (b *batch) onAnyError(o bidehttp.Outcome) bidehttp.Decision {
	if o.Response == nil || o.Response.StatusCode >= http.StatusBadRequest && (b.Fail || b.FailWithBody || b.Wait > 0) {
		return bidehttp.Retry
	}
	return bidehttp.NoRetry
}

// polled reports whether an ending says no more than that a poll is one attempt.
func (b *batch) polled(ending *bide.Error) bool {
	return b.Wait > 0 && ending.Reason == bide.AttemptsSpent
}

// transfer delivers the body that req leads to.
func (j *job) transfer(ctx context.Context, req request) error {
	t := j.newTransfer(req)
	if j.MaxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.MaxTime, tooSlow(j.MaxTime))
		defer cancel()
	}
	patience, waitEnds := ctx, time.Now().Add(j.Wait)
	if j.Wait > 0 {
		// A timer and no deadline, as the loop stops short of a deadline that it can see.
		var stop context.CancelFunc
		patience, stop = context.WithCancel(ctx)
		defer stop()
		defer time.AfterFunc(j.Wait, stop).Stop()
	}

	var last *failure
	loop := bide.Retrier[struct{}]{Policy: j.restarts, Key: req.url.Host}
	_, err := loop.Do(progress.Around(patience), func(context.Context) (none struct{}, _ error) {
		f := t.try(ctx, patience)
		// A poll that the end of --wait cut short says less than the one before it.
		if f == nil || f.reason != bide.Cancelled || last == nil {
			last = f
		}
		switch {
		case f == nil || !f.passing:
			return none, nil
		case f.retryAt.Before(waitEnds) && time.Until(f.retryAt) > 0:
			return none, bide.RetryAfter(f, time.Until(f.retryAt))
		}
		return none, f
	})
	if ending, ok := errors.AsType[*bide.Error](err); ok {
		last = t.gaveUp(last, ending)
	}
	if err := t.dumpHeads(); last == nil {
		return err
	}
	return last
}

// gaveUp words the end of the loop around a transfer. Its last failure, f, is nil
// if it made no attempt.
func (t *transfer) gaveUp(f *failure, ending *bide.Error) *failure {
	switch {
	case f == nil:
		f = failuref(exit.Network, "no request was sent")
	case f.reason == bide.Cancelled:
		f.text = "no response"
	}
	if t.Wait > 0 {
		f.text, f.reason = fmt.Sprintf("not healthy after --wait %v: %s", t.Wait, f.text), bide.Deadline
	} else {
		f.text, f.reason = t.Limits.Explain(ending), ending.Reason
	}
	return f
}

func tooSlow(limit time.Duration) error {
	return failuref(exit.Network, "--max-time %v is over", limit)
}
