package bidellm

import (
	"context"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
)

// withDemand adds p to what the caller asks of the gate. The caller's own cost stands.
func withDemand(ctx context.Context, p prompt, h *history) context.Context {
	d := *admit.DemandOf(ctx)
	d.Patient = true
	if p.model == "" {
		return admit.WithDemand(ctx, d)
	}
	d.Label, d.ColdStart = p.model, true
	if d.Cost == (limit.Cost{}) {
		d.Estimate = func() limit.Cost { return h.cost(p) }
	}
	return admit.WithDemand(ctx, d)
}
