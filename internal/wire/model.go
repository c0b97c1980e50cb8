package wire

import (
	"context"
	"net/http"
	"time"
)

// A ModelAPI is the base of a Transport that calls a model API. It tells that Transport
// what only a reader of prompts and answers can know. No field may be nil.
type ModelAPI struct {
	http.RoundTripper

	// IsPrompt reports whether req only asks for an answer, and so may be sent again
	// after a failure that left none.
	IsPrompt func(req *http.Request) bool

	// ErrorIn returns the error, in JSON, that a 200 reports before any content; nil if
	// there is none. It runs within the attempt's time, which [TimeLeft] gives for req's
	// context. It may read ahead, but must leave resp.Body whole.
	ErrorIn func(req *http.Request, resp *http.Response) []byte

	// WithModel returns one attempt's request, which it may change, as it goes to a target
	// that names its own model. It takes over req.Body, and closes it if it fails.
	WithModel func(req *http.Request, model string) (*http.Request, error)
}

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
