// Package bidegrpc retries the calls of a gRPC client, and makes its callers wait
// together when the server is throttling them.
//
// RESOURCE_EXHAUSTED is a throttle and UNAVAILABLE is a failure. The wait comes from
// the server's grpc-retry-pushback-ms trailer or RetryInfo, or else from the policy. A
// call that the server may have run is sent again only if its method has an
// idempotency_level, or the caller passes [WithResend].
//
// An error keeps the server's status, and [errors.As] finds a [*bide.Error] in it that
// says why retrying stopped.
//
// The package is a module of its own, so that the rest of bide does not depend on gRPC.
package bidegrpc

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

// An Interceptor retries calls through its Unary and Stream methods. The zero
// Interceptor works. It is safe for concurrent use, also by several connections, and
// must not be copied or changed once in use.
//
// Dial with grpc.WithDisableRetry, or a service config's retries multiply these.
type Interceptor struct {
	// Policy is nil for the defaults. [WithPolicy] overrides it for one call.
	Policy *bide.Policy

	// RetryCodes are worth another attempt, besides UNAVAILABLE and RESOURCE_EXHAUSTED.
	// That does not make a call safe to resend.
	RetryCodes []codes.Code

	// Idempotent, if set, is asked about each method that has no idempotency_level,
	// and says whether running it twice is the same as running it once. A method is
	// named as in "/package.Service/Method".
	Idempotent func(method string) bool

	// Gate makes callers wait together. If nil, the Interceptor has one of its own.
	// Set it to declare a rate, take snapshots or share it.
	Gate *gate.Gate

	// GateKey names the limit that a call counts against. If nil, or if it returns "",
	// that is the connection's target and the credential in the call's metadata. The
	// name shows in snapshots, so it should hold no secret.
	GateKey func(ctx context.Context, method string) string

	// DisableGate turns the gate off, and with it the retry budget.
	DisableGate bool

	ownGate gate.Gate
	dialing sync.Map // has each ClientConn for which a call has just asked a dial
}

// gate returns nil if the gate is off.
func (i *Interceptor) gate() *gate.Gate {
	switch {
	case i.DisableGate:
		return nil
	case i.Gate != nil:
		return i.Gate
	}
	return &i.ownGate
}
