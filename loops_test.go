package bide_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

// times returns an operation that runs ops over and over, n times in all, and then succeeds.
func times(n int, ops ...operation) operation {
	return byAttempt(append(slices.Repeat(ops, n)[:n], takes(0, nil))...)
}

func TestWhatEndsALongLoop(t *testing.T) {
	type options = []bide.Option
	fails, polls, asks := takes(0, errDown), takes(0, bide.NotReady(10*time.Second)), takes(0, asksFor(10*time.Second))
	spent := &bide.Error{Reason: bide.AttemptsSpent}
	hour, healthy := bide.TotalTimeout(time.Hour), bide.HealthyAfter(time.Minute)
	for name, c := range map[string]struct {
		options options
		op      operation
		want    string
	}{
		"MaxFailures":                 {options{bide.MaxFailures(5)}, fails, "attempts spent: 5 in 3s"},
		"MaxAttempts lifts it":        {options{bide.MaxAttempts(5)}, fails, "attempts spent: 5 in 3s"},
		"both, failures first":        {options{bide.MaxFailures(2), bide.MaxAttempts(5)}, fails, "attempts spent: 2 in 200ms"},
		"both, in the other order":    {options{bide.MaxAttempts(5), bide.MaxFailures(2)}, fails, "attempts spent: 2 in 200ms"},
		"both, attempts first":        {options{bide.MaxFailures(2), bide.MaxAttempts(5)}, polls, "attempts spent: 5 in 40s"},
		"a throttle without a gate":   {nil, asks, "attempts spent: 3 in 20s"},
		"Forever":                     {options{bide.MaxAttempts(2), bide.Forever()}, times(1000, fails), "success: 1001 in 2h12m44.6s"},
		"Forever, a long hint":        {options{bide.Forever()}, times(2, takes(0, asksFor(time.Hour))), "success: 3 in 2h0m0s"},
		"Forever, with MaxWait":       {options{bide.Forever(), bide.MaxWait(time.Minute)}, asks, "wait too long: 7 in 1m0s"},
		"Forever, with a timeout":     {options{bide.Forever(), bide.TotalTimeout(time.Second)}, fails, "deadline: 3 in 600ms"},
		"Forever, told to stop":       {options{bide.Forever()}, takes(0, bide.Permanent(errDown)), "not retryable: 1 in 0s"},
		"Forever, around a loop":      {options{bide.Forever()}, times(2, takes(0, spent)), "success: 3 in 600ms"},
		"Forever, a Permanent loop":   {options{bide.Forever()}, takes(0, errors.Join(bide.Permanent(errDown), spent)), "not retryable: 1 in 0s"},
		"Forever, a cost too high":    {options{bide.Forever()}, takes(0, &bide.Error{Reason: bide.TooCostly}), "too costly: 1 in 0s"},
		"Forever, RetryIf refuses":    {options{bide.Forever(), bide.RetryIf(func(error) bool { return false })}, takes(0, spent), "not retryable: 1 in 0s"},
		"a poller":                    {options{hour}, times(300, polls), "success: 301 in 50m0s"},
		"a poller's timeout":          {options{hour}, polls, "deadline: 360 in 59m50s"},
		"a poller by hints":           {options{hour, bide.MaxAttempts(1000)}, times(300, asks), "success: 301 in 50m0s"},
		"a poller with no timeout":    {nil, times(300, polls), "success: 301 in 50m0s"},
		"a poller with MaxWait":       {options{hour, bide.MaxWait(time.Minute)}, polls, "wait too long: 7 in 1m0s"},
		"a poller backs off":          {nil, times(4, takes(0, bide.NotReady(0))), "success: 5 in 3s"},
		"a poller keeps its period":   {options{bide.MaxAttempts(100)}, times(20, takes(0, bide.NotReady(time.Second))), "success: 21 in 20s"},
		"a poller's stray failures":   {nil, times(30, polls, fails, fails), "success: 31 in 1m46s"},
		"a poller's outage":           {nil, byAttempt(polls, fails), "attempts spent: 4 in 10.6s"},
		"a wrapped NotReady":          {nil, times(5, takes(0, fmt.Errorf("job: %w", bide.NotReady(time.Second)))), "success: 6 in 5s"},
		"healthy runs":                {options{healthy}, times(10, takes(time.Minute, errDown), fails), "success: 11 in 5m3s"},
		"short runs":                  {options{healthy}, takes(59*time.Second, errDown), "attempts spent: 3 in 2m57.6s"},
		"a hang is not a healthy run": {options{healthy, bide.AttemptTimeout(time.Minute)}, times(9, takes(time.Hour, nil)), "attempts spent: 3 in 3m0.6s"},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			start, reason := time.Now(), bide.Reason("success")
			attempts, err := run(&bide.Retrier[int]{Policy: exactPolicy(t, c.options...)}, t.Context(), c.op)
			if err != nil {
				reason, attempts = endingOf(t, err).Reason, endingOf(t, err).Attempts
			}
			expect(t, "ending", fmt.Sprintf("%s: %d in %v", reason, attempts, time.Since(start)), c.want)
		})
	}
}

func TestAPollerHoldsNobodyAtAGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := bide.Retrier[int]{Gate: newGate(t)}, time.Now()
		poller := r.Go(t.Context(), times(200, takes(0, bide.NotReady(time.Minute))))
		synctest.Wait()
		_, _ = r.Do(t.Context(), takes(0, nil))
		expect(t, "another caller's wait", time.Since(start), 0)
		_, err := poller.Wait()
		expect(t, "the poller's error", err, nil)
	})
}

func TestRetryIfSaysWhichErrorsDoRetries(t *testing.T) {
	other := errors.New("other")
	policy := exactPolicy(t, bide.MaxAttempts(3), bide.RetryIf(func(err error) bool {
		e, ok := errors.AsType[*apiError](err)
		return errors.Is(err, errDown) || ok && e.code == 409
	}))
	for err, attempts := range map[error]int{
		errDown: 3, fmt.Errorf("query: %w", errDown): 3, other: 1, &apiError{code: 409}: 3, &apiError{code: 500}: 1,
		bide.Permanent(errDown): 1, bide.RetryAfter(other, 0): 3, bide.NotReady(0): 3,
	} {
		synctest.Test(t, func(t *testing.T) {
			_, got := bide.DoValue(t.Context(), policy, takes(0, err))
			expect(t, "attempts at "+err.Error(), endingOf(t, got).Attempts, attempts)
		})
	}
	synctest.Test(t, func(t *testing.T) {
		r := bide.Retrier[int]{Policy: policy, RetryIf: func(_ int, err error) bool { return errors.Is(err, other) }}
		_, err := r.Do(t.Context(), byAttempt(takes(0, other), takes(0, errDown)))
		expect(t, "attempts under a Retrier's own RetryIf", endingOf(t, err).Attempts, 2)
	})
}

func TestAttemptNumberIsThatOfTheInnermostLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := []int{bide.AttemptNumber(t.Context())}
		_ = bide.Do(t.Context(), nil, func(ctx context.Context) error {
			inner, _ := bide.DoValue(ctx, nil, takes(0, nil))
			numbers = append(numbers, 10*bide.AttemptNumber(ctx)+inner)
			return errDown
		})
		expectAll(t, "numbers", numbers, []int{1, 11, 21, 31})
	})
}

func TestACallNamesItsGateKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var target string
		r := bide.Retrier[int]{Gate: newGate(t), Key: "db", Policy: exactPolicy(t, bide.OnEvent(func(_ context.Context, e bide.Event) { target = e.Target }))}
		noisy := bide.WithGateKey(t.Context(), "noisy")
		for range 10 { // which proves the hold
			_, _ = r.Do(noisy, takes(0, asksFor(time.Hour)))
		}
		expect(t, "the events' target", target, "noisy")

		_, err := r.Do(noisy, takes(0, nil))
		expect(t, "the same key", endingOf(t, err).Reason, bide.WaitTooLong)
		for _, ctx := range []context.Context{t.Context(), bide.WithGateKey(t.Context(), "quiet")} {
			_, err = r.Do(ctx, takes(0, nil))
			expect(t, "another key", err, nil)
		}
	})
}
