package bide_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

func TestEachEndingSaysWhyAndComesWithoutDelay(t *testing.T) {
	const never = -1
	for name, tt := range map[string]struct {
		option           bide.Option
		err              error
		deadline, cancel time.Duration // of the caller's context, if not 0; negative is already
		attemptTakes     time.Duration

		reason        bide.Reason
		message       string
		took, retryAt time.Duration
		gaveUp        bool
	}{
		"attempts spent": {
			err: errDown, reason: bide.AttemptsSpent, took: 600 * time.Millisecond, retryAt: never, gaveUp: true,
			message: "gave up after 3 attempts: attempts spent: down",
		},
		"attempts spent, with a hint": {
			option: bide.MaxAttempts(1), err: asksFor(time.Hour), reason: bide.AttemptsSpent, retryAt: time.Hour, gaveUp: true,
			message: "gave up after 1 attempt: attempts spent: down",
		},
		"not retryable": {
			err: bide.Permanent(errDown), reason: bide.NotRetryable, retryAt: never,
			message: "gave up after 1 attempt: not retryable: down",
		},
		"a hint over MaxWait": {
			err: asksFor(time.Hour), reason: bide.WaitTooLong, retryAt: time.Hour, gaveUp: true,
			message: "gave up after 1 attempt: server asked for 1h0m0s, over MaxWait 5m0s: down",
		},
		"hints that add up to over MaxWait": {
			option: bide.MaxAttempts(9), err: asksFor(2 * time.Minute),
			reason: bide.WaitTooLong, took: 4 * time.Minute, retryAt: 6 * time.Minute, gaveUp: true,
			message: "gave up after 3 attempts: server asked for 2m0s, over the 1m0s left of MaxWait 5m0s: down",
		},
		"a MaxWait of zero": {
			option: bide.MaxWait(0), err: asksFor(time.Second), reason: bide.WaitTooLong, retryAt: time.Second, gaveUp: true,
			message: "gave up after 1 attempt: server asked for 1s, over MaxWait 0s: down",
		},
		"the longest hint": {
			err: asksFor(1<<63 - 1), reason: bide.WaitTooLong, retryAt: year, gaveUp: true,
			message: "gave up after 1 attempt: server asked for 8760h0m0s, over MaxWait 5m0s: down",
		},
		"a hint that reaches the deadline": {
			err: asksFor(time.Minute), deadline: time.Minute, reason: bide.Deadline, retryAt: time.Minute, gaveUp: true,
			message: "gave up after 1 attempt: a wait of 1m0s would reach the deadline: down",
		},
		"a backoff that reaches TotalTimeout": {
			option: bide.TotalTimeout(500 * time.Millisecond), err: errDown,
			reason: bide.Deadline, took: 200 * time.Millisecond, retryAt: never, gaveUp: true,
			message: "gave up after 2 attempts: a wait of 400ms would reach the deadline: down",
		},
		"TotalTimeout in an attempt": {
			option: bide.TotalTimeout(time.Second), err: errDown, attemptTakes: time.Hour,
			reason: bide.Deadline, took: time.Second, retryAt: never, gaveUp: true,
			message: "gave up after 1 attempt: TotalTimeout 1s is over: down",
		},
		"the deadline in an attempt": {
			err: context.DeadlineExceeded, deadline: time.Second, attemptTakes: time.Hour,
			reason: bide.Deadline, took: time.Second, retryAt: never,
			message: "gave up after 1 attempt: context deadline exceeded",
		},
		"a deadline that has passed": {
			deadline: -1, reason: bide.Deadline, retryAt: never,
			message: "gave up before the first attempt: context deadline exceeded",
		},
		"cancelled in an attempt": {
			err: errDown, cancel: time.Second, attemptTakes: time.Hour, reason: bide.Cancelled, took: time.Second, retryAt: never,
			message: "gave up after 1 attempt: context canceled: down",
		},
		"cancelled in a wait": {
			err: asksFor(time.Minute), cancel: time.Second, reason: bide.Cancelled, took: time.Second, retryAt: time.Minute,
			message: "gave up after 1 attempt: context canceled: down",
		},
		"cancelled already": {
			cancel: -1, reason: bide.Cancelled, retryAt: never,
			message: "gave up before the first attempt: context canceled",
		},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			start := time.Now()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if tt.cancel != 0 {
				time.AfterFunc(tt.cancel, cancel)
				synctest.Wait()
			}
			if tt.deadline != 0 {
				ctx, cancel = context.WithTimeout(ctx, tt.deadline)
				defer cancel()
			}

			_, err := run(&bide.Retrier[int]{Policy: exactPolicy(t, tt.option)}, ctx, func(ctx context.Context) (int, error) {
				select {
				case <-ctx.Done():
				case <-time.After(tt.attemptTakes):
				}
				return 0, tt.err
			})

			e := endingOf(t, err)
			expect(t, "reason", e.Reason, tt.reason)
			expect(t, "message", e.Error(), tt.message)
			expect(t, "took", time.Since(start), tt.took)
			expect(t, "GaveUp", e.GaveUp(), tt.gaveUp)
			if tt.attemptTakes == 0 {
				expect(t, "Waited", e.Waited, tt.took)
			}
			if tt.retryAt == never {
				expect(t, "RetryAt", e.RetryAt, time.Time{})
			} else {
				expect(t, "RetryAt", e.RetryAt.Sub(start), tt.retryAt)
			}
			expect(t, "is the last error", errors.Is(err, tt.err), e.Attempts > 0)
			expect(t, "is Canceled", errors.Is(err, context.Canceled), tt.reason == bide.Cancelled)
			expect(t, "is DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), tt.reason == bide.Deadline)
			expect(t, "is a timeout to net/url", (&url.Error{Err: err}).Timeout(), tt.reason == bide.Deadline)
		})
	}
}

func TestAnErrorKeepsTheFirstAndLatestErrorsAndWrapsTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errs []error
		for i := range 9 {
			errs = append(errs, &fs.PathError{Op: "open", Path: fmt.Sprint(i + 1), Err: os.ErrDeadlineExceeded})
		}
		_, err := bide.DoValue(t.Context(), exactPolicy(t, bide.MaxAttempts(9)), newScript(errs...).op)

		expectAll(t, "Errors", endingOf(t, err).Errors, []error{errs[0], errs[5], errs[6], errs[7], errs[8]})
		last, _ := errors.AsType[*fs.PathError](err)
		expect(t, "As", error(last), errs[8])
		expect(t, "is the first error", errors.Is(err, errs[0]), false)
		expect(t, "the last attempt timed out", os.IsTimeout(err), true)
	})
}

func TestAnErrorWrapsTheContextsCause(t *testing.T) {
	errShutdown := errors.New("shutting down")
	ctx, cancel := context.WithCancelCause(t.Context())
	err := bide.Do(ctx, nil, func(context.Context) error {
		cancel(errShutdown)
		return errDown
	})
	expect(t, "message", err.Error(), "gave up after 1 attempt: context canceled: shutting down: down")
	for _, target := range []error{errDown, errShutdown, context.Canceled} {
		expect(t, "is "+target.Error(), errors.Is(err, target), true)
	}
}

func TestAnErrorHoldsNoSecretYetWrapsTheOriginal(t *testing.T) {
	original := &url.Error{Op: "Get", URL: "https://me:hunter2@example.com/a?key=hunter2", Err: errDown}
	_, err := bide.DoValue(t.Context(), nil, newScript(bide.Permanent(original)).op)
	expect(t, "message", err.Error(), `gave up after 1 attempt: not retryable: Get "https://example.com/a?key=xxxxx": down`)
	expect(t, "is the original", errors.Is(err, original), true)
}
