package bideotel

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/bide-go/bide"
)

// buckets are in seconds. They reach from a quick call to the hour that a spent
// quota can ask for; the SDK's own suit milliseconds.
var buckets = []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600}

type metrics struct {
	calls, attempts, hedges, failovers, faults metric.Int64Counter
	callDuration, waitDuration                 metric.Float64Histogram
	queueLength                                metric.Int64UpDownCounter

	// These are by target and model.
	throttles, failures, endings, disproved metric.Int64Counter
	held                                    metric.Float64Counter

	*labels
}

func newMetrics(meter metric.Meter, attrs []attribute.KeyValue) (*metrics, error) {
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(buckets...))
		errs = append(errs, err)
		return h
	}
	queueLength, err := meter.Int64UpDownCounter("bide.queue.length",
		metric.WithUnit("{call}"), metric.WithDescription("Calls now queued in a gate."))
	held, heldErr := meter.Float64Counter("bide.limit.wait.time",
		metric.WithUnit("s"), metric.WithDescription("Time that calls have waited for each kind of limit."))
	m := &metrics{
		calls:        counter("bide.calls", "{call}", "Calls that have ended."),
		attempts:     counter("bide.attempts", "{attempt}", "Attempts started."),
		hedges:       counter("bide.hedges", "{attempt}", "Attempts started beside a slow one."),
		failovers:    counter("bide.failovers", "{attempt}", "Attempts that moved on to another target of a pool."),
		faults:       counter("bide.faults", "{fault}", "Panics of a hint function, and losses of a gate's store."),
		callDuration: seconds("bide.call.duration", "Duration of calls, with all their attempts and waits."),
		waitDuration: seconds("bide.wait.duration", "Duration of waits."),
		queueLength:  queueLength,
		throttles:    counter("bide.throttles", "{attempt}", "Attempts refused for going too fast."),
		failures:     counter("bide.failures", "{attempt}", "Attempts that met a server's error, or no answer."),
		endings:      counter("bide.limit.endings", "{call}", "Calls that a limit ended."),
		disproved:    counter("bide.limit.disproved", "{attempt}", "Attempts that got through a limit which was to hold them."),
		held:         held,
		labels:       &labels{attrs: slices.Clip(attrs)},
	}
	return m, errors.Join(append(errs, err, heldErr)...)
}

func (m *metrics) attempt(ctx context.Context, number int) {
	m.attempts.Add(ctx, 1, m.with(retryKey.Bool(number > 1)))
}

func (m *metrics) hedge(ctx context.Context) { m.hedges.Add(ctx, 1, metric.WithAttributes(m.attrs...)) }

func (m *metrics) failover(ctx context.Context) {
	m.failovers.Add(ctx, 1, metric.WithAttributes(m.attrs...))
}

func (m *metrics) beginWait(ctx context.Context, cause bide.WaitCause) {
	if queued(cause) {
		m.queueLength.Add(ctx, 1, m.with(causeKey.String(string(cause))))
	}
}

func (m *metrics) endWait(ctx context.Context, cause bide.WaitCause, took time.Duration) {
	attrs := m.with(causeKey.String(string(cause)))
	m.waitDuration.Record(ctx, took.Seconds(), attrs)
	if queued(cause) {
		m.queueLength.Add(ctx, -1, attrs)
	}
}

func (m *metrics) end(ctx context.Context, reason bide.Reason, took time.Duration) {
	attrs := m.with(outcomeKey.String(outcome(reason)))
	m.calls.Add(ctx, 1, attrs)
	m.callDuration.Record(ctx, took.Seconds(), attrs)
}

func (m *metrics) endBy(ctx context.Context, e *bide.Event) {
	if e.Reason != "" && e.Limit.Kind != "" {
		m.endings.Add(ctx, 1, m.atLimit(e, e.Limit))
	}
}

func (m *metrics) fault(ctx context.Context, kind bide.EventKind) {
	m.faults.Add(ctx, 1, m.with(faultKey.String(snakeCase(string(kind)))))
}

func (m *metrics) with(attr attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(m.attrs, attr)...))
}

func queued(cause bide.WaitCause) bool { return cause == bide.CauseGate || cause == bide.CauseBudget }
