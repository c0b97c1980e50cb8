package gate

import "github.com/bide-go/bide/internal/limit"

// A Limit names what holds a call, or has ended it. Errors, events, logs, spans and snapshots
// all use these words. The zero Limit is none.
type Limit struct {
	// Kind is one of:
	//
	//	declared    Rate, CostRate or MaxInFlight
	//	quota       a quota that the server's replies state
	//	hint        a wait that the server asked for
	//	pace        the pace that the gate has learned from refusals
	//	ceiling     the requests at once that it has learned from them
	//	cold start  a model API that has yet to show its quotas
	//	outage      a server that is down, or an open Breaker
	//	budget      the retry budget
	//	store       a store that has yet to answer
	Kind string
	// Quota is the server's name for the quota, if it gives one.
	Quota string
	// Proven is set if the limit was declared, or if the server stated it and refusals or
	// the gate's own count bear it out. Only then does it end a call unsent.
	Proven bool
}

// String returns words such as: quota "core" (proven).
func (l Limit) String() string { return limit.Cause(l).String() }
