// Package admit is the gate's queue.
package admit

import (
	"context"
	"time"

	"github.com/bide-go/bide/internal/pace"
)

type Gate struct{ settings Settings }
type Settings struct {
	Rate int
	Per  time.Duration
}
type Option struct{ apply func(*Settings) error }

func NewOption(apply func(*Settings) error) Option { return Option{apply} }
func (o Option) Apply(g *Gate) error {
	if o.apply == nil {
		return nil
	}
	return o.apply(&g.settings)
}

type Digest [16]byte
type Key struct {
	Name, Scheme, Host string
	Secret             Digest
}
type State struct {
	Key     string
	Scope   string
	Open    bool
	Until   time.Time
	Pace    float64
	Waiting int
}
type Seat struct{}
type Need struct {
	AttemptsLeft int
	Patience     time.Duration
	AfterFailure bool
	Cancel       <-chan struct{}
}
type Hold struct {
	ForBudget bool
	Estimate  time.Duration
	Ahead     int
}
type Outcome uint8

const (
	BudgetSpent Outcome = iota + 1
	TooLate
)

type Turn struct {
	Held, Estimate time.Duration
	Outcome        Outcome
}
type Answer struct {
	Result  pace.Result
	Quota   *pace.Reading
	Healthy bool
	Hint    time.Duration
}
type Outlook struct {
	BudgetSpent, Crowded bool
	Turn                 time.Duration
}
type News struct{ Err error }

func (g *Gate) Snapshot() []State                          { return nil }
func (g *Gate) Waiting() int                               { return 0 }
func (g *Gate) News() (News, bool)                         { return News{}, false }
func (g *Gate) Pass(*Key, string) (*Seat, bool)            { return &Seat{}, true }
func (g *Gate) Join(*Key, string) *Seat                    { return &Seat{} }
func (*Seat) Enter(context.Context, Need, func(Hold)) Turn { return Turn{} }
func (*Seat) Report(Answer) Outlook                        { return Outlook{} }
func (*Seat) Finish(Answer)                                {}
func (*Seat) Leave()                                       {}
