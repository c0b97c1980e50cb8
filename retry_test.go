package bide_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

func TestASuccessEndsTheCallWithItsResult(t *testing.T) {
	inBothForms(t, "second attempt", func(t *testing.T, run form) {
		result, err := run(new(bide.Retrier[int]), t.Context(), newScript(errDown, nil, errDown).op)
		expect(t, "result", result, 2)
		expect(t, "error", err, nil)
	})
}

func TestASuccessIsKeptThoughTheCallerHasJustLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	result, err := bide.DoValue(ctx, nil, func(context.Context) (int, error) {
		cancel()
		return 7, nil
	})
	expect(t, "result", result, 7)
	expect(t, "error", err, nil)
}

func TestRetryIfDecides(t *testing.T) {
	for name, tt := range map[string]struct {
		err      error
		retry    bool
		attempts int
		reason   bide.Reason
	}{
		"to keep a result":          {nil, false, 1, ""},
		"to retry a result":         {nil, true, 3, bide.AttemptsSpent},
		"to keep an error":          {asksFor(time.Second), false, 1, bide.NotRetryable},
		"over the error's opinion":  {opinion{errDown, false}, true, 3, bide.AttemptsSpent},
		"but not against Permanent": {bide.Permanent(errDown), true, 1, bide.NotRetryable},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			r := &bide.Retrier[int]{RetryIf: func(int, error) bool { return tt.retry }}
			attempts, err := run(r, t.Context(), newScript(tt.err).op)
			expect(t, "attempts", attempts, tt.attempts)
			var reason bide.Reason
			if err != nil {
				reason = endingOf(t, err).Reason
			}
			expect(t, "reason", reason, tt.reason)
		})
	}
}

func TestEachResultIsEitherReleasedOnceOrReturned(t *testing.T) {
	for name, tt := range map[string]struct {
		errs     []error
		released []int
		returned int
	}{
		"success":             {[]error{errDown, errDown, nil}, []int{1, 2}, 3},
		"attempts spent":      {[]error{errDown}, []int{1, 2}, 3},
		"not retryable":       {[]error{errDown, bide.Permanent(errDown)}, []int{1}, 2},
		"wait too long":       {[]error{errDown, asksFor(time.Hour)}, []int{1}, 2},
		"cancelled in a wait": {[]error{errDown, asksFor(time.Minute)}, []int{1, 2}, 0},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(time.Second, cancel).Stop()
			s := newScript(tt.errs...)
			var released []int
			r := &bide.Retrier[int]{Release: func(n int) {
				released = append(released, n)
				expect(t, "released after", time.Since(s.began[n-1]), 0)
			}}
			returned, _ := run(r, ctx, s.op)
			expectAll(t, "released", released, tt.released)
			expect(t, "returned", returned, tt.returned)
		})
	}
}

func TestAZeroResultIsReleasedUnlessItCameWithAnError(t *testing.T) {
	for err, want := range map[error]int{nil: 2, errDown: 0} {
		released := 0
		r := bide.Retrier[[]byte]{
			Policy:  exactPolicy(t, bide.InitialDelay(0)),
			RetryIf: func([]byte, error) bool { return true },
			Release: func([]byte) { released++ },
		}
		_, _ = r.Do(t.Context(), func(context.Context) ([]byte, error) { return nil, err })
		expect(t, "releases", released, want)
	}
}

func TestAResultMayOutliveACallWithoutTimeouts(t *testing.T) {
	ctx, _ := bide.DoValue(t.Context(), nil, func(ctx context.Context) (context.Context, error) { return ctx, nil })
	expect(t, "the attempt's context", ctx.Err(), nil)
}

func TestAnOperationsPanicReachesTheCaller(t *testing.T) {
	defer func() { expect(t, "panic", recover(), "boom") }()
	_ = bide.Do(t.Context(), nil, func(context.Context) error { panic("boom") })
}

func TestConcurrentCallsOfOneRetrierKeepApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &bide.Retrier[int]{Policy: exactPolicy(t)}
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				own := errors.New("own")
				s := newScript(own)
				_, err := r.Do(t.Context(), s.op)
				expectAll(t, "waits", s.gaps(), millis(200, 400))
				expect(t, "has its own error", errors.Is(err, own), true)
			})
		}
		wg.Wait()
	})
}
