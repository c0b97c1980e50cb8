package bideotel

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
)

// trace puts e in the call's span.
func (c *call) trace(e *bide.Event) {
	if !c.span.IsRecording() {
		return
	}
	addEvent := func(name string, attrs ...attribute.KeyValue) {
		c.span.AddEvent("bide."+snakeCase(name), trace.WithAttributes(append(attrs, attemptKey.Int(e.Attempt))...))
	}
	attrs := describe(e)
	switch e.Kind {
	case bide.EventAttempt:
		if e.Wait > 0 {
			addEvent(string(e.Kind), append(attrs, waitKey.Float64(e.Wait.Seconds()))...)
		}
		if e.Target != c.target { // a pool has chosen another
			addEvent("target", appendText(nil, targetKey, e.Target)...)
		}
		return
	case bide.EventEnd:
		c.traceEnd(e, attrs)
		return
	case bide.EventFailover:
		attrs = appendText(attrs, targetKey, e.Target)
	case bide.EventWait:
		attrs = append(attrs, causeOf(e), waitKey.Float64(e.Wait.Seconds()))
		if isQueued(e) {
			attrs = append(attrs, aheadKey.Int(e.Ahead))
		}
	}
	addEvent(string(e.Kind), attrs...)
}

func (c *call) traceEnd(e *bide.Event, attrs []attribute.KeyValue) {
	attrs = append(attrs, outcomeKey.String(outcome(e.Reason)), attemptsKey.Int(e.Attempt), waitedKey.Float64(e.Waited.Seconds()))
	attrs = appendText(attrs, targetKey, e.Target) // in a pool, the one that had the last word
	attrs = appendText(attrs, modelKey, e.Model)
	// A caller that leaves has met no failure.
	if e.Reason != "" && e.Reason != bide.Cancelled {
		attrs = append(attrs, semconv.ErrorTypeKey.String(outcome(e.Reason)))
		c.span.SetStatus(codes.Error, validText(string(e.Reason)))
	}
	c.span.SetAttributes(attrs...)
}

// describe returns what the latest attempt met, and the limit that e is about.
func describe(e *bide.Event) []attribute.KeyValue {
	attrs := appendText(nil, quotaKey, e.Limit.Quota)
	if e.Limit.Kind != "" {
		attrs = append(attrs, limitKey.String(e.Limit.Kind), provenKey.Bool(e.Limit.Proven))
	}
	if e.Status != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(e.Status))
	}
	if e.Err != nil {
		attrs = appendText(attrs, errorKey, e.Err.Error())
	}
	if !e.RetryAt.IsZero() {
		attrs = append(attrs, retryAtKey.String(e.RetryAt.UTC().Format(time.RFC3339Nano)))
	}
	return attrs
}
