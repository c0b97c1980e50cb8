package bide

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/loop"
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
	handle //nolint:unused // loop.RulesOf reaches it
}

type handle = loop.Handle //nolint:unused // as above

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
		if option.apply != nil {
			errs = append(errs, option.apply(&rules))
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
	return loop.NewPolicy[Policy](&rules), nil
}

func (p *Policy) rules() *loop.Rules { return loop.RulesOf(p, defaults) }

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

// An Option is one setting of a [Policy]. Zero never means "the default".
type Option struct{ apply func(*loop.Rules) error }

// MaxFailures ends a call when n of its attempts have failed. It is at least 1.
//
// A throttle is no failure while a gate has reason to think that waiting will help.
// [MaxWait] and the deadline still bound the call.
func MaxFailures(n int) Option {
	return Option{func(r *loop.Rules) error {
		if n < 1 {
			return fmt.Errorf("bide: MaxFailures(%d): must be at least 1", n)
		}
		r.MaxFailures, r.HasMaxFailures = n, true
		return nil
	}}
}

// MaxAttempts ends a call after n attempts of any kind: the first, throttled ones, polls
// and hedges all count. It is at least 1. Given alone, it lifts the default [MaxFailures].
func MaxAttempts(n int) Option {
	return Option{func(r *loop.Rules) error {
		if n < 1 {
			return fmt.Errorf("bide: MaxAttempts(%d): must be at least 1", n)
		}
		r.MaxAttempts = n
		if !r.HasMaxFailures {
			r.MaxFailures = 0
		}
		return nil
	}}
}

// Forever retries until the operation succeeds or says to stop, the context ends, or
// [TotalTimeout] is over. No count of attempts, retry budget or breaker ends the call, nor
// does a long hint unless [MaxWait] is given.
//
// When a loop inside the operation, such as a bidehttp.Transport's, runs out of attempts or
// time, the operation is retried too, unless that loop's request was a write that may have run.
func Forever() Option {
	return Option{func(r *loop.Rules) error {
		r.MaxAttempts, r.MaxFailures, r.HasMaxFailures = 0, 0, false
		return nil
	}}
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
	return Option{func(r *loop.Rules) error {
		if retry == nil {
			return errors.New("bide: RetryIf(nil): needs a function")
		}
		r.RetryIf = retry
		return nil
	}}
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
	return Option{func(r *loop.Rules) error {
		if m < 1 || math.IsNaN(m) || math.IsInf(m, 0) {
			return fmt.Errorf("bide: Multiplier(%v): must be finite and at least 1", m)
		}
		r.Multiplier = m
		return nil
	}}
}

// Jitter sets the full width of the random band around a backoff, from 0 (off)
// to 1: 0.2 is ±10%. A hint only gains from jitter, by 2 s at most.
func Jitter(width float64) Option {
	return Option{func(r *loop.Rules) error {
		if width < 0 || width > 1 || math.IsNaN(width) {
			return fmt.Errorf("bide: Jitter(%v): must be from 0 to 1", width)
		}
		r.Jitter = width
		return nil
	}}
}

// MaxWait sets the most that hints and the gate may hold one call, added up.
// A call that a hint or a proven limit would hold longer ends at once. With 0, neither holds it.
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
	return Option{func(r *loop.Rules) error {
		r.CapHints = true
		return nil
	}}
}

func durationOption(name string, d time.Duration, set func(*loop.Rules)) Option {
	return Option{func(r *loop.Rules) error {
		if d < 0 || d > loop.LongestDelay {
			return fmt.Errorf("bide: %s(%v): must be from 0 to 365 days", name, d)
		}
		set(r)
		return nil
	}}
}
