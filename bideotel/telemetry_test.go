package bideotel_test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bideotel"
)

// telemetry is the real SDK, exporting to memory.
type telemetry struct {
	t        *testing.T
	exporter *tracetest.InMemoryExporter
	reader   *sdkmetric.ManualReader
	tracers  *sdktrace.TracerProvider
	meters   *sdkmetric.MeterProvider
}

func newTelemetry(t *testing.T) *telemetry {
	tel := &telemetry{t: t, exporter: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	tel.tracers = sdktrace.NewTracerProvider(sdktrace.WithSyncer(tel.exporter))
	tel.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader))
	return tel
}

// policy is instrumented, and has no jitter.
func (tel *telemetry) policy(options ...bide.Option) *bide.Policy {
	tel.t.Helper()
	policy, err := bide.NewPolicy(append(options, bide.Jitter(0))...)
	if err != nil {
		tel.t.Fatal(err)
	}
	return tel.instrument(policy)
}

func (tel *telemetry) instrument(policy *bide.Policy, options ...bideotel.Option) *bide.Policy {
	tel.t.Helper()
	policy, err := bideotel.Instrument(policy,
		append(options, bideotel.WithTracerProvider(tel.tracers), bideotel.WithMeterProvider(tel.meters))...)
	if err != nil {
		tel.t.Fatal(err)
	}
	return policy
}

// spans returns the n spans that have ended, in that order.
func (tel *telemetry) spans(n int) tracetest.SpanStubs {
	tel.t.Helper()
	spans := tel.exporter.GetSpans()
	if len(spans) != n {
		tel.t.Fatalf("%d spans have ended, want %d", len(spans), n)
	}
	return spans
}

// series returns a metric's value for each set of attributes.
func (tel *telemetry) series(name string) map[string]string {
	tel.t.Helper()
	var data metricdata.ResourceMetrics
	if err := tel.reader.Collect(context.Background(), &data); err != nil {
		tel.t.Fatal(err)
	}
	series := map[string]string{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					series[text(p.Attributes.ToSlice())] = fmt.Sprint(p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					series[text(p.Attributes.ToSlice())] = fmt.Sprintf("%d in %g%s", p.Count, p.Sum, m.Unit)
				}
			}
		}
	}
	return series
}

func (tel *telemetry) wantSeries(name string, want map[string]string) {
	tel.t.Helper()
	if got := tel.series(name); !maps.Equal(got, want) {
		tel.t.Errorf("%s = %v, want %v", name, got, want)
	}
}

// text writes attributes as "a=1,b=2", sorted.
func text(attrs []attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

func valueOf(span tracetest.SpanStub, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes...)
	if v, ok := set.Value(key); ok {
		return fmt.Sprint(v.AsInterface())
	}
	return "-"
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// failing returns an operation that meets errs in turn, and then succeeds.
func failing(errs ...error) func(context.Context) error {
	return func(context.Context) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}
