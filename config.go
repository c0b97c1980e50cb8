package bide

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/setting"
)

// A Config is a policy's settings as plain data, for a file in JSON or YAML:
//
//	{"max_failures": 5, "initial_delay": "500ms", "total_timeout": "1m"}
//
// Each field stands for the option of the same name, and one that is left out keeps its
// default. Hooks and [RetryIf] are code, and have no field.
//
// A file can also be decoded straight into a [Policy]. That checks the values at once,
// and refuses a misspelt key, which a decoder would skip in a Config.
type Config struct {
	MaxFailures *int `json:"max_failures,omitempty" yaml:"max_failures,omitempty"`
	MaxAttempts *int `json:"max_attempts,omitempty" yaml:"max_attempts,omitempty"`
	Forever     bool `json:"forever,omitempty" yaml:"forever,omitempty"`

	InitialDelay *Duration `json:"initial_delay,omitempty" yaml:"initial_delay,omitempty"`
	MaxDelay     *Duration `json:"max_delay,omitempty" yaml:"max_delay,omitempty"`
	Multiplier   *float64  `json:"multiplier,omitempty" yaml:"multiplier,omitempty"`
	Jitter       *float64  `json:"jitter,omitempty" yaml:"jitter,omitempty"`
	HealthyAfter *Duration `json:"healthy_after,omitempty" yaml:"healthy_after,omitempty"`

	MaxWait        *Duration `json:"max_wait,omitempty" yaml:"max_wait,omitempty"`
	TotalTimeout   *Duration `json:"total_timeout,omitempty" yaml:"total_timeout,omitempty"`
	AttemptTimeout *Duration `json:"attempt_timeout,omitempty" yaml:"attempt_timeout,omitempty"`
	CapHints       bool      `json:"cap_hints,omitempty" yaml:"cap_hints,omitempty"`

	Hedge             *Duration `json:"hedge,omitempty" yaml:"hedge,omitempty"`
	HedgeAtPercentile *float64  `json:"hedge_at_percentile,omitempty" yaml:"hedge_at_percentile,omitempty"`
}

// Policy returns the policy that c describes, changed by options.
func (c Config) Policy(options ...Option) (*Policy, error) {
	return NewPolicy(append(c.options(), options...)...)
}

func (c Config) options() []Option {
	duration := func(d *Duration, option func(time.Duration) Option) Option {
		return ifGiven((*time.Duration)(d), option)
	}
	options := []Option{
		ifGiven(c.MaxFailures, MaxFailures), ifGiven(c.MaxAttempts, MaxAttempts),
		duration(c.InitialDelay, InitialDelay), duration(c.MaxDelay, MaxDelay),
		ifGiven(c.Multiplier, Multiplier), ifGiven(c.Jitter, Jitter), duration(c.HealthyAfter, HealthyAfter),
		duration(c.MaxWait, MaxWait), duration(c.TotalTimeout, TotalTimeout), duration(c.AttemptTimeout, AttemptTimeout),
		duration(c.Hedge, Hedge), ifGiven(c.HedgeAtPercentile, HedgeAtPercentile),
	}
	if c.Forever {
		options = append(options, Forever())
	}
	if c.CapHints {
		options = append(options, CapHints())
	}
	if c.Forever && (c.MaxFailures != nil || c.MaxAttempts != nil) {
		options = append(options, invalid("forever cannot go with max_failures or max_attempts"))
	}
	if c.Hedge != nil && c.HedgeAtPercentile != nil {
		options = append(options, invalid("hedge cannot go with hedge_at_percentile"))
	}
	return options
}

func ifGiven[T any](value *T, option func(T) Option) Option {
	if value == nil {
		return Option{}
	}
	return option(*value)
}

func unlessZero[T int | float64 | Duration](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}

// Config returns p's settings, defaults included. A setting that is off is nil. So is
// MaxWait unless it was given, since [DefaultMaxWait] is a looser bound than a given one.
func (p *Policy) Config() Config {
	r := p.rules()
	c := Config{
		MaxFailures: unlessZero(r.MaxFailures), MaxAttempts: unlessZero(r.MaxAttempts), Forever: r.Forever(),
		InitialDelay: new(Duration(r.InitialDelay)), MaxDelay: new(Duration(r.MaxDelay)),
		Multiplier: new(r.Multiplier), Jitter: new(r.Jitter), HealthyAfter: unlessZero(Duration(r.HealthyAfter)),
		TotalTimeout: unlessZero(Duration(r.TotalTimeout)), AttemptTimeout: unlessZero(Duration(r.AttemptTimeout)),
		CapHints: r.CapHints,
	}
	if r.HasMaxWait {
		c.MaxWait = new(Duration(r.MaxWait))
	}
	if r.Hedge != nil {
		c.Hedge, c.HedgeAtPercentile = unlessZero(Duration(r.Hedge.After)), unlessZero(r.Hedge.Percentile)
	}
	return c
}

// String lists p's settings, as in "max_failures=3 initial_delay=200ms max_delay=8s".
func (p *Policy) String() string {
	c := p.Config()
	if !c.Forever {
		c.MaxWait = new(Duration(p.rules().MaxWait))
	}
	text, _ := json.Marshal(c) //nolint:errchkjson // A policy's numbers are finite.
	return strings.NewReplacer(`{`, "", `}`, "", `"`, "", ":", "=", ",", " ").Replace(string(text))
}

// MarshalJSON writes p's [Config].
func (p Policy) MarshalJSON() ([]byte, error) { return json.Marshal(p.Config()) }

// UnmarshalJSON applies a [Config] to p, which must not be in use yet. A key that it does
// not know is an error. What the text leaves out stays as it is, hooks included.
func (p *Policy) UnmarshalJSON(data []byte) error {
	var c Config
	if err := setting.Decode(data, &c); err != nil {
		return fmt.Errorf("bide: policy: %w", err)
	}
	// A Config cannot tell a switch that is false from one that is left out.
	on := Config{Forever: true, CapHints: true}
	_ = setting.Decode(data, &on) // it has just been decoded
	switchOff := Option{set: func(r *loop.Rules) {
		r.CapHints = r.CapHints && on.CapHints
		if r.Forever() && !on.Forever {
			r.MaxFailures = DefaultMaxFailures
		}
	}}
	policy, err := p.With(append([]Option{switchOff}, c.options()...)...)
	if err == nil {
		*p = *policy
	}
	return err
}

// MarshalYAML is [Policy.MarshalJSON] for the YAML packages.
func (p Policy) MarshalYAML() (any, error) { return p.Config(), nil }

// UnmarshalYAML is [Policy.UnmarshalJSON] for the YAML packages.
func (p *Policy) UnmarshalYAML(decode func(any) error) error {
	return setting.DecodeYAML(decode, p)
}

// A Duration is a [time.Duration] that is written as text, such as "1m30s".
type Duration time.Duration

// String is as for a [time.Duration].
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON reads text as [Duration.UnmarshalText] does. A bare number other than 0
// is an error, since it has no unit.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	_ = json.Unmarshal(data, &text) // what is no string stays as it was written
	return d.UnmarshalText([]byte(text))
}

// UnmarshalText reads what [time.ParseDuration] does, in any letter case and with spaces around its units.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := setting.ParseDuration(string(text))
	if err == nil {
		*d = Duration(parsed)
	}
	return err
}
