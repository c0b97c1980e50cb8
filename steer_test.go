package bide_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

// An opinion is an error of the user's that says whether it is retryable.
type opinion struct {
	error
	retry bool
}

func (e opinion) Retryable() bool { return e.retry }
func (e opinion) Unwrap() error   { return e.error }

// A hinter is an error of the user's with a hint.
type hinter func() (time.Duration, bool)

func (hinter) Error() string                       { return "hinter" }
func (h hinter) RetryAfter() (time.Duration, bool) { return h() }

// An opaque error shows what it holds to errors.As alone.
type opaque struct{ error }

func (e opaque) As(target any) bool { return errors.As(e.error, target) }

func TestAnErrorSteersTheLoop(t *testing.T) {
	hinting := func(d time.Duration, ok bool) error { return hinter(func() (time.Duration, bool) { return d, ok }) }
	gaveUp := &bide.Error{Reason: bide.AttemptsSpent, Errors: []error{errDown}}
	refused := &bide.Error{Reason: bide.NotRetryable, Errors: []error{opinion{errDown, false}}}
	var stops []time.Duration
	for name, tt := range map[string]struct {
		err  error
		want []time.Duration
	}{
		"another context's error":      {context.Canceled, millis(200)},
		"Permanent, wrapped":           {fmt.Errorf("a: %w", bide.Permanent(errDown)), stops},
		"Permanent, behind As":         {opaque{bide.Permanent(errDown)}, stops},
		"RetryAfter, wrapped":          {fmt.Errorf("a: %w", asksFor(time.Second)), millis(1000)},
		"Permanent over RetryAfter":    {bide.Permanent(asksFor(time.Second)), stops},
		"RetryAfter over Permanent":    {bide.RetryAfter(bide.Permanent(errDown), time.Second), millis(1000)},
		"RetryAfter over an opinion":   {bide.RetryAfter(opinion{errDown, false}, time.Second), millis(1000)},
		"retryable":                    {opinion{errDown, true}, millis(200)},
		"not retryable":                {fmt.Errorf("a: %w", opinion{errDown, false}), stops},
		"the outer opinion":            {opinion{opinion{errDown, false}, true}, millis(200)},
		"an opinion over RetryAfter":   {opinion{asksFor(time.Second), false}, stops},
		"an opinion over Permanent":    {opinion{bide.Permanent(errDown), true}, stops},
		"an opinion over a free loop":  {opinion{refused, false}, stops},
		"an opinion over a spent loop": {opinion{gaveUp, true}, stops},
		"RetryAfter over a spent loop": {bide.RetryAfter(gaveUp, time.Second), millis(1000)},
		"its own hint":                 {opinion{hinting(time.Second, true), true}, millis(1000)},
		"no hint of its own":           {hinting(time.Second, false), millis(200)},
		"a hint that panics":           {hinter(func() (time.Duration, bool) { panic("boom") }), millis(200)},
		"joined hints":                 {errors.Join(asksFor(time.Second), asksFor(time.Minute), hinting(time.Second, true)), millis(60_000)},
		"joined with Permanent":        {errors.Join(asksFor(time.Second), bide.Permanent(errDown)), stops},
		"joined with a spent loop":     {errors.Join(refused, gaveUp), stops},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScript(tt.err, nil)
				_, _ = bide.DoValue(t.Context(), exactPolicy(t), s.op)
				expectAll(t, "waits", s.gaps(), tt.want)
			})
		})
	}
}

// A throttleOpinion is an error of the user's that says whether it is a throttle.
type throttleOpinion struct {
	error
	throttled bool
}

func (e throttleOpinion) Throttled() bool { return e.throttled }
func (e throttleOpinion) Unwrap() error   { return e.error }

func TestOnlyAThrottlesHintHoldsTheNextCall(t *testing.T) {
	hint := hinter(func() (time.Duration, bool) { return time.Minute, true })
	for name, tt := range map[string]struct {
		err  error
		held bool
	}{
		"a plain error":       {errDown, false},
		"RetryAfter":          {asksFor(time.Minute), true},
		"its own hint":        {hint, true},
		"said to be one":      {throttleOpinion{hint, true}, true},
		"said not to be one":  {throttleOpinion{hint, false}, false},
		"the outer word wins": {throttleOpinion{asksFor(time.Minute), false}, false},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			r := &bide.Retrier[int]{Policy: exactPolicy(t, bide.MaxAttempts(1)), Gate: new(gate.Gate)}
			s := newScript(tt.err, nil)
			for range 2 {
				_, _ = run(r, t.Context(), s.op)
			}
			expect(t, "held", s.gaps()[0] > 0, tt.held)
		})
	}
}

func TestMarksKeepNilAndTheMessage(t *testing.T) {
	expect(t, "Permanent(nil)", bide.Permanent(nil), nil)
	expect(t, "RetryAfter(nil)", bide.RetryAfter(nil, time.Second), nil)
	for _, err := range []error{bide.Permanent(errDown), asksFor(time.Second)} {
		expect(t, "message", err.Error(), "down")
		expect(t, "wrapped", errors.Unwrap(err), errDown)
	}
}

func TestStackedLoopsDoNotMultiplyAttempts(t *testing.T) {
	for reason, err := range map[bide.Reason]error{
		bide.AttemptsSpent: errDown,
		bide.WaitTooLong:   asksFor(time.Hour),
		bide.Deadline:      asksFor(time.Minute),
	} {
		inBothForms(t, string(reason), func(t *testing.T, run form) {
			s := newScript(err)
			var inner *bide.Error
			eager := &bide.Retrier[int]{RetryIf: func(int, error) bool { return true }}
			_, err := run(eager, t.Context(), func(ctx context.Context) (int, error) {
				return bide.DoValue(ctx, nil, func(ctx context.Context) (int, error) {
					_, err := bide.DoValue(ctx, exactPolicy(t, bide.TotalTimeout(time.Second)), s.op)
					inner, _ = errors.AsType[*bide.Error](err)
					return 0, fmt.Errorf("sdk: %w", err)
				})
			})

			outer := endingOf(t, err)
			expect(t, "attempts in all", len(s.began), inner.Attempts)
			expect(t, "reason", outer.Reason, reason)
			expect(t, "detail", outer.Detail, "an inner retry loop gave up")
			expect(t, "RetryAt", outer.RetryAt.Equal(inner.RetryAt), true)
			expect(t, "is the first cause", errors.Is(err, errDown), true)
		})
	}
}

func TestAnInnerNotRetryableLeavesTheOuterLoopFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(bide.Permanent(errDown), opinion{errDown, false}, nil)
		attempts, err := bide.DoValue(t.Context(), nil, func(ctx context.Context) (int, error) {
			return bide.DoValue(ctx, nil, s.op)
		})
		expect(t, "attempts", attempts, 3)
		expect(t, "error", err, nil)
	})
}

func TestAnInnerLoopCutByTheOuterAttemptsTimeoutIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := bide.Do(t.Context(), exactPolicy(t, bide.AttemptTimeout(time.Second)), func(ctx context.Context) error {
			return bide.Do(ctx, nil, func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			})
		})
		expect(t, "outer attempts", endingOf(t, err).Attempts, 3)
	})
}
