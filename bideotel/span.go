package bideotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
)

// startSpan starts an internal span: the client spans are the attempts' own.
func (o *observer) startSpan(ctx context.Context, target string) (context.Context, trace.Span) {
	ctx, span := o.tracer.Start(ctx, "bide.call", trace.WithAttributes(o.attrs...))
	if target != "" && span.IsRecording() {
		span.SetAttributes(targetKey.String(validText(target)))
	}
	return ctx, span
}

func addEvent(span trace.Span, e bide.Event) {
	if !span.IsRecording() {
		return
	}
	attrs := append(latest(e), attemptKey.Int(e.Attempt))
	if e.Kind == bide.EventFailover {
		attrs = append(attrs, targetKey.String(validText(e.Target)))
	}
	if e.Kind == bide.EventWait {
		attrs = append(attrs, causeKey.String(string(e.Cause)), waitKey.Float64(e.Wait.Seconds()))
		if queued(e.Cause) {
			attrs = append(attrs, aheadKey.Int(e.Ahead))
		}
	}
	if e.Kind == bide.EventAttempt {
		attrs = append(attrs, waitKey.Float64(e.Wait.Seconds()))
	}
	span.AddEvent("bide."+snakeCase(string(e.Kind)), trace.WithAttributes(attrs...))
}

func endSpan(span trace.Span, e bide.Event) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(append(latest(e),
		outcomeKey.String(outcome(e.Reason)), attemptsKey.Int(e.Attempt), waitedKey.Float64(e.Waited.Seconds()))...)
	if e.Target != "" { // in a pool, the one that had the last word
		span.SetAttributes(targetKey.String(validText(e.Target)))
	}
	if e.Model != "" {
		span.SetAttributes(modelKey.String(validText(e.Model)))
	}
	// A caller that leaves has met no failure.
	if e.Reason != "" && e.Reason != bide.Cancelled {
		span.SetAttributes(semconv.ErrorTypeKey.String(outcome(e.Reason)))
		span.SetStatus(codes.Error, validText(string(e.Reason)))
	}
}

// latest describes what the latest attempt met, and the limit that e is about.
func latest(e bide.Event) []attribute.KeyValue {
	var attrs []attribute.KeyValue
	if e.Status != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(e.Status))
	}
	if e.Err != nil {
		attrs = append(attrs, errorKey.String(validText(e.Err.Error())))
	}
	if !e.RetryAt.IsZero() {
		attrs = append(attrs, retryAtKey.String(e.RetryAt.UTC().Format(time.RFC3339Nano)))
	}
	if e.Limit.Kind != "" {
		attrs = append(attrs, limitKey.String(e.Limit.Kind), provenKey.Bool(e.Limit.Proven))
	}
	if e.Limit.Quota != "" {
		attrs = append(attrs, quotaKey.String(validText(e.Limit.Quota)))
	}
	return attrs
}
