package main

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/sethvargo/go-retry"

	"github.com/bide-go/bide"
)

// A loop retries op with a fixed wait, or at the library's defaults if that is 0.
type loop func(ctx context.Context, wait time.Duration, op func() error) error

var loops = []struct {
	library string
	run     loop
}{
	{libBide, func(ctx context.Context, wait time.Duration, op func() error) error {
		var policy *bide.Policy
		if wait > 0 {
			policy = must(bide.NewPolicy(bide.InitialDelay(wait), bide.MaxDelay(wait)))
		}
		return bide.Do(ctx, policy, func(context.Context) error { return op() })
	}},
	{libFailsafe, func(ctx context.Context, wait time.Duration, op func() error) error {
		return failsafe.With(retrypolicy.NewBuilder[any]().WithDelay(wait).Build()).WithContext(ctx).Run(op)
	}},
	{libCenkalti, func(ctx context.Context, wait time.Duration, op func() error) error {
		var options []backoff.RetryOption
		if wait > 0 {
			options = append(options, backoff.WithBackOff(backoff.NewConstantBackOff(wait)))
		}
		return errorOf(backoff.Retry(ctx, func() (int, error) { return 0, op() }, options...))
	}},
	{libSethvargo, func(ctx context.Context, wait time.Duration, op func() error) error {
		b := sethvargoReadme()
		if wait > 0 {
			b = retry.NewConstant(wait)
		}
		return retry.Do(ctx, b, func(context.Context) error { return retry.RetryableError(op()) })
	}},
}

var errBusy = errors.New("busy")

var loopProbes = []struct {
	situation string
	run       func(context.Context, loop) string
}{
	{"It always fails", func(ctx context.Context, run loop) string {
		ctx, stop := abandonAfter(ctx, watch)
		defer stop()
		runs := 0
		_ = run(ctx, 0, func() error { runs++; return errBusy }) // it cannot succeed
		if ctx.Err() != nil {
			return "still retrying"
		}
		return "runs " + times(runs)
	}},
	{"A wait of 30 s, with 5 s to the deadline", func(ctx context.Context, run loop) string {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_ = run(ctx, 30*time.Second, func() error { return errBusy }) // it cannot succeed
		if ctx.Err() != nil {
			return "sleeps, then fails"
		}
		return "gives up at once"
	}},
	{"Cancelled in a wait, `errors.Is` finds", func(ctx context.Context, run loop) string {
		ctx, stop := abandonAfter(ctx, time.Second)
		defer stop()
		err := run(ctx, 30*time.Second, func() error { return errBusy })
		switch cancelled, busy := errors.Is(err, context.Canceled), errors.Is(err, errBusy); {
		case cancelled && busy:
			return "the context's error and the last failure"
		case cancelled:
			return "the context's error"
		case busy:
			return "the last failure"
		}
		return "neither error"
	}},
	{"Cancelled before the call", func(ctx context.Context, run loop) string {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		runs := 0
		_ = run(ctx, 0, func() error { runs++; return errBusy }) // it cannot succeed
		if runs == 0 {
			return "does not run"
		}
		return "runs " + times(runs)
	}},
}

func probeLoops(ctx context.Context) grid {
	var g grid
	for _, p := range loopProbes {
		g.situations = append(g.situations, p.situation)
	}
	for _, l := range loops {
		g.libraries = append(g.libraries, l.library)
	}
	g.fill(ctx, func(situation, library int) finding {
		return finding{words: loopProbes[situation].run(ctx, loops[library].run)}
	})
	return g
}
