package bideotel

import (
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

// Callers and servers choose these names, so their number and length are bounded. With the
// other attributes, no metric passes the 2,000 series at which the SDK overflows by default.
const (
	maxPlaces = 100 // pairs of a target and a model
	maxQuotas = 16  // names of quotas
	maxLabel  = 128 // bytes
)

// A place is where calls go.
type place struct{ target, model string }

// labels gives measurements their attributes. It is safe for concurrent use.
type labels struct {
	attrs  []attribute.KeyValue // on every measurement
	places firstFew[place]
	quotas firstFew[string]
}

// place returns one with the target "_OTHER" once there are too many.
func (l *labels) place(target, model string) place {
	p := place{label(target), label(model)}
	if !l.places.admit(p, maxPlaces) {
		return place{target: other}
	}
	return p
}

func (l *labels) quota(name string) string {
	name = label(name)
	if !l.quotas.admit(name, maxQuotas) {
		return other
	}
	return name
}

func (l *labels) at(target, model string, more ...attribute.KeyValue) metric.MeasurementOption {
	return l.of(l.place(target, model), more...)
}

func (l *labels) atLimit(e *bide.Event, limit gate.Limit) metric.MeasurementOption {
	return l.at(e.Target, e.Model, limitKey.String(limit.Kind), provenKey.Bool(limit.Proven))
}

func (l *labels) of(p place, more ...attribute.KeyValue) metric.MeasurementOption {
	attrs := append(slices.Concat(l.attrs, more), targetKey.String(p.target))
	if p.model != "" {
		attrs = append(attrs, modelKey.String(p.model))
	}
	return metric.WithAttributeSet(attribute.NewSet(attrs...))
}

func label(name string) string { return strings.Clone(validText(name[:min(len(name), maxLabel)])) }

// firstFew remembers the first values that it is shown. The zero firstFew works.
type firstFew[T comparable] struct {
	mu   sync.Mutex
	seen map[T]bool
}

func (f *firstFew[T]) admit(value T, most int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = map[T]bool{}
	}
	if len(f.seen) < most {
		f.seen[value] = true
	}
	return f.seen[value]
}
