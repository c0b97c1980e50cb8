package fetch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// leastPolls is how many polls that get no answer fit into --wait.
const leastPolls = 3

// implyPolicy sets our flags from curl's and from --wait, so those have no loop of their
// own. A flag that the user gave keeps its value.
func (f *Flags) implyPolicy() error {
	var errs []error
	imply := func(flag, value string) {
		if !f.set.Changed(flag) {
			errs = append(errs, f.set.Set(flag, value))
		}
	}
	if f.set.Changed("retry") {
		imply("max-attempts", fmt.Sprint(int64(f.retries)+1))
	}
	if f.retryTime > 0 {
		imply("total-timeout", f.retryTime.String())
	}
	switch {
	case f.retryDelay > 0:
		imply("initial-delay", f.retryDelay.String())
		imply("multiplier", "1")
		imply("jitter", "0")
	case f.set.Changed("initial-delay") || f.set.Changed("max-delay"):
	case f.wait > 0:
		imply("max-delay", "1s") // so that a service is seen soon after it is up
	case f.retries > 0:
		imply("initial-delay", "1s")
		imply("max-delay", "10m")
	}
	switch {
	case f.timesEachAttempt():
		imply("attempt-timeout", f.maxTime.String())
	case f.wait > 0:
		imply("attempt-timeout", max(f.wait/leastPolls, time.Second).Round(time.Millisecond).String())
	}
	switch {
	case !f.set.Changed("speed-time") && f.speedLimit > 0:
		imply("idle-timeout", "30s") // curl's --speed-time
	case f.idleTimeout == 0:
		f.speedLimit = 0
	}
	return errors.Join(errs...)
}

// planRetries sets up the Transport, and the policy for a transfer's tries. Under --wait
// the Transport makes one attempt a poll, so that none of its limits can end the polling.
func (b *batch) planRetries() (err error) {
	f, t := b.flags, b.transport
	given := func(flags ...string) bool { return slices.ContainsFunc(flags, f.set.Changed) }
	t.IdleTimeout, t.MinSpeed, t.DisableResume = f.idleTimeout, int64(f.speedLimit), f.noResume
	// Unasked, the idle timeout cuts short neither a time that the user gave for the
	// answer, nor a write that could not be sent again.
	if given("idle-timeout", "speed-time") || !given("attempt-timeout", "max-time") && b.mayRepeat(b.request) {
		base.ResponseHeaderTimeout = f.idleTimeout
	}
	if f.retryAllErrors || f.wait > 0 {
		if t.Retry == nil {
			t.Retry = bidehttp.DefaultPredicate
		}
		t.Retry = bidehttp.Any(t.Retry, f.onAnyError)
	}

	// A try is no request, so it must count neither as an attempt nor toward the closing advice.
	showWaits := bide.OnEvent(func(ctx context.Context, e bide.Event) {
		if e.Kind != bide.EventAttempt {
			b.display.Observe(ctx, e)
		}
	})
	b.restarts, err = f.call.Policy(bide.TotalTimeout(0), bide.AttemptTimeout(0), showWaits)
	if err != nil || f.wait == 0 {
		return err
	}
	b.restarts, err = b.restarts.With(bide.MaxAttempts(math.MaxInt), bide.MaxFailures(math.MaxInt), bide.MaxWait(f.wait))
	if err != nil {
		return exit.Usagef("--wait must be at most 365 days")
	}
	// A service that is starting may ask for a pause that outlasts --wait. Polls go
	// through the gate only if the user has named a limit.
	t.DisableGate = t.DisableGate || !given("rate", "store")
	t.Policy, err = t.Policy.With(bide.MaxAttempts(1))
	return err
}

// onAnyError takes a status for an error where curl does, with -f, and under --wait.
func (f *Flags) onAnyError(o bidehttp.Outcome) bidehttp.Decision {
	statusCounts := f.fail || f.failWithBody || f.wait > 0
	if o.Response == nil || statusCounts && o.Response.StatusCode >= http.StatusBadRequest {
		return bidehttp.Retry
	}
	return bidehttp.NoRetry
}
