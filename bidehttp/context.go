package bidehttp

import (
	"context"

	"github.com/bide-go/bide"
)

// overrides are the settings of one call. They share a context value, so that a
// call without any costs one look-up.
type overrides struct {
	policy    *bide.Policy
	hasPolicy bool
	resend    bool
}

type overridesKey struct{}

// WithPolicy makes the requests that carry the returned context follow policy in
// place of their Transport's; nil is the defaults. The hooks are policy's too, so
// derive it with [bide.Policy.With] to keep the Transport's.
func WithPolicy(ctx context.Context, policy *bide.Policy) context.Context {
	o := overridesOf(ctx)
	o.policy, o.hasPolicy = policy, true
	return context.WithValue(ctx, overridesKey{}, o)
}

// WithGateKey is [bide.WithGateKey]: the gate tells requests apart by key in place of
// their credential. Use it for a tenant whose credential is added by Base. Only a
// digest of key is kept.
func WithGateKey(ctx context.Context, key string) context.Context {
	return bide.WithGateKey(ctx, key)
}

// WithResend consents to sending a request again although the server may have
// run it, as for a POST that only reads.
func WithResend(ctx context.Context) context.Context {
	o := overridesOf(ctx)
	o.resend = true
	return context.WithValue(ctx, overridesKey{}, o)
}

func overridesOf(ctx context.Context) overrides {
	o, _ := ctx.Value(overridesKey{}).(overrides)
	return o
}
