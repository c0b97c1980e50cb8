package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/pace"
	"github.com/bide-go/bide/internal/redact"
)

var errPanicked = errors.New("the attempt panicked")

// A Call is what the loop needs to know of one call, besides how to attempt it.
type Call struct {
	Rules  *Rules
	Target string // names the server in events

	Gate *admit.Gate // nil for none
	Key  admit.Key
	Path string

	// Start is when TotalTimeout began to count; zero for now.
	Start time.Time
	// Cancel ends the call as its context does; nil for none.
	Cancel <-chan struct{}
	// Failed is the error of an attempt 1 that is already over; nil for none.
	Failed error
}

// run is the state of one call.
type run struct {
	Call
	end     Ending
	seat    *admit.Seat
	timeout time.Time     // when TotalTimeout ends; zero for never
	held    time.Duration // what counts against MaxWait
	status  int           // of the latest attempt
	err     error         // of the latest attempt
	won     bool          // the latest attempt succeeded
	failure bool          // the latest attempt failed, and not by a throttle
}

// Run makes attempts until one succeeds or there is a reason to stop, and
// fills in end. Before each wait it calls discard, which readies the next
// attempt and lets go of the last one's result, taking no longer than it is
// given. An error from discard means that there can be no next attempt.
func Run(ctx context.Context, call *Call, end *Ending, attempt func(context.Context, Attempt) Verdict, discard func(within time.Duration) error) {
	r := run{Call: *call}
	defer func() { *end = r.end }()
	ctx = r.begin(ctx)
	defer r.finish(ctx)

	for {
		var v Verdict
		if r.end.Attempts == 0 && call.Failed != nil {
			r.end.Attempts++
			v = Verdict{Retry: true, Err: call.Failed}
			r.join()
		} else {
			if !r.enter(ctx) {
				return
			}
			v = attempt(ctx, r.next(ctx))
		}
		wait, ok := r.decide(ctx, &v)
		if !ok {
			return
		}
		began := time.Now()
		if err := discard(wait.Duration()); err != nil {
			r.stop(BodyNotReplayable, err.Error())
			return
		}
		if !r.sleep(ctx, wait, began) {
			return
		}
	}
}

func (r *run) begin(ctx context.Context) context.Context {
	if r.Rules.TotalTimeout > 0 {
		start := r.Start
		if start.IsZero() {
			start = time.Now()
		}
		r.timeout = start.Add(r.Rules.TotalTimeout)
	}
	for _, hook := range r.Rules.OnCall {
		ctx = hook(ctx, r.Target)
	}
	return ctx
}

// finish is deferred, so that an attempt that panics still frees its seat and ends the call.
func (r *run) finish(ctx context.Context) {
	if r.seat != nil {
		r.seat.Leave()
	}
	if !r.won && r.end.Reason == "" {
		r.end.Reason, r.err = NotRetryable, errPanicked
	}
	if r.observed() {
		r.tellOfStore(ctx)
		r.emit(ctx, Event{Kind: KindEnd, Err: r.err, Reason: r.end.Reason, RetryAt: r.end.RetryAt})
	}
}

// next counts and announces an attempt.
func (r *run) next(ctx context.Context) Attempt {
	r.end.Attempts++
	r.status, r.err = 0, nil
	a := Attempt{Number: r.end.Attempts, Timeout: r.Rules.AttemptTimeout}
	if r.observed() {
		r.tellOfStore(ctx)
		r.emit(ctx, Event{Kind: KindAttempt, Attempt: a.Number})
	}
	if !r.timeout.IsZero() {
		if left := max(time.Until(r.timeout), 1); a.Timeout == 0 || left < a.Timeout {
			a.Timeout = left
		}
	}
	return a
}

// decide takes in a verdict, and returns the wait before the next attempt if
// there is to be one.
func (r *run) decide(ctx context.Context, v *Verdict) (Wait, bool) {
	r.status = v.Status
	if v.HintPanic != nil {
		r.emit(ctx, Event{Kind: KindHintPanic, Err: redact.Error(v.HintPanic)})
	}
	if v.succeeded() {
		r.won, r.end.RetryAt = true, time.Time{}
		if r.seat != nil {
			r.seat.Finish(r.answer(v))
			r.seat = nil
		}
		return Wait{}, false
	}
	return r.afterFailure(ctx, v)
}

func (r *run) afterFailure(ctx context.Context, v *Verdict) (Wait, bool) {
	r.failure = v.Result != pace.Refused
	if r.err = redact.Error(v.Err); r.err != nil {
		r.end.remember(r.err)
	}
	r.end.RetryAt = time.Time{}
	if v.Hint > 0 {
		r.end.RetryAt = time.Now().Add(min(v.Hint, LongestDelay))
	}
	var outlook admit.Outlook
	if r.seat != nil {
		outlook = r.seat.Report(r.answer(v))
	}

	switch {
	// A final answer that arrived is kept, even if the caller has just left.
	case (v.Err != nil || v.Stop == "") && r.interrupted(ctx):
		return Wait{}, false
	case v.Stop != "":
		return Wait{}, r.stop(v.Stop, v.Detail)
	case r.end.Attempts >= r.Rules.MaxAttempts:
		return Wait{}, r.stop(AttemptsSpent, "")
	case r.failure && outlook.BudgetSpent:
		return Wait{}, r.stop(BudgetSpent, budgetDetail)
	}

	wait := r.Rules.Wait(r.end.Attempts, v.Hint, rand.Float64())
	if outlook.Crowded && !r.Rules.CapHints {
		wait.Hint = wait.Floor // the gate does the spreading
	}
	wait, reason := wait.Fit(r.Rules.MaxWait-r.held, r.toDeadline(ctx))
	switch {
	case reason == WaitTooLong:
		return wait, r.stop(reason, fmt.Sprintf("server asked for %v, over %s", round(min(v.Hint, LongestDelay)), r.maxWaitLeft()))
	case reason == Deadline:
		return wait, r.stop(reason, fmt.Sprintf("a wait of %v would reach the deadline", round(wait.Duration())))
	case outlook.Turn > wait.Duration() && outlook.Turn > r.patience(ctx, wait.Duration()-wait.Hint):
		return wait, r.turnTooLate(ctx, outlook.Turn)
	}
	return wait, true
}

// sleep announces a wait that began a moment ago, and sits out the rest.
func (r *run) sleep(ctx context.Context, wait Wait, began time.Time) bool {
	cause := CauseBackoff
	if wait.Floor > 0 && wait.Hint >= wait.Backoff {
		cause = CauseHint
	}
	r.emit(ctx, Event{Kind: KindWait, Err: r.err, Wait: wait.Duration(), Cause: cause, RetryAt: r.end.RetryAt})

	timer := time.NewTimer(wait.Duration() - time.Since(began))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-r.Cancel:
	}
	r.held += wait.Hint
	r.end.Waited += time.Since(began)
	return !r.interrupted(ctx)
}

// interrupted ends the call if the caller has left or its time is up.
func (r *run) interrupted(ctx context.Context) bool {
	err := ctx.Err()
	if err == nil && r.Cancel != nil {
		select {
		case <-r.Cancel:
			// http.Client closes Cancel at its Timeout, racing the context.
			err = context.Canceled
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
				err = context.DeadlineExceeded
			}
		default:
		}
	}
	if err != nil {
		r.leftBy(err, context.Cause(ctx))
		return true
	}
	if !r.timeout.IsZero() && time.Until(r.timeout) <= 0 {
		r.stop(Deadline, fmt.Sprintf("TotalTimeout %v is over", r.Rules.TotalTimeout))
		return true
	}
	return false
}

func (r *run) leftBy(err, cause error) {
	r.end.Cause = err
	if cause != nil && !errors.Is(err, cause) {
		r.end.Cause = fmt.Errorf("%w: %w", err, redact.Error(cause))
	}
	reason := Cancelled
	if errors.Is(err, context.DeadlineExceeded) {
		reason = Deadline
	}
	r.stop(reason, r.end.Cause.Error())
}

// stop records why the call ends. It returns false, for "do not go on".
func (r *run) stop(reason Reason, detail string) bool {
	r.end.Reason, r.end.Detail = reason, detail
	return false
}

// toDeadline is the time until the context's deadline or the end of TotalTimeout.
func (r *run) toDeadline(ctx context.Context) time.Duration {
	left := time.Duration(math.MaxInt64)
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	if !r.timeout.IsZero() {
		left = min(left, time.Until(r.timeout))
	}
	return left
}

func (r *run) maxWaitLeft() string {
	if r.held == 0 {
		return fmt.Sprintf("MaxWait %v", r.Rules.MaxWait)
	}
	return fmt.Sprintf("the %v left of MaxWait %v", round(max(r.Rules.MaxWait-r.held, 0)), r.Rules.MaxWait)
}

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
