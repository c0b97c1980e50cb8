// Package bideredis keeps a gate's state in Redis or Valkey, so that the processes
// of a fleet wait together and share one quota.
//
//	g, err := gate.New(bideredis.Share(client))
//
// The store is never a reason for a call to fail. If it is slow, down or
// full, each process goes on with its own gate, one event says so, and sharing
// resumes when the store is back.
package bideredis

import (
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/opaque"
	"github.com/bide-go/bide/internal/replica"
)

// DefaultTimeout is how long the store may take before a gate goes on without it.
// An operation that has to connect first may take three times as long.
const DefaultTimeout = 500 * time.Millisecond

// Share makes a gate keep its state in the server or cluster behind client, which
// stays the caller's to close. Gates share a key's state if they have the same
// server and [Prefix].
func Share(client redis.Scripter, options ...Option) gate.Option {
	return opaque.New[gate.Option](func(settings *admit.Settings) error {
		if client == nil {
			return errors.New("bideredis: Share(nil): needs a client")
		}
		c := config{prefix: "bide:", timeout: DefaultTimeout}
		for _, option := range options {
			if option.apply != nil {
				option.apply(&c)
			}
		}
		if c.timeout <= 0 {
			return fmt.Errorf("bideredis: Timeout(%v): must be over 0", c.timeout)
		}
		settings.Link = replica.NewLink(&redisStore{client, c.prefix}, c.timeout)
		return nil
	})
}

// An Option is one setting of [Share].
type Option struct{ apply func(*config) }

type config struct {
	prefix  string
	timeout time.Duration
}

// Prefix sets what the Redis keys start with, in place of "bide:". It keeps apart
// fleets that use one server and do not share a quota.
func Prefix(prefix string) Option {
	return Option{func(c *config) { c.prefix = prefix }}
}

// Timeout sets how long one operation on the store may take, in place of
// [DefaultTimeout].
func Timeout(d time.Duration) Option {
	return Option{func(c *config) { c.timeout = d }}
}
