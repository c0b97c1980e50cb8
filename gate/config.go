package gate

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/bide-go/bide/internal/setting"
)

// A Config is a gate's settings as plain data, for a file in JSON or YAML:
//
//	{"rate": "20/s", "max_in_flight": 8, "breaker": true}
//
// Each field stands for the option of the same name, and one that is left out keeps its default.
// Decoding checks the values, and refuses a misspelt key.
type Config struct {
	// Rate and CostRate are a count and a period, such as "20/s", "90000/min" or "20/2s".
	Rate        string `json:"rate,omitempty" yaml:"rate,omitempty"`
	CostRate    string `json:"cost_rate,omitempty" yaml:"cost_rate,omitempty"`
	MaxInFlight *int   `json:"max_in_flight,omitempty" yaml:"max_in_flight,omitempty"`

	Budget   *int `json:"budget,omitempty" yaml:"budget,omitempty"`
	NoBudget bool `json:"no_budget,omitempty" yaml:"no_budget,omitempty"`

	// Breaker must be set for the settings below it. OpenAt is failures and calls, as in [11, 20].
	Breaker    bool   `json:"breaker,omitempty" yaml:"breaker,omitempty"`
	OpenAt     []int  `json:"open_at,omitempty" yaml:"open_at,omitempty"`
	ProbeEvery string `json:"probe_every,omitempty" yaml:"probe_every,omitempty"`
}

// Gate returns the gate that c describes, with further options, such as a store to share.
func (c *Config) Gate(options ...Option) (*Gate, error) {
	rate, rateErr := rateOption("rate", c.Rate, Rate)
	costRate, costErr := rateOption("cost_rate", c.CostRate, CostRate)
	budget, budgetErr := c.budget()
	breaker, breakerErr := c.breaker()
	if err := cmp.Or(rateErr, costErr, budgetErr, breakerErr); err != nil {
		return nil, fmt.Errorf("gate: %w", err)
	}
	own := []Option{rate, costRate, budget, breaker}
	if c.MaxInFlight != nil {
		own = append(own, MaxInFlight(*c.MaxInFlight))
	}
	return New(append(own, options...)...)
}

func rateOption(key, text string, option func(int, time.Duration) Option) (Option, error) {
	if text == "" {
		return Option{}, nil
	}
	n, per, err := setting.ParseRate(text)
	if err != nil {
		return Option{}, fmt.Errorf("%s %q: %w", key, text, err)
	}
	return option(n, per), nil
}

func (c *Config) budget() (Option, error) {
	switch {
	case c.NoBudget && c.Budget != nil:
		return Option{}, errors.New("budget cannot go with no_budget")
	case c.NoBudget:
		return NoBudget(), nil
	case c.Budget != nil:
		return Budget(*c.Budget), nil
	}
	return Option{}, nil
}

func (c *Config) breaker() (Option, error) {
	var options []BreakerOption
	if c.OpenAt != nil {
		if len(c.OpenAt) != 2 {
			return Option{}, errors.New("open_at needs two numbers: how many failures, and of how many calls")
		}
		options = append(options, OpenAt(c.OpenAt[0], c.OpenAt[1]))
	}
	if c.ProbeEvery != "" {
		gap, err := setting.ParseDuration(c.ProbeEvery)
		if err != nil {
			return Option{}, fmt.Errorf("probe_every: %w", err)
		}
		options = append(options, ProbeEvery(gap))
	}
	switch {
	case c.Breaker:
		return Breaker(options...), nil
	case len(options) > 0:
		return Option{}, errors.New("open_at and probe_every need breaker to be true")
	}
	return Option{}, nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (c *Config) UnmarshalJSON(data []byte) error {
	type plain Config
	if err := setting.Decode(data, (*plain)(c)); err != nil {
		return fmt.Errorf("gate: %w", err)
	}
	_, err := c.Gate()
	return err
}

// UnmarshalYAML is [Config.UnmarshalJSON] for the YAML packages.
func (c *Config) UnmarshalYAML(decode func(any) error) error { return setting.DecodeYAML(decode, c) }
