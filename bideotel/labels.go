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
	attrs []attribute.KeyValue // on every measurement

	mu     sync.Mutex
	places map[place]bool
	quotas map[string]bool
}

func newLabels(attrs []attribute.KeyValue) *labels {
	return &labels{attrs: attrs, places: map[place]bool{}, quotas: map[string]bool{}}
}

func (l *labels) place(target, model string) place {
	return amongFirst(&l.mu, l.places, maxPlaces, place{label(target), label(model)}, place{target: other})
}

func (l *labels) quota(name string) string {
	return amongFirst(&l.mu, l.quotas, maxQuotas, label(name), other)
}

// amongFirst returns value if it is one of the first n that have been seen, and else rest.
func amongFirst[T comparable](mu *sync.Mutex, seen map[T]bool, n int, value, rest T) T {
	mu.Lock()
	defer mu.Unlock()
	if len(seen) >= n && !seen[value] {
		return rest
	}
	seen[value] = true
	return value
}

func label(name string) string { return strings.Clone(validText(name[:min(len(name), maxLabel)])) }

func (l *labels) with(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(slices.Concat(l.attrs, more)...))
}

func (l *labels) at(p place, more ...attribute.KeyValue) metric.MeasurementOption {
	return l.with(appendText(append(more, targetKey.String(p.target)), modelKey, p.model)...)
}

func (l *labels) atLimit(e *bide.Event, limit gate.Limit) metric.MeasurementOption {
	return l.at(l.place(e.Target, e.Model), limitKey.String(limit.Kind), provenKey.Bool(limit.Proven))
}
