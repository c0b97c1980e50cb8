package admit

import (
	"context"

	"github.com/bide-go/bide/internal/limit"
)

// A Demand is what a call asks of a gate, beyond one slot. It travels in the context.
type Demand struct {
	Priority int
	// Cost is zero for 1 in each unit.
	Cost limit.Cost
	// Estimate, if not nil, takes the place of Cost, and may change while the call waits. The
	// gate corrects it from the quotas that replies state, and never ends a call on its word.
	Estimate func() limit.Cost
	// Label becomes part of the key, and shows in snapshots.
	Label string
	// ColdStart lets only a few calls go until the key's first reply has shown its quotas.
	ColdStart bool
	// Patient keeps the default MaxWait from ending a call while its queue moves.
	Patient bool
}

type demandKey struct{}

var (
	noDemand  Demand
	oneOfEach = limit.Cost{Units: 1, Tokens: 1, Input: 1, Output: 1}.Load()
)

// WithDemand makes d the demand of the calls that carry the returned context.
func WithDemand(ctx context.Context, d Demand) context.Context {
	return context.WithValue(ctx, demandKey{}, &d)
}

// DemandOf returns the demand of ctx, which must not be changed.
func DemandOf(ctx context.Context) *Demand {
	if d, ok := ctx.Value(demandKey{}).(*Demand); ok {
		return d
	}
	return &noDemand
}

func (d *Demand) load() limit.Load {
	if d.Estimate != nil {
		return d.Estimate().Load()
	}
	if d.Cost == (limit.Cost{}) {
		return oneOfEach
	}
	return d.Cost.Load()
}
