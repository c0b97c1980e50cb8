// Package admit is the working part of a gate: it queues and wakes callers, and guards them
// against a wrong belief. Package limit says when a request may go, and package replica shares
// what is known with other processes.
//
// Each attempt needs a [Permit]. A call gets one from [Gate.Ask], waits with
// [Permit.Wait] unless it may go at once, reports how the attempt went, and releases it.
package admit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync/atomic"

	"github.com/bide-go/bide/internal/health"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/replica"
)

// A Gate is what a gate.Gate holds. The zero Gate works.
type Gate struct {
	settings Settings
	keys     keys
	waiting  atomic.Int64
}

// Settings are what a gate's options set. Each limit applies to each key.
type Settings struct {
	Rate, CostRate limit.Rate
	MaxInFlight    int            // 0 for any number
	Breaker        health.Breaker // each key gets a copy
	Reserve        float64        // of the retry budget; 0 for the default
	Link           *replica.Link  // nil without a store
}

// An Option changes the settings of a gate that is not yet in use.
type Option = func(*Settings) error

// Apply sets o, which may be nil.
func (g *Gate) Apply(o Option) error {
	if o == nil {
		return nil
	}
	return o(&g.settings)
}

// Waiting counts the callers that are held.
func (g *Gate) Waiting() int { return int(g.waiting.Load()) }

// Link returns the gate's way to its store; nil if it has none.
func (g *Gate) Link() *replica.Link { return g.settings.Link }

// A Key names the limits that a call counts against. It has a Name, or else an origin.
type Key struct {
	Name         string
	Scheme, Host string
	Secret       replica.Digest // of the credential; zero for none
	Label        string         // parts the calls further, as a model's name does
}

func (k *Key) String() string {
	text := k.Name
	if k.Host != "" {
		text = k.Scheme + "://" + k.Host
	}
	if k.Secret != (replica.Digest{}) {
		text += "#" + hex.EncodeToString(k.Secret[:3])
	}
	if k.Label != "" {
		text += " " + k.Label
	}
	return text
}

// digest names k in a store. It is part of the stored format.
func (k *Key) digest() replica.Digest {
	text := fmt.Appendf(nil, "%q %q %q %x", k.Name, k.Scheme, k.Host, k.Secret)
	if k.Label != "" {
		text = fmt.Appendf(text, " %q", k.Label)
	}
	sum := sha256.Sum256(text)
	return replica.Digest(sum[:])
}
