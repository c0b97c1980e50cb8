package bidehttp

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/wire"
)

// DefaultReplayBuffer is how much of a streamed request body is kept for a retry.
const DefaultReplayBuffer = 1 << 20

// A Transport is an [http.RoundTripper] that retries. The zero Transport works.
// It is safe for concurrent use, and must not be copied or changed once in use.
type Transport struct {
	// Base sends each attempt, after its wait, so signing belongs there. If nil,
	// the Transport keeps its own copy of [http.DefaultTransport].
	Base http.RoundTripper

	// Policy is nil for the defaults. [WithPolicy] overrides it for one call.
	Policy *bide.Policy

	// Retry says which outcomes are worth another attempt; nil means
	// [DefaultPredicate]. Whether the request is safe to resend is asked apart.
	Retry Predicate

	// Resend, if set, reports whether a request may be sent again although the server
	// may have run it. It is [WithResend] for a whole Transport, and must not read the body.
	Resend func(*http.Request) bool

	// Hint reads how long a response asks to wait; nil means [hint.Wait]. It must
	// not read the body. If it panics, the response has no hint.
	Hint func(resp *http.Response, now time.Time) (time.Duration, bool)

	// BodyHint, if set, reads the bodies of a service that [hint.FromBody] does not
	// know. It is given each response of 400 or over, with what came of the body's
	// first 64 KiB within 500 ms, and each small GraphQL result or other error inside a 200.
	// It must neither read resp.Body nor change body. Advice that is not zero replaces what
	// the built-in readers find there. A Throttle is taken as proof that the request did not
	// run. If it panics, the body has no advice.
	BodyHint func(resp *http.Response, body []byte) hint.Advice

	// ThrottleStatuses are taken as refusals for going too fast, besides the known
	// ones. That does not make a request safe to resend.
	ThrottleStatuses []int

	// AttemptHeader, if set, names a header that carries 1, 2, 3… on each attempt.
	AttemptHeader string

	// ReplayBuffer is how many bytes of a request body are kept for a retry, when
	// the body is no file and the request has no GetBody. A longer body is sent
	// once. Zero means [DefaultReplayBuffer], and a negative value keeps nothing.
	ReplayBuffer int64

	// IdleTimeout, if positive, takes a response body for cut when a Read has
	// waited that long for a byte.
	IdleTimeout time.Duration

	// MinSpeed, if positive, also takes it for cut when it gives fewer bytes a second over
	// IdleTimeout, or over 30 seconds if that is not set.
	MinSpeed int64

	// DisableResume stops the Transport from continuing a GET whose body is cut.
	DisableResume bool

	// Gate makes callers wait together. If nil, the Transport has one of its own.
	// Set it to declare a rate, take snapshots or share it among Transports.
	Gate *gate.Gate

	// GateKey names the limit that a request counts against. If nil, or if it
	// returns "", that is the request's origin and credential. The name shows in
	// snapshots, so it should hold no secret.
	GateKey func(*http.Request) string

	// DisableGate turns the gate off, and with it the retry budget.
	DisableGate bool

	// Pool, if set, spreads the requests under its base URL over several tokens, regions
	// or mirrors.
	Pool *Pool

	ownGate    gate.Gate
	ownBase    wire.Pool
	hosts      knownHosts
	nextRetire atomic.Int64 // in Unix nanoseconds
}

// NewClient returns a client that retries under policy; nil is the defaults.
func NewClient(policy *bide.Policy) *http.Client {
	return &http.Client{Transport: &Transport{Policy: policy}}
}

// WithBase returns a Transport that has t's settings, shares its gate, and sends
// through base.
func (t *Transport) WithBase(base http.RoundTripper) *Transport {
	return &Transport{
		Base: base, Policy: t.Policy, Retry: t.Retry, Resend: t.Resend, Hint: t.Hint, BodyHint: t.BodyHint,
		ThrottleStatuses: t.ThrottleStatuses, AttemptHeader: t.AttemptHeader,
		ReplayBuffer: t.ReplayBuffer, IdleTimeout: t.IdleTimeout, MinSpeed: t.MinSpeed, DisableResume: t.DisableResume,
		Gate: t.gate(), GateKey: t.GateKey, DisableGate: t.DisableGate, Pool: t.Pool,
	}
}

// RoundTrip sends req until an outcome is final or the policy says to stop. If
// the last attempt got a response, it returns that with a nil error.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.check(req); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	var c call
	c.prepare(t, req, t.Pool)
	c.loop.Lasting = true
	defer c.body.release()
	c.loop.Run(req.Context(), &loop.Front{Attempt: c.attempt, Discard: c.discard, Fork: c.fork, Keep: c.keep})
	return c.result()
}

func (t *Transport) check(req *http.Request) error {
	switch {
	case req.URL == nil:
		return errors.New("bidehttp: nil Request.URL")
	case t.Pool != nil && t.Pool.namesModels && t.models() == nil:
		return errors.New("bidehttp: a target of the pool names a Model, which takes bidellm.NewTransport")
	}
	return nil
}

// models returns nil unless t is package bidellm's.
func (t *Transport) models() *wire.ModelAPI {
	models, _ := t.Base.(*wire.ModelAPI)
	return models
}

// CloseIdleConnections closes those of the base transport, if it can.
func (t *Transport) CloseIdleConnections() { wire.CloseIdle(t.base()) }

func (t *Transport) base() http.RoundTripper {
	if t.Base != nil {
		return t.Base
	}
	return &t.ownBase
}

// gate returns nil if the gate is off.
func (t *Transport) gate() *gate.Gate {
	switch {
	case t.DisableGate:
		return nil
	case t.Gate != nil:
		return t.Gate
	}
	return &t.ownGate
}
