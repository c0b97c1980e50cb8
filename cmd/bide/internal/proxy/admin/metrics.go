package admin

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
)

// measure adds what the proxy counts and a single call cannot.
func (a *Admin) measure(p *proxy.Proxy) error {
	meter := a.provider.Meter("github.com/bide-go/bide/cmd/bide/internal/proxy")
	var instruments []metric.Observable
	var errs []error
	added := func(i metric.Int64Observable, err error) metric.Int64Observable {
		instruments, errs = append(instruments, i), append(errs, err)
		return i
	}
	counter := func(name, unit, description string) metric.Int64Observable {
		return added(meter.Int64ObservableCounter("bide.proxy."+name, metric.WithUnit(unit), metric.WithDescription(description)))
	}
	level := func(name, unit, description string) metric.Int64Observable {
		return added(meter.Int64ObservableUpDownCounter("bide.proxy."+name, metric.WithUnit(unit), metric.WithDescription(description)))
	}
	var (
		responses = counter("responses", "{response}", "Responses from an upstream or the cache.")
		refusals  = counter("refusals", "{request}", "Requests that were not passed on.")
		waiting   = level("waiting", "{request}", "Requests that have no response yet.")
		statuses  = counter("upstream.responses", "{response}", "Responses to attempts at an upstream.")
		received  = counter("upstream.received", "By", "Bytes in an upstream's bodies.")
		served    = counter("cache.served", "By", "Bytes in the bodies of hits and stale responses.")
		size      = level("cache.size", "By", "The room that the cache's entries take.")
		faults    = counter("cache.faults", "{fault}", "Damaged entries and failed writes.")
	)
	if err := errors.Join(errs...); err != nil {
		return err
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		t := p.Totals()
		for source, n := range t.Responses {
			o.ObserveInt64(responses, n, metric.WithAttributes(attribute.String("bide.source", string(source))))
		}
		for _, u := range t.Hosts {
			name := attribute.String("bide.upstream", u.Name)
			o.ObserveInt64(received, u.Bytes, metric.WithAttributes(name))
			for status, n := range u.Statuses {
				o.ObserveInt64(statuses, n, metric.WithAttributes(name, attribute.Int("http.response.status_code", status)))
			}
		}
		o.ObserveInt64(refusals, t.Refused)
		o.ObserveInt64(waiting, t.Waiting)
		o.ObserveInt64(served, t.CachedBytes)
		o.ObserveInt64(size, t.CacheSize)
		o.ObserveInt64(faults, t.CacheFaults)
		return nil
	}, instruments...)
	return err
}
