package wire

import (
	"context"
	"time"
)

type dueKey struct{}

// WithTimeout tells the steps of a chain, or a [ModelAPI], that the attempt under ctx has only so long to
// return its response. A deadline would say it too, but would go on to end the body.
func (r Route) WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	if !r.chained && r.Models == nil || timeout <= 0 {
		return ctx
	}
	if left, ok := TimeLeft(ctx); ok && left < timeout {
		return ctx
	}
	return context.WithValue(ctx, dueKey{}, time.Now().Add(timeout))
}

// TimeLeft returns what is left of the time that [Route.WithTimeout] gave, if it gave any.
func TimeLeft(ctx context.Context) (time.Duration, bool) {
	due, ok := ctx.Value(dueKey{}).(time.Time)
	return time.Until(due), ok
}
