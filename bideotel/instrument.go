// Package bideotel reports bide's calls to OpenTelemetry.
//
// [Instrument] derives a policy whose calls each have a span, with their waits
// as events, and are counted in metrics. [ObserveGate] adds what a gate knows. For HTTP, make otelhttp the retrying
// Transport's Base, so that each attempt has a span too, and put [Annotate]
// under it to number the resends.
package bideotel

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

const scope = "github.com/bide-go/bide/bideotel"

// Instrument returns a policy like the given one, whose calls are traced and
// measured; nil is the default policy. Policies derived from the result are
// instrumented too, so instrumenting one of them again reports each call twice.
func Instrument(policy *bide.Policy, options ...Option) (*bide.Policy, error) {
	s := newSettings(options)
	m, err := newMetrics(s.meters.Meter(scope), s.attrs)
	if err != nil {
		return nil, fmt.Errorf("bideotel: %w", err)
	}
	o := &observer{tracer: s.tracers.Tracer(scope), metrics: m, attrs: s.attrs}
	return policy.With(bide.CallContext(o.start), bide.OnEvent(o.observe))
}

// An Option is one setting of [Instrument] or [ObserveGate].
type Option struct{ apply func(*settings) }

type settings struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
	attrs   []attribute.KeyValue
}

func newSettings(options []Option) settings {
	var s settings
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	if s.tracers == nil {
		s.tracers = otel.GetTracerProvider()
	}
	if s.meters == nil {
		s.meters = otel.GetMeterProvider()
	}
	return s
}

// WithTracerProvider sets where spans go. Without it, or with nil, they go to
// the global provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return Option{func(s *settings) { s.tracers = provider }}
}

// WithMeterProvider sets where metrics go. Without it, or with nil, they go to
// the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return Option{func(s *settings) { s.meters = provider }}
}

// WithAttributes adds attrs to every span and measurement. This is how to tell one
// client from another.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return Option{func(s *settings) { s.attrs = append(s.attrs, attrs...) }}
}

// An observer is one use of Instrument. It is also the context key of its calls,
// so that two observers of one call keep apart.
type observer struct {
	tracer  trace.Tracer
	metrics *metrics
	attrs   []attribute.KeyValue
}

// A call is what an observer knows of one call. Only the call's goroutine uses it.
type call struct {
	span    trace.Span
	sends   sends
	started time.Time
	target  string

	waitingFor bide.WaitCause // empty between waits
	waitBegan  time.Time
	heldBy     gate.Limit

	// The attempts that have been counted as throttled or not, and those that were.
	judged, throttles int
}

func (o *observer) start(ctx context.Context, target string) context.Context {
	c := &call{started: time.Now(), target: target}
	ctx, c.span = o.startSpan(ctx, target)
	ctx = c.sends.start(ctx, target, c.span)
	return context.WithValue(ctx, o, c)
}

func (o *observer) observe(ctx context.Context, e bide.Event) {
	c, ok := ctx.Value(o).(*call)
	if !ok {
		return // a later CallContext function dropped ours
	}
	o.judge(ctx, c, &e)
	switch e.Kind {
	case bide.EventAttempt:
		if e.Wait > 0 {
			addEvent(c.span, e)
		}
		o.endWait(ctx, c, &e)
		c.sends.attempt(e.Attempt)
		o.metrics.attempt(ctx, e.Attempt)
		if e.Target != c.target { // a pool has chosen another
			c.target = e.Target
			c.span.AddEvent("bide.target", trace.WithAttributes(targetKey.String(validText(e.Target)), attemptKey.Int(e.Attempt)))
		}
	case bide.EventWait:
		o.endWait(ctx, c, &e)
		c.waitingFor, c.waitBegan, c.heldBy = e.Cause, time.Now(), e.Limit
		o.metrics.beginWait(ctx, e.Cause)
		addEvent(c.span, e)
	case bide.EventEnd:
		o.endWait(ctx, c, &e)
		c.sends.end()
		o.metrics.end(ctx, e.Reason, time.Since(c.started))
		o.metrics.endBy(ctx, &e)
		endSpan(c.span, e)
	case bide.EventHintPanic, bide.EventStoreLost:
		o.metrics.fault(ctx, e.Kind)
		addEvent(c.span, e)
	case bide.EventDisproved:
		o.metrics.disproved.Add(ctx, 1, o.metrics.atLimit(&e, e.Limit))
		addEvent(c.span, e)
	case bide.EventHedge:
		o.metrics.hedge(ctx)
		addEvent(c.span, e)
	case bide.EventFailover:
		o.metrics.failover(ctx)
		addEvent(c.span, e)
	default:
		addEvent(c.span, e)
	}
}

// judge counts the latest attempt if it was throttled or failed. No event is only for that: the
// next wait, failover or end tells of it.
func (o *observer) judge(ctx context.Context, c *call, e *bide.Event) {
	if e.Throttles > c.throttles {
		o.metrics.throttles.Add(ctx, int64(e.Throttles-c.throttles), o.metrics.at(c.target, e.Model))
		c.judged, c.throttles = e.Attempt, e.Throttles
		if e.Kind == bide.EventAttempt {
			c.judged-- // this one has yet to be made
		}
	}
	follows := e.Kind == bide.EventWait || e.Kind == bide.EventFailover || e.Kind == bide.EventEnd
	if !follows || e.Attempt <= c.judged {
		return
	}
	c.judged = e.Attempt
	if failure := failureType(e); failure != "" {
		o.metrics.failures.Add(ctx, 1, o.metrics.at(c.target, e.Model, semconv.ErrorTypeKey.String(failure)))
	}
}

// endWait closes the current wait, if there is one. No event marks that: a wait
// lasts until the next attempt, the next wait or the end.
func (o *observer) endWait(ctx context.Context, c *call, next *bide.Event) {
	if c.waitingFor == "" {
		return
	}
	took := time.Since(c.waitBegan)
	o.metrics.endWait(ctx, c.waitingFor, took)
	c.waitingFor = ""

	held := c.heldBy
	if next.Kind == bide.EventAttempt && next.Limit.Kind != "" {
		held = next.Limit // the gate knows better afterwards
	}
	if held.Kind != "" {
		o.metrics.held.Add(ctx, took.Seconds(), o.metrics.atLimit(next, held))
	}
}
