// Package callstart carries what is settled of a call before it reaches a front: when
// it began, as it does early in a pipeline, and whose limit it counts against.
package callstart

import (
	"context"
	"net/http"
	"time"
)

// The key holds the Transport, so that another call made with the same context,
// such as a token refresh, keeps its own start.
type key struct{ transport http.RoundTripper }

// With records that the call which is on its way to transport began at start.
func With(ctx context.Context, transport http.RoundTripper, start time.Time) context.Context {
	return context.WithValue(ctx, key{transport}, start)
}

// Of returns the time that [With] recorded for transport, or the zero time.
func Of(ctx context.Context, transport http.RoundTripper) time.Time {
	start, _ := ctx.Value(key{transport}).(time.Time)
	return start
}

type gateKey struct{}

// WithGateKey records the key by which the gate is to tell ctx's calls from others.
func WithGateKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, gateKey{}, key)
}

// GateKey returns the key that [WithGateKey] recorded, if it did.
func GateKey(ctx context.Context) (string, bool) {
	key, ok := ctx.Value(gateKey{}).(string)
	return key, ok
}
