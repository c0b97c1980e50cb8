package bide_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

const year = 365 * 24 * time.Hour

func TestTheDefaultsArePinned(t *testing.T) {
	expect(t, "MaxFailures", bide.DefaultMaxFailures, 3)
	expect(t, "InitialDelay", bide.DefaultInitialDelay, 200*time.Millisecond)
	expect(t, "MaxDelay", bide.DefaultMaxDelay, 8*time.Second)
	expect(t, "Multiplier", bide.DefaultMultiplier, 2)
	expect(t, "Jitter", bide.DefaultJitter, 0.2)
	expect(t, "MaxWait", bide.DefaultMaxWait, 5*time.Minute)
}

func TestNilZeroAndNewPoliciesFollowTheDefaults(t *testing.T) {
	made, _ := bide.NewPolicy(bide.Option{})
	for name, policy := range map[string]*bide.Policy{"nil": nil, "zero": {}, "new": made} {
		inBothForms(t, name, func(t *testing.T, run form) {
			r := &bide.Retrier[int]{Policy: policy}
			var first, second []time.Duration
			for range 200 {
				s := newScript(errDown)
				attempts, _ := run(r, t.Context(), s.op)
				if attempts != 3 {
					t.Fatalf("%d attempts, want 3", attempts)
				}
				first, second = append(first, s.gaps()[0]), append(second, s.gaps()[1])
			}
			for base, waits := range map[time.Duration][]time.Duration{200 * time.Millisecond: first, 400 * time.Millisecond: second} {
				low, high := slices.Min(waits), slices.Max(waits)
				if low < base-base/10 || low > base-base/20 || high < base+base/20 || high > base+base/10 {
					t.Errorf("waits from %v to %v, want them spread over %v ±10%%", low, high, base)
				}
			}

			_, err := run(r, t.Context(), newScript(asksFor(5*time.Minute), nil).op)
			expect(t, "a hint of MaxWait", err, nil)
			_, err = run(r, t.Context(), newScript(asksFor(5*time.Minute+1), nil).op)
			expect(t, "a longer hint", endingOf(t, err).Reason, bide.WaitTooLong)

			_, _ = run(r, t.Context(), func(ctx context.Context) (int, error) {
				_, limited := ctx.Deadline()
				expect(t, "has a timeout", limited, false)
				return 0, nil
			})
		})
	}
}

func TestABadOptionIsRefusedByNameAndValue(t *testing.T) {
	cases := map[string][]bide.Option{
		"bide: MaxAttempts(0): must be at least 1":              {bide.MaxAttempts(0)},
		"bide: MaxAttempts(-1): must be at least 1":             {bide.MaxAttempts(-1), bide.MaxAttempts(2)},
		"bide: Multiplier(0.5): must be finite and at least 1":  {bide.Multiplier(0.5)},
		"bide: Multiplier(NaN): must be finite and at least 1":  {bide.Multiplier(math.NaN())},
		"bide: Multiplier(+Inf): must be finite and at least 1": {bide.Multiplier(math.Inf(1))},
		"bide: Jitter(-0.1): must be from 0 to 1":               {bide.Jitter(-0.1)},
		"bide: Jitter(20): must be from 0 to 1":                 {bide.Jitter(20)},
		"bide: Jitter(NaN): must be from 0 to 1":                {bide.Jitter(math.NaN())},
		"bide: Jitter(+Inf): must be from 0 to 1":               {bide.Jitter(math.Inf(1))},
		"bide: OnEvent(nil): needs a function":                  {bide.OnEvent(nil)},
		"bide: CallContext(nil): needs a function":              {bide.CallContext(nil)},

		"bide: InitialDelay(2s): must not be over MaxDelay(1s)": {bide.MaxDelay(time.Second), bide.InitialDelay(2 * time.Second)},

		"bide: MaxAttempts(0): must be at least 1\nbide: Jitter(2): must be from 0 to 1": {bide.MaxAttempts(0), bide.Jitter(2)},
	}
	for name, option := range map[string]func(time.Duration) bide.Option{
		"InitialDelay": bide.InitialDelay, "MaxDelay": bide.MaxDelay, "MaxWait": bide.MaxWait,
		"TotalTimeout": bide.TotalTimeout, "AttemptTimeout": bide.AttemptTimeout,
	} {
		for _, d := range []time.Duration{-1, year + 1} {
			cases[fmt.Sprintf("bide: %s(%v): must be from 0 to 365 days", name, d)] = []bide.Option{option(d)}
		}
		exactPolicy(t, option(0))
		exactPolicy(t, option(year))
	}
	exactPolicy(t, bide.MaxAttempts(1), bide.Multiplier(1), bide.Jitter(1), bide.Logger(nil))

	for want, options := range cases {
		policy, err := bide.NewPolicy(options...)
		expect(t, "error", fmt.Sprint(err), want)
		expect(t, "policy", policy, nil)
	}
}

func TestWithLeavesItsParentAndSiblingsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard string
		hook := func(name string) bide.Option {
			return bide.OnEvent(func(_ context.Context, e bide.Event) {
				if e.Kind == bide.EventEnd {
					heard += fmt.Sprint(name, e.Attempt, " ")
				}
			})
		}
		// Three hooks leave room for a fourth in their slice.
		parent := exactPolicy(t, bide.MaxAttempts(2), hook("p"), hook("q"), hook("r"))
		a, _ := parent.With(hook("a"), bide.MaxAttempts(1))
		b, _ := parent.With(hook("b"))
		for policy, want := range map[*bide.Policy]string{parent: "p2 q2 r2 ", a: "p1 q1 r1 a1 ", b: "p2 q2 r2 b2 "} {
			heard = ""
			_, _ = bide.DoValue(t.Context(), policy, newScript(errDown).op)
			expect(t, "hooks", heard, want)
		}
	})
}

func TestWithRemembersWhichDelaysWereGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := exactPolicy(t, bide.InitialDelay(time.Second)).With(bide.MaxDelay(time.Millisecond))
		expect(t, "error", fmt.Sprint(err), "bide: InitialDelay(1s): must not be over MaxDelay(1ms)")

		// The default that yielded to the parent's cap comes back.
		policy, _ := exactPolicy(t, bide.MaxDelay(time.Millisecond)).With(bide.MaxDelay(time.Second))
		s := newScript(errDown)
		_, _ = bide.DoValue(t.Context(), policy, s.op)
		expectAll(t, "waits", s.gaps(), millis(200, 400))
	})
}
