package bidehttp

import (
	"fmt"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/setting"
)

// A Config is a whole client's settings, for one file in JSON or YAML:
//
//	retry: {max_failures: 5, attempt_timeout: 10s, total_timeout: 1m}
//	gate: {rate: 20/s, breaker: true}
//	idle_timeout: 30s
//
// What is left out keeps its default. Decoding checks the values, and refuses a misspelt key.
type Config struct {
	// Retry has the keys of a [bide.Config]. Hooks that it has before decoding stay.
	Retry *bide.Policy `json:"retry,omitempty" yaml:"retry,omitempty"`
	Gate  gate.Config  `json:"gate,omitzero" yaml:"gate,omitempty"`

	// These are the [Transport]'s fields of the same names.
	IdleTimeout      bide.Duration `json:"idle_timeout,omitempty" yaml:"idle_timeout,omitempty"`
	ThrottleStatuses []int         `json:"throttle_statuses,omitempty" yaml:"throttle_statuses,omitempty"`
}

// Transport returns the Transport that c describes, with a gate of its own that also has the
// given options, such as a store to share.
func (c *Config) Transport(options ...gate.Option) (*Transport, error) {
	if c.IdleTimeout < 0 {
		return nil, fmt.Errorf("bidehttp: idle_timeout %v: must not be negative", c.IdleTimeout)
	}
	for _, status := range c.ThrottleStatuses {
		if status/100 != 4 && status/100 != 5 {
			return nil, fmt.Errorf("bidehttp: throttle_statuses has %d: each must be from 400 to 599", status)
		}
	}
	g, err := c.Gate.Gate(options...)
	if err != nil {
		return nil, err
	}
	return &Transport{Policy: c.Retry, Gate: g, IdleTimeout: time.Duration(c.IdleTimeout), ThrottleStatuses: c.ThrottleStatuses}, nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (c *Config) UnmarshalJSON(data []byte) error {
	if c.Retry != nil {
		c.Retry = new(*c.Retry) // others may be using it
	}
	type plain Config
	if err := setting.Decode(data, (*plain)(c)); err != nil {
		return fmt.Errorf("bidehttp: %w", err)
	}
	_, err := c.Transport()
	return err
}

// UnmarshalYAML is [Config.UnmarshalJSON] for the YAML packages.
func (c *Config) UnmarshalYAML(decode func(any) error) error { return setting.DecodeYAML(decode, c) }
