// Package bideotel reports bide's calls to OpenTelemetry.
//
// [Instrument] derives a policy whose calls are counted in metrics and each have a span,
// with their waits as events. [ObserveGate] adds gauges of the limits that a gate knows.
//
// For HTTP, make otelhttp the retrying Transport's Base, so that each attempt has a span
// too, and put [Annotate] under it to number the resends.
package bideotel

import (
	"cmp"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
)

const scope = "github.com/bide-go/bide/bideotel"

// Instrument returns a policy like the given one, whose calls are traced and
// measured; nil is the default policy. Policies derived from the result are
// instrumented too, so instrumenting one of them again reports each call twice.
func Instrument(policy *bide.Policy, options ...Option) (*bide.Policy, error) {
	s := newSettings(options)
	o := &observer{tracer: s.tracers.Tracer(scope), labels: newLabels(s.attrs)}
	if err := o.register(s.meters.Meter(scope)); err != nil {
		return nil, fmt.Errorf("bideotel: %w", err)
	}
	return policy.With(bide.CallContext(o.start), bide.OnEvent(o.observe))
}

// An Option is one setting of [Instrument] or [ObserveGate].
type Option struct{ given settings }

type settings struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
	attrs   []attribute.KeyValue
}

func newSettings(options []Option) settings {
	s := settings{tracers: otel.GetTracerProvider(), meters: otel.GetMeterProvider()}
	for _, o := range options {
		s.tracers, s.meters = cmp.Or(o.given.tracers, s.tracers), cmp.Or(o.given.meters, s.meters)
		s.attrs = append(s.attrs, o.given.attrs...)
	}
	return s
}

// WithTracerProvider sets where spans go. Without it, or with nil, they go to
// the global provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return Option{settings{tracers: provider}}
}

// WithMeterProvider sets where metrics go. Without it, or with nil, they go to
// the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return Option{settings{meters: provider}}
}

// WithAttributes adds attrs to every span and measurement. This is how to tell one
// client from another.
func WithAttributes(attrs ...attribute.KeyValue) Option { return Option{settings{attrs: attrs}} }
