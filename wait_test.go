package bide_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

func TestWaitsFollowTheFormula(t *testing.T) {
	type options = []bide.Option
	oneSecondCap := bide.MaxDelay(time.Second)
	for name, tt := range map[string]struct {
		options options
		err     error
		want    []time.Duration
	}{
		"doubling to the cap":      {options{bide.InitialDelay(100 * time.Millisecond), oneSecondCap}, errDown, millis(100, 200, 400, 800, 1000, 1000)},
		"the defaults":             {nil, errDown, millis(200, 400, 800, 1600, 3200, 6400, 8000, 8000)},
		"a fixed delay":            {options{bide.Multiplier(1)}, errDown, millis(200, 200, 200)},
		"a fractional multiplier":  {options{bide.Multiplier(1.5)}, errDown, millis(200, 300, 450)},
		"no initial delay":         {options{bide.InitialDelay(0)}, errDown, millis(0, 0)},
		"a cap of zero":            {options{bide.MaxDelay(0)}, errDown, millis(0, 0)},
		"the default start yields": {options{bide.MaxDelay(50 * time.Millisecond)}, errDown, millis(50, 50)},
		"the default cap yields":   {options{bide.InitialDelay(time.Minute)}, errDown, millis(60_000, 60_000)},
		"MaxWait spares backoff":   {options{bide.MaxWait(0)}, errDown, millis(200, 400)},

		"a hint is a floor":        {nil, asksFor(500 * time.Millisecond), millis(500, 500, 800)},
		"a hint passes the cap":    {options{oneSecondCap}, asksFor(41 * time.Second), millis(41_000, 41_000)},
		"a hint of zero backs off": {nil, asksFor(0), millis(200, 400)},
		"a negative hint too":      {nil, asksFor(-time.Hour), millis(200, 400)},
		"a capped hint":            {options{oneSecondCap, bide.CapHints()}, asksFor(time.Hour), millis(1000, 1000)},
		"a hint under the cap":     {options{oneSecondCap, bide.CapHints()}, asksFor(700 * time.Millisecond), millis(700, 700, 800)},
		"a hint of just the cap":   {options{oneSecondCap, bide.CapHints(), bide.Jitter(1)}, asksFor(time.Second), millis(1000, 1000)},

		"jitter over MaxWait":      {options{bide.Jitter(1), bide.MaxWait(time.Minute)}, asksFor(time.Minute), millis(60_000)},
		"jitter over the deadline": {options{bide.Jitter(1), bide.TotalTimeout(time.Minute + 1)}, asksFor(time.Minute), millis(60_000)},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			s := newScript(tt.err)
			policy := exactPolicy(t, append(tt.options, bide.MaxAttempts(len(tt.want)+1))...)
			_, err := run(&bide.Retrier[int]{Policy: policy}, t.Context(), s.op)
			expectAll(t, "waits", s.gaps(), tt.want)
			expect(t, "reason", endingOf(t, err).Reason, bide.AttemptsSpent)
		})
	}
}

func TestAHintFunctionSetsTheFloor(t *testing.T) {
	found := func(int, error) (time.Duration, bool) { return time.Minute, true }
	absent := func(int, error) (time.Duration, bool) { return time.Minute, false }
	panics := func(int, error) (time.Duration, bool) { panic("boom") }
	for name, tt := range map[string]struct {
		hint   func(int, error) (time.Duration, bool)
		err    error
		option bide.Option
		want   []time.Duration
	}{
		"found":                       {hint: found, err: errDown, want: millis(60_000, 60_000)},
		"found in a result":           {hint: found, want: millis(60_000, 60_000)},
		"found, and in the error too": {hint: found, err: asksFor(time.Hour), want: millis(60_000, 60_000)},
		"capped":                      {hint: found, option: bide.CapHints(), want: millis(8000, 8000)},
		"absent":                      {hint: absent, want: millis(200, 400)},
		"absent, but in the error":    {hint: absent, err: asksFor(time.Second), want: millis(1000, 1000)},
		"panicking":                   {hint: panics, want: millis(200, 400)},
		"panicking, but in the error": {hint: panics, err: asksFor(time.Second), want: millis(1000, 1000)},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			s := newScript(tt.err)
			r := &bide.Retrier[int]{Policy: exactPolicy(t, tt.option), Hint: tt.hint, RetryIf: func(int, error) bool { return true }}
			_, _ = run(r, t.Context(), s.op)
			expectAll(t, "waits", s.gaps(), tt.want)
		})
	}
}

func TestAWaitCountsFromTheEndOfTheAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(asksFor(10*time.Second), nil)
		r := bide.Retrier[int]{Policy: exactPolicy(t), Release: func(int) { time.Sleep(time.Second) }}
		_, _ = r.Do(t.Context(), func(ctx context.Context) (int, error) {
			defer time.Sleep(3 * time.Second)
			return s.op(ctx)
		})
		expectAll(t, "from start to start", s.gaps(), millis(13_000))
	})
}

func TestAnAttemptsTimeoutIsRetriedAndCutToTheTotal(t *testing.T) {
	inBothForms(t, "hanging", func(t *testing.T, run form) {
		policy := exactPolicy(t, bide.MaxAttempts(9), bide.AttemptTimeout(time.Second), bide.TotalTimeout(3*time.Second))
		var took []time.Duration
		_, err := run(&bide.Retrier[int]{Policy: policy}, t.Context(), func(ctx context.Context) (int, error) {
			began := time.Now()
			<-ctx.Done()
			took = append(took, time.Since(began))
			return 0, ctx.Err()
		})
		expectAll(t, "attempts", took, millis(1000, 1000, 400))
		expect(t, "reason", endingOf(t, err).Reason, bide.Deadline)
	})
}
