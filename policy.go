package bide

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/opaque"
)

// The defaults of every entry point. By default there is no timeout.
const (
	DefaultMaxFailures  = 3
	DefaultInitialDelay = 200 * time.Millisecond
	DefaultMaxDelay     = 8 * time.Second
	DefaultMultiplier   = 2.0
	DefaultJitter       = 0.2
	DefaultMaxWait      = 5 * time.Minute
)

var defaults = &loop.Rules{
	MaxFailures:  DefaultMaxFailures,
	InitialDelay: DefaultInitialDelay,
	MaxDelay:     DefaultMaxDelay,
	Multiplier:   DefaultMultiplier,
	Jitter:       DefaultJitter,
	MaxWait:      DefaultMaxWait,
}

// A Policy says how often to try and how long to wait. It is immutable and
// safe for concurrent use. A nil or zero Policy has the defaults.
type Policy struct {
	handle //nolint:unused // opaque.Open reaches it
}

type handle = opaque.Box[*loop.Rules] //nolint:unused // as above

// NewPolicy returns the default policy, changed by options. Its error names
// each option whose value is out of range.
func NewPolicy(options ...Option) (*Policy, error) {
	return (*Policy)(nil).With(options...)
}

// With returns a policy like p, changed by options. It keeps p's hooks.
func (p *Policy) With(options ...Option) (*Policy, error) {
	rules := *p.rules()
	rules.OnCall, rules.OnEvent = slices.Clip(rules.OnCall), slices.Clip(rules.OnEvent)

	var errs []error
	for _, option := range options {
		errs = append(errs, option.err)
		if option.set != nil {
			option.set(&rules)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if !rules.HasMaxWait {
		rules.MaxWait = DefaultMaxWait
		if rules.Forever() {
			rules.MaxWait = loop.LongestDelay
		}
	}
	if err := reconcileDelays(&rules); err != nil {
		return nil, err
	}
	return new(opaque.New[Policy](&rules)), nil
}

func (p *Policy) rules() *loop.Rules {
	if p == nil {
		return defaults
	}
	return cmp.Or(*opaque.Open(p), defaults)
}

// reconcileDelays makes the delay that was not given yield to the one that was.
func reconcileDelays(r *loop.Rules) error {
	switch {
	case !r.HasInitialDelay:
		r.InitialDelay = min(DefaultInitialDelay, r.MaxDelay)
	case !r.HasMaxDelay:
		r.MaxDelay = max(DefaultMaxDelay, r.InitialDelay)
	case r.InitialDelay > r.MaxDelay:
		return fmt.Errorf("bide: InitialDelay(%v): must not be over MaxDelay(%v)", r.InitialDelay, r.MaxDelay)
	}
	return nil
}

// An Option is one setting of a [Policy], for [NewPolicy] or [Policy.With]. An argument of
// zero never means "the default". The zero Option does nothing.
type Option struct {
	set func(*loop.Rules)
	err error // in place of set, for a value that is out of range
}

func invalid(format string, args ...any) Option {
	return Option{err: fmt.Errorf("bide: "+format, args...)}
}

// MaxFailures ends a call when n of its attempts have failed. It is at least 1.
//
// A throttle, which is a refusal for going too fast, is no failure while a gate has reason
// to think that waiting will help. [MaxWait] and the deadline still bound the call.
func MaxFailures(n int) Option {
	if n < 1 {
		return invalid("MaxFailures(%d): must be at least 1", n)
	}
	return Option{set: func(r *loop.Rules) { r.MaxFailures, r.HasMaxFailures = n, true }}
}

// MaxAttempts ends a call after n attempts of any kind: the first, throttled ones, polls
// and hedges all count. It is at least 1. Given alone, it lifts the default [MaxFailures].
func MaxAttempts(n int) Option {
	if n < 1 {
		return invalid("MaxAttempts(%d): must be at least 1", n)
	}
	return Option{set: func(r *loop.Rules) {
		r.MaxAttempts = n
		if !r.HasMaxFailures {
			r.MaxFailures = 0
		}
	}}
}

// Forever retries until the operation succeeds or says to stop, the context ends, or
// [TotalTimeout] is over. No count of attempts, retry budget or breaker ends the call, nor
// does a long hint unless [MaxWait] is given.
//
// When a loop inside the operation, such as a bidehttp.Transport's, runs out of attempts or
// time, the operation is retried too, unless that loop's request was a write that may have run.
func Forever() Option {
	return Option{set: func(r *loop.Rules) { r.MaxAttempts, r.MaxFailures, r.HasMaxFailures = 0, 0, false }}
}

// HealthyAfter is for a reconnect loop. When an attempt has run for d or longer before it
// fails, the backoff and the count of failures start again; 0 is never. An attempt that
// reaches [AttemptTimeout] is not a healthy one.
func HealthyAfter(d time.Duration) Option {
	return durationOption("HealthyAfter", d, func(r *loop.Rules) { r.HealthyAfter = d })
}

// RetryIf says which errors [Do], [DoValue] and a [Retrier] with no RetryIf of its own
// retry. It overrules an error's Retryable method, and is not asked about an error from
// [Permanent], [RetryAfter] or [NotReady]. It has no effect on HTTP or gRPC: use
// bidehttp.Transport.Retry or bidegrpc.Interceptor.RetryCodes.
func RetryIf(retry func(error) bool) Option {
	if retry == nil {
		return invalid("RetryIf(nil): needs a function")
	}
	return Option{set: func(r *loop.Rules) { r.RetryIf = retry }}
}

// InitialDelay sets the backoff before the first retry.
func InitialDelay(d time.Duration) Option {
	return durationOption("InitialDelay", d, func(r *loop.Rules) { r.InitialDelay, r.HasInitialDelay = d, true })
}

// MaxDelay caps the backoff, jitter included. It does not cap a server's
// hint; see [MaxWait] and [CapHints].
func MaxDelay(d time.Duration) Option {
	return durationOption("MaxDelay", d, func(r *loop.Rules) { r.MaxDelay, r.HasMaxDelay = d, true })
}

// Multiplier sets how the backoff grows from one retry to the next. It is at
// least 1, which gives a fixed delay.
func Multiplier(m float64) Option {
	if m < 1 || math.IsNaN(m) || math.IsInf(m, 0) {
		return invalid("Multiplier(%v): must be finite and at least 1", m)
	}
	return Option{set: func(r *loop.Rules) { r.Multiplier = m }}
}

// Jitter sets the full width of the random band around a backoff, from 0 (off)
// to 1: 0.2 is ±10%. A hint only gains from jitter, by 2 s at most.
func Jitter(width float64) Option {
	if width < 0 || width > 1 || math.IsNaN(width) {
		return invalid("Jitter(%v): must be from 0 to 1", width)
	}
	return Option{set: func(r *loop.Rules) { r.Jitter = width }}
}

// MaxWait sets the most that hints and the gate may hold one call, added up.
// A call that a hint or a proven [gate.Limit] would hold longer ends at once. With 0, neither holds it.
//
// The default is looser: in a call that has a [TotalTimeout], or that polls with
// [NotReady], it bounds each wait and not their sum.
func MaxWait(d time.Duration) Option {
	return durationOption("MaxWait", d, func(r *loop.Rules) { r.MaxWait, r.HasMaxWait = d, true })
}

// TotalTimeout bounds all attempts and waits of a call, from its start; 0 is
// no bound. For HTTP it ends at the final response's headers.
func TotalTimeout(d time.Duration) Option {
	return durationOption("TotalTimeout", d, func(r *loop.Rules) { r.TotalTimeout = d })
}

// AttemptTimeout bounds one attempt, which is then retried; 0 is no bound.
// For HTTP it ends at the response's headers.
func AttemptTimeout(d time.Duration) Option {
	return durationOption("AttemptTimeout", d, func(r *loop.Rules) { r.AttemptTimeout = d })
}

// CapHints cuts a hint that is longer than [MaxDelay] down to it. The retry
// then comes sooner than the server asked.
func CapHints() Option {
	return Option{set: func(r *loop.Rules) { r.CapHints = true }}
}

func durationOption(name string, d time.Duration, set func(*loop.Rules)) Option {
	if d < 0 || d > loop.LongestDelay {
		return invalid("%s(%v): must be from 0 to 365 days", name, d)
	}
	return Option{set: set}
}
