package callflags

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide"
)

// policyFlags has a flag for each option of a policy.
type policyFlags struct {
	maxFailures, maxAttempts     int
	initialDelay, maxDelay       time.Duration
	multiplier, jitter           float64
	maxWait                      time.Duration
	totalTimeout, attemptTimeout time.Duration
	capHints                     bool
}

func (p *policyFlags) add(set *pflag.FlagSet, d Defaults, usual persistence) {
	set.IntVar(&p.maxFailures, "max-failures", usual.failures, "give up after `N` failures; throttles are free while the gate finds the pace")
	set.IntVar(&p.maxAttempts, "max-attempts", 0, "make at most `N` attempts, throttled ones too; given alone, it replaces --max-failures")
	set.DurationVar(&p.initialDelay, "initial-delay", usual.initialDelay, "the backoff before the first retry")
	set.DurationVar(&p.maxDelay, "max-delay", bide.DefaultMaxDelay, "the longest backoff; a server may ask for more")
	set.Float64Var(&p.multiplier, "multiplier", bide.DefaultMultiplier, "how the backoff grows; 1 keeps it fixed")
	set.Float64Var(&p.jitter, "jitter", bide.DefaultJitter, "the width of the random band around a backoff, from 0 to 1")
	set.DurationVar(&p.maxWait, "max-wait", cmp.Or(d.MaxWait, bide.DefaultMaxWait), "the most that a rate limit may hold one request")
	set.DurationVar(&p.totalTimeout, "total-timeout", 0, "limit all attempts and waits, up to the response's headers")
	set.DurationVar(&p.attemptTimeout, "attempt-timeout", 0, "limit one attempt, up to the response's headers")
	set.BoolVar(&p.capHints, "cap-hints", false, "retry after --max-delay even if the server asks for longer")
	Group(set, PolicyGroup, "max-failures", "max-attempts", "total-timeout", "attempt-timeout", "max-wait", "initial-delay", "max-delay", "multiplier", "jitter", "cap-hints")
}

// Policy returns the policy that the parsed flags describe, with extra added. It has none
// of the hooks that [Flags.Open] adds.
func (f *Flags) Policy(extra ...bide.Option) (*bide.Policy, error) {
	p, set := &f.policy, f.set
	const count, duration = "at least 1", "from 0 to 365 days"
	// As in the library, a default count or delay yields to one that was given.
	options := []bide.Option{bide.MaxWait(p.maxWait)}
	if !set.Changed("max-attempts") {
		options = append(options, bide.MaxFailures(p.maxFailures))
	}
	if !set.Changed("initial-delay") {
		options = append(options, bide.InitialDelay(min(p.initialDelay, p.maxDelay)))
	}
	var faults []string
	for _, o := range []struct {
		flag   string
		option bide.Option
		mustBe string
	}{
		{"max-failures", bide.MaxFailures(p.maxFailures), count},
		{"max-attempts", bide.MaxAttempts(p.maxAttempts), count},
		{"initial-delay", bide.InitialDelay(p.initialDelay), duration},
		{"max-delay", bide.MaxDelay(p.maxDelay), duration},
		{"multiplier", bide.Multiplier(p.multiplier), "finite and at least 1"},
		{"jitter", bide.Jitter(p.jitter), "from 0 to 1"},
		{"max-wait", bide.MaxWait(p.maxWait), duration},
		{"total-timeout", bide.TotalTimeout(p.totalTimeout), duration},
		{"attempt-timeout", bide.AttemptTimeout(p.attemptTimeout), duration},
	} {
		if !set.Changed(o.flag) {
			continue
		}
		options = append(options, o.option)
		// The library judges each value alone, so that the error can name its flag.
		if _, err := bide.NewPolicy(o.option); err != nil {
			faults = append(faults, fmt.Sprintf("--%s(%v): must be %s", o.flag, set.Lookup(o.flag).Value, o.mustBe))
		}
	}
	switch {
	case len(faults) > 0:
		return nil, errors.New(strings.Join(faults, "; "))
	case set.Changed("initial-delay") && set.Changed("max-delay") && p.initialDelay > p.maxDelay:
		return nil, fmt.Errorf("--initial-delay(%v): must not be over --max-delay(%v)", p.initialDelay, p.maxDelay)
	case p.capHints:
		options = append(options, bide.CapHints())
	}
	return bide.NewPolicy(append(options, extra...)...)
}
