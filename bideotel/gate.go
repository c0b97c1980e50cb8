package bideotel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/bide-go/bide/gate"
)

// ObserveGate reports what g knows each time that metrics are collected: each quota's room and
// reset, the pace, the queue and the breaker, by target and model. It costs calls nothing.
// Where a target has several credentials or paths, it reports the tightest, and their whole queue.
//
// The provider keeps g until the result is unregistered.
func ObserveGate(g *gate.Gate, options ...Option) (metric.Registration, error) {
	if g == nil {
		return nil, errors.New("bideotel: ObserveGate(nil): needs the gate that the Transport was given")
	}
	s := newSettings(options)
	meter := s.meters.Meter(scope)
	var errs []error
	gauge := func(name, unit, description string) metric.Float64ObservableGauge {
		instrument, err := meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return instrument
	}
	waiting, err := meter.Int64ObservableUpDownCounter("bide.gate.waiting",
		metric.WithUnit("{call}"), metric.WithDescription("Calls now queued for each kind of limit."))
	o := &gateObserver{
		gate: g, labels: newLabels(s.attrs), waiting: waiting,
		room:    gauge("bide.quota.remaining", "{unit}", "What is left of a stated quota."),
		limit:   gauge("bide.quota.limit", "{unit}", "A stated quota, when it is full."),
		reset:   gauge("bide.quota.reset", "s", "Time until a stated quota is renewed."),
		pace:    gauge("bide.gate.pace", "{request}/s", "The learned or declared pace."),
		breaker: gauge("bide.breaker.open", "{breaker}", "1 while the breaker is open, and else 0."),
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("bideotel: %w", err)
	}
	return meter.RegisterCallback(o.observe, o.waiting, o.room, o.limit, o.reset, o.pace, o.breaker)
}

type gateObserver struct {
	*labels
	gate *gate.Gate

	waiting                           metric.Int64ObservableUpDownCounter
	room, limit, reset, pace, breaker metric.Float64ObservableGauge
}

// A summary is all the states of one place.
type summary struct {
	waiting map[string]int        // by the kind of limit
	quotas  map[string]gate.Quota // of each name, the one with the least room
	pace    float64               // the slowest; 0 for none
	broken  float64
}

func (o *gateObserver) observe(_ context.Context, to metric.Observer) error {
	for p, sum := range o.summarize() {
		to.ObserveFloat64(o.breaker, sum.broken, o.at(p))
		if sum.pace > 0 {
			to.ObserveFloat64(o.pace, sum.pace, o.at(p))
		}
		for kind, calls := range sum.waiting {
			to.ObserveInt64(o.waiting, int64(calls), o.at(p, limitKey.String(kind)))
		}
		for name, q := range sum.quotas {
			attrs := o.at(p, quotaKey.String(name))
			to.ObserveFloat64(o.room, float64(q.Room), attrs)
			to.ObserveFloat64(o.reset, max(time.Until(q.Reset), 0).Seconds(), attrs)
			if q.Limit > 0 {
				to.ObserveFloat64(o.limit, float64(q.Limit), attrs)
			}
		}
	}
	return nil
}

func (o *gateObserver) summarize() map[place]*summary {
	sums := map[place]*summary{}
	for _, s := range o.gate.Snapshot() {
		p := o.place(s.Target, s.Model)
		sum := sums[p]
		if sum == nil {
			sum = &summary{waiting: map[string]int{}, quotas: map[string]gate.Quota{}}
			sums[p] = sum
		}
		if s.Waiting > 0 {
			sum.waiting[s.Limit.Kind] += s.Waiting
		}
		if s.Pace > 0 && (sum.pace == 0 || s.Pace < sum.pace) {
			sum.pace = s.Pace
		}
		if s.Broken {
			sum.broken = 1
		}
		for _, q := range s.Quotas() {
			name := o.quota(q.Name)
			tightest, known := sum.quotas[name]
			if !known || q.Room < tightest.Room {
				sum.quotas[name] = q
			}
		}
	}
	return sums
}
