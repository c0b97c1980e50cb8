package gauntlet

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// A rule is one limit of a server.
type rule struct {
	algorithm      allowance.Algorithm
	limit, burst   int           // only a token bucket has a burst
	period, offset time.Duration // a fixed window began offset before the run

	concurrent bool // it counts a call only while that is at work
	tokens     bool // it counts a call's tokens, in place of the call
	punitive   bool // it counts refused requests too
	unstated   bool // the quota headers leave it out
}

func atATime(n int) rule { return rule{algorithm: allowance.SlidingWindow, limit: n, concurrent: true} }

func (r rule) perSecond() float64 { return float64(r.limit) / r.period.Seconds() }

// A limiter enforces a rule.
type limiter struct {
	rule rule
	allowance.Allowance
}

func (r rule) newLimiter() *limiter {
	a := allowance.Allowance{Algorithm: r.algorithm, Limit: r.limit, Size: r.limit, Window: r.period, Start: startOfRun.Add(-r.offset)}
	if r.algorithm == allowance.TokenBucket {
		a.Size = r.burst
	}
	return &limiter{r, a}
}

func (l *limiter) cost(c call) int {
	if l.rule.tokens {
		return c.tokens
	}
	return 1
}

func (l *limiter) take(c call) {
	if l.rule.concurrent {
		l.TakeFor(1, c.work)
		return
	}
	l.Take(float64(l.cost(c)))
}

// reset is the time until there is more room or, with full, until all of it is back.
func (l *limiter) reset(full bool) time.Duration {
	if full {
		return l.UntilFull()
	}
	return l.Until(min(l.Remaining()+1, l.Size))
}

// A change multiplies a server's limits by factor at some time. The zero change never comes.
type change struct {
	at     time.Duration
	factor float64
}

// An account is the limiters that a request must all pass. Its times count from the start of the run.
type account struct {
	limiters []*limiter
	pending  change
}

func newAccount(rules []rule, pending change) *account {
	a := &account{pending: pending}
	for _, r := range rules {
		a.limiters = append(a.limiters, r.newLimiter())
	}
	return a
}

// wait is how long c would have to wait, from now.
func (a *account) wait(now time.Duration, c call) (wait time.Duration) {
	if at := a.pending.at; at > 0 && at <= now {
		for _, l := range a.limiters {
			l.Advance(startOfRun.Add(at))
			l.scale(a.pending.factor)
		}
		a.pending = change{}
	}
	for _, l := range a.limiters {
		l.Advance(startOfRun.Add(now))
		wait = max(wait, l.Until(l.cost(c)))
	}
	return wait
}

func (l *limiter) scale(factor float64) {
	size := max(int(float64(l.Size)*factor), 1)
	if l.Algorithm == allowance.TokenBucket {
		l.Used = max(l.Used+float64(size-l.Size), 0) // it keeps the tokens that it has
	}
	l.Limit, l.Size = max(int(float64(l.Limit)*factor), 1), size
}

// admit charges for c and returns 0, or refuses it and returns how long it has to wait.
func (a *account) admit(now time.Duration, c call) time.Duration {
	wait := a.wait(now, c)
	for _, l := range a.limiters {
		switch {
		case wait == 0:
			l.take(c)
		case l.rule.punitive:
			l.take(c)
			wait = max(wait, l.Until(l.cost(c)))
		}
	}
	return wait
}

// admitSoonest admits c at the first moment from now at which it fits, and returns that moment.
func (a *account) admitSoonest(now time.Duration, c call) time.Duration {
	for wait := a.wait(now, c); wait > 0; wait = a.wait(now, c) {
		now = min(now+wait, cmp.Or(a.pending.at, now+wait))
	}
	a.admit(now, c)
	return now
}

// An outsider is another program that draws on the same account, at random moments.
type outsider struct {
	perSecond float64 // 0 for no outsider
	luck      *rand.Rand
	next      time.Duration
}

// catchUp makes the requests that it has sent by now.
func (o *outsider) catchUp(now time.Duration, a *account) {
	for o.perSecond > 0 && o.next < now {
		a.admit(o.next, call{})
		o.next += seconds(o.luck.ExpFloat64() / o.perSecond)
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
