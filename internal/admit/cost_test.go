package admit

import (
	"testing"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// BenchmarkOpenGate is the gate's share of a call that no limit holds.
func BenchmarkOpenGate(b *testing.B) {
	ample := []limit.Reading{{Name: "core", Limit: 5000, Remaining: 4000, Reset: time.Hour, Coarse: true}}
	for name, quotas := range map[string][]limit.Reading{"no limit": nil, "ample quota": ample} {
		b.Run(name, func(b *testing.B) {
			var g Gate
			r := Request{Key: Key{Scheme: "https", Host: "api.test"}, Method: "GET", Path: "/repos/owner/name/issues", Demand: &noDemand}
			b.ReportAllocs()
			for b.Loop() {
				p, _ := g.Ask(&r)
				p.Finish(&Answer{Outcome: limit.Succeeded, Quotas: quotas})
			}
		})
	}
}
