// Package gate makes the callers of a rate-limited server wait together.
//
// A [Gate] holds nobody until a server shows a limit. Then it queues the callers
// that the limit concerns, and lets them go as fast as the server will have them.
// It learns from quotas, from hints and from bare refusals, and tests what it has
// learned: a held call goes anyway before its time runs out, unless the limit is proven.
// It also keeps a retry budget, so that retries do not multiply an outage.
//
// Each bidehttp.Transport has a gate of its own. Make one with [New] to declare
// a rate, to add a [Breaker], to take snapshots, to share it among Transports or
// processes, or to use it with a bide.Retrier.
package gate

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/opaque"
)

// A Gate keeps a queue, a pace and a retry budget for each key, and drops the
// keys that fall idle. The zero Gate works. It is safe for concurrent use, must
// not be copied, and needs no closing.
type Gate struct {
	handle //nolint:unused // opaque.Open reaches it
}

// An Option is one setting of a [Gate].
type Option struct {
	change //nolint:unused // as above
}

type (
	handle = opaque.Box[admit.Gate]   //nolint:unused // as above
	change = opaque.Box[admit.Option] //nolint:unused // as above
)

// New returns a gate with the given options. Its error names each bad one.
func New(options ...Option) (*Gate, error) {
	g := new(Gate)
	var errs []error
	for _, option := range options {
		errs = append(errs, opaque.Open(g).Apply(*opaque.Open(&option)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return g, nil
}

// Rate declares that the server allows each key n requests in any period of the
// given length, so that not even the first burst is refused. The gate spaces the
// requests evenly, and still slows down if the server asks it to.
func Rate(n int, per time.Duration) Option {
	return opaque.New[Option](func(s *admit.Settings) error {
		if n < 1 || per <= 0 || per > limit.Longest {
			return fmt.Errorf("gate: Rate(%d, %v): needs at least 1 request, in a period over 0 and up to 365 days", n, per)
		}
		s.Rate = limit.Rate{N: n, Per: per}
		return nil
	})
}

// CostRate declares that the server allows each key a cost of n in any period of the
// given length, such as so many tokens a minute. A call's cost is 1 unless bide.WithCost
// gives another. A call goes as soon as the last period has room for it, so the first n
// go at once. One that costs more than n ends at once, with the reason bide.TooCostly.
func CostRate(n int, per time.Duration) Option {
	return opaque.New[Option](func(s *admit.Settings) error {
		if n < 1 || per <= 0 || per > limit.Longest {
			return fmt.Errorf("gate: CostRate(%d, %v): needs a cost of at least 1, in a period over 0 and up to 365 days", n, per)
		}
		s.CostRate = limit.Rate{N: n, Per: per}
		return nil
	})
}

// MaxInFlight lets at most n attempts of each key be in flight in this process. An HTTP
// attempt is in flight until its response's body is closed or read to its end, or its
// context ends.
func MaxInFlight(n int) Option {
	return opaque.New[Option](func(s *admit.Settings) error {
		if n < 1 {
			return fmt.Errorf("gate: MaxInFlight(%d): must be at least 1", n)
		}
		s.MaxInFlight = n
		return nil
	})
}

// Budget sets how many retries of failures each key may make at once, in place of 100. The
// reserve gains a hundredth each second, and a tenth of a retry for each success. A retry that
// it cannot pay for waits for the server to come back, for as long as its policy would have gone on.
func Budget(retries int) Option {
	return opaque.New[Option](func(s *admit.Settings) error {
		if retries < 1 {
			return fmt.Errorf("gate: Budget(%d): must be at least 1; NoBudget turns it off", retries)
		}
		s.Reserve = float64(retries)
		return nil
	})
}

// NoBudget turns the retry budget off, so that each call retries its failures as its policy says.
func NoBudget() Option { return Budget(math.MaxInt) }
