package bideotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
)

// An observer is one use of Instrument. It is also the context key of its calls,
// so that two observers of one call keep apart.
type observer struct {
	tracer trace.Tracer
	metrics
	*labels
}

// A call is what an observer knows of one call. Only the call's goroutine uses it.
type call struct {
	*observer
	span    trace.Span
	sends   sends
	started time.Time
	target  string

	wait      bide.Event // its Cause is empty between waits
	waitBegan time.Time

	judged    int // the latest attempt whose outcome has been counted
	throttled int // of the attempts so far
}

// start opens an internal span: the client spans are the attempts' own.
func (o *observer) start(ctx context.Context, target string) context.Context {
	c := &call{observer: o, started: time.Now(), target: target}
	ctx, c.span = o.tracer.Start(ctx, "bide.call", trace.WithAttributes(o.attrs...))
	c.span.SetAttributes(appendText(nil, targetKey, target)...)
	c.sends.host, c.sends.callSpan = target, c.span.SpanContext().SpanID()
	return context.WithValue(context.WithValue(ctx, sendsKey{}, &c.sends), o, c)
}

func (o *observer) observe(ctx context.Context, e bide.Event) {
	c, ok := ctx.Value(o).(*call)
	if !ok {
		return // a later CallContext function dropped ours
	}
	c.countThrottles(ctx, &e)
	c.trace(&e)
	switch e.Kind {
	case bide.EventAttempt:
		c.endWait(ctx, &e)
		c.target = e.Target
		c.sends.attempt(e.Attempt)
		c.attempts.Add(ctx, 1, c.with(retryKey.Bool(e.Attempt > 1)))
	case bide.EventWait:
		c.countFailure(ctx, &e)
		c.endWait(ctx, &e)
		c.wait, c.waitBegan = e, time.Now()
		c.countQueued(ctx, +1)
	case bide.EventFailover:
		c.countFailure(ctx, &e)
		c.failovers.Add(ctx, 1, c.with())
	case bide.EventHedge:
		c.hedges.Add(ctx, 1, c.with())
	case bide.EventDisproved:
		c.disproved.Add(ctx, 1, c.atLimit(&e, e.Limit))
	case bide.EventHintPanic, bide.EventStoreLost:
		c.faults.Add(ctx, 1, c.with(faultKey.String(snakeCase(string(e.Kind)))))
	case bide.EventEnd:
		c.countFailure(ctx, &e)
		c.endWait(ctx, &e)
		c.sends.end()
		attrs := c.with(outcomeKey.String(outcome(e.Reason)))
		c.calls.Add(ctx, 1, attrs)
		c.callDuration.Record(ctx, time.Since(c.started).Seconds(), attrs)
		if e.Reason != "" && e.Limit.Kind != "" {
			c.endings.Add(ctx, 1, c.atLimit(&e, e.Limit))
		}
		c.span.End()
	}
}

// No event is only for an attempt's outcome: the events that follow it tell of that.
func (c *call) countThrottles(ctx context.Context, e *bide.Event) {
	if e.Throttles == c.throttled {
		return
	}
	c.throttles.Add(ctx, int64(e.Throttles-c.throttled), c.at(c.place(c.target, e.Model)))
	c.judged, c.throttled = e.Attempt, e.Throttles
	if e.Kind == bide.EventAttempt {
		c.judged-- // this one has yet to be made
	}
}

func (c *call) countFailure(ctx context.Context, e *bide.Event) {
	if e.Attempt <= c.judged {
		return
	}
	c.judged = e.Attempt
	if failure := failureType(e); failure != "" {
		c.failures.Add(ctx, 1, c.at(c.place(c.target, e.Model), semconv.ErrorTypeKey.String(failure)))
	}
}

// endWait closes the current wait, if there is one. No event marks that: a wait
// lasts until the next attempt, the next wait or the end.
func (c *call) endWait(ctx context.Context, next *bide.Event) {
	if c.wait.Cause == "" {
		return
	}
	took := time.Since(c.waitBegan).Seconds()
	c.waitDuration.Record(ctx, took, c.with(causeOf(&c.wait)))
	c.countQueued(ctx, -1)
	c.wait.Cause = ""

	limit := c.wait.Limit
	if next.Kind == bide.EventAttempt && next.Limit.Kind != "" {
		limit = next.Limit // the gate knows better afterwards
	}
	if limit.Kind != "" {
		c.held.Add(ctx, took, c.atLimit(next, limit))
	}
}

func (c *call) countQueued(ctx context.Context, change int64) {
	if isQueued(&c.wait) {
		c.queueLength.Add(ctx, change, c.with(causeOf(&c.wait)))
	}
}

func causeOf(e *bide.Event) attribute.KeyValue { return causeKey.String(string(e.Cause)) }

func isQueued(e *bide.Event) bool { return e.Cause == bide.CauseGate || e.Cause == bide.CauseBudget }
