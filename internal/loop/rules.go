// Package loop is bide's one retry loop and its one wait formula. Packages
// bide and bidehttp are fronts on it: they make the attempts and judge them,
// and the loop decides whether and when there is another.
package loop

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

// Rules are the checked settings of a policy. They do not change once built.
type Rules struct {
	MaxAttempts, MaxFailures int // 0 for no bound
	InitialDelay             time.Duration
	MaxDelay                 time.Duration
	Multiplier               float64
	Jitter                   float64
	MaxWait                  time.Duration
	TotalTimeout             time.Duration
	AttemptTimeout           time.Duration
	HealthyAfter             time.Duration
	Hedge                    *Hedge // nil for none
	RetryIf                  func(error) bool
	CapHints                 bool
	// Random gives the jitter, for a run that must be repeatable; nil for math/rand.
	Random func() float64

	// Which settings were given, so that a default can yield to another.
	HasInitialDelay, HasMaxDelay, HasMaxWait, HasMaxFailures bool

	OnCall  []func(ctx context.Context, target string) context.Context
	OnEvent []func(ctx context.Context, e Event)
}

// Forever reports whether no number of attempts ends a call.
func (r *Rules) Forever() bool { return r.MaxAttempts == 0 && r.MaxFailures == 0 }

// attemptsLeft is how many more a call may make, when so many of those that it has made count.
func (r *Rules) attemptsLeft(attempts, counted int) int {
	left := math.MaxInt
	if r.MaxAttempts > 0 {
		left = r.MaxAttempts - attempts
	}
	if r.MaxFailures > 0 {
		left = min(left, r.MaxFailures-counted)
	}
	return left
}

func (r *Rules) spent(attempts, counted int) bool { return r.attemptsLeft(attempts, counted) <= 0 }

func (r *Rules) random() float64 {
	if r.Random != nil {
		return r.Random()
	}
	return rand.Float64()
}
