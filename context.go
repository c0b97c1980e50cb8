package bide

import (
	"context"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/limit"
)

// WithPriority returns a context whose calls have priority n in a gate's
// queue. A higher priority goes first; the default is 0. A low one is delayed, but not
// for ever: the oldest call gets every tenth turn once it has waited 10 seconds.
func WithPriority(ctx context.Context, n int) context.Context {
	d := *admit.DemandOf(ctx)
	d.Priority = n
	return admit.WithDemand(ctx, d)
}

// WithCost returns a context whose attempts each take n from the server's quota, and from
// a [gate.CostRate], in their unit: tokens, points or bytes.
// The default is 1, which is also the least. A quota that counts requests still counts 1.
func WithCost(ctx context.Context, n int) context.Context {
	d := *admit.DemandOf(ctx)
	n = max(n, 1)
	d.Cost, d.Estimate = limit.Cost{Units: n, Tokens: n, Input: n, Output: 1}, nil
	return admit.WithDemand(ctx, d)
}

// WithGateKey returns a context whose calls use key in place of their [Retrier]'s Key or, in
// HTTP and gRPC, their credential, so that each tenant can have its own limits.
func WithGateKey(ctx context.Context, key string) context.Context {
	return callstart.WithGateKey(ctx, key)
}

type attemptKey struct{}

// AttemptNumber returns the number of the attempt that ctx was given to, counted from 1.
// It is for the operation of [Do], [DoValue] or a [Retrier], and is 1 anywhere else.
func AttemptNumber(ctx context.Context) int {
	if n, ok := ctx.Value(attemptKey{}).(int); ok {
		return n
	}
	return 1
}
