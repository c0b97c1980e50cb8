// Package front converts between package bide's types and the loop's, for the fronts
// outside that package.
package front

import (
	"cmp"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/opaque"
)

var defaults = func() *loop.Rules {
	policy, _ := bide.NewPolicy() // which cannot refuse its own defaults
	return *opaque.Open(policy)
}()

// Rules returns those of policy, which may be nil.
func Rules(policy *bide.Policy) *loop.Rules {
	if policy == nil {
		return defaults
	}
	return cmp.Or(*opaque.Open(policy), defaults)
}

// Error returns a call's ending as its caller sees it.
func Error(end *loop.Ending[loop.Reason]) *bide.Error {
	return new(bide.Error(loop.As[bide.Reason](end)))
}
