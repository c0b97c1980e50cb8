// Package callstart tells a Transport that a call began before it was reached,
// as it does in a pipeline, so that TotalTimeout counts from there.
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
