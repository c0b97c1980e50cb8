package bide_test

import (
	"context"
	"testing"

	"github.com/bide-go/bide"
)

func TestCallThatSucceedsAllocatesNothing(t *testing.T) {
	ctx, policy, calls := t.Context(), exactPolicy(t, bide.MaxAttempts(5)), 0
	op := func(context.Context) error { calls++; return ctx.Err() }
	valueOp := func(context.Context) (int, error) { calls++; return calls, ctx.Err() }
	allocs := testing.AllocsPerRun(100, func() {
		_ = bide.Do(ctx, nil, op)
		_, _ = bide.DoValue(ctx, policy, valueOp)
	})
	if allocs != 0 || calls != 202 {
		t.Errorf("%v allocations in %d calls, want none in 202", allocs, calls)
	}
}
