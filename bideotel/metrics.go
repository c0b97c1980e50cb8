package bideotel

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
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
}

func (m *metrics) register(meter metric.Meter) error {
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
	m.calls = counter("bide.calls", "{call}", "Calls that have ended.")
	m.attempts = counter("bide.attempts", "{attempt}", "Attempts started.")
	m.hedges = counter("bide.hedges", "{attempt}", "Attempts started beside a slow one.")
	m.failovers = counter("bide.failovers", "{attempt}", "Attempts that moved on to another target of a pool.")
	m.faults = counter("bide.faults", "{fault}", "Panics of a hint function, and losses of a gate's store.")
	m.throttles = counter("bide.throttles", "{attempt}", "Attempts refused for going too fast.")
	m.failures = counter("bide.failures", "{attempt}", "Attempts that met a server's error, or no answer.")
	m.endings = counter("bide.limit.endings", "{call}", "Calls that a limit ended.")
	m.disproved = counter("bide.limit.disproved", "{attempt}", "Attempts that got through a limit which was to hold them.")
	m.callDuration = seconds("bide.call.duration", "Duration of calls, with all their attempts and waits.")
	m.waitDuration = seconds("bide.wait.duration", "Duration of waits.")

	var queueErr, heldErr error
	m.queueLength, queueErr = meter.Int64UpDownCounter("bide.queue.length",
		metric.WithUnit("{call}"), metric.WithDescription("Calls now queued in a gate."))
	m.held, heldErr = meter.Float64Counter("bide.limit.wait.time",
		metric.WithUnit("s"), metric.WithDescription("Time that calls have waited for each kind of limit."))
	return errors.Join(append(errs, queueErr, heldErr)...)
}
