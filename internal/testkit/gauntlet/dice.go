package gauntlet

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// dice draw the parts that scenarios are made of.
type dice struct{ *rand.Rand }

// newDice returns the dice that a seed gives to one use, such as the third send of call 7.
func newDice(seed uint64, use string, numbers ...int) dice {
	sum := sha256.Sum256(fmt.Append(nil, seed, use, numbers))
	return dice{rand.New(rand.NewPCG(binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])))}
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// between draws so that each doubling from low to high is as likely.
func (d dice) between(low, high float64) float64 {
	return math.Exp(math.Log(low) + d.Float64()*math.Log(high/low))
}

// limit draws a way to allow n requests in a period.
func (d dice) limit(n int, period time.Duration) rule {
	return rule{
		algorithm: oneOf(d, allowance.FixedWindow, allowance.SlidingWindow, allowance.TokenBucket),
		limit:     n, burst: max(n/oneOf(d, 1, 1, 2, 10), 2),
		period: period, offset: time.Duration(d.Int64N(int64(period))),
	}
}

// rate draws a limit of low to high requests in one of the periods, which are in seconds.
func (d dice) rate(low, high float64, periods ...float64) rule {
	return d.limit(int(d.between(low, high)), seconds(oneOf(d, periods...)))
}

// anyRate draws a limit of 0.3 to 200 requests a second.
func (d dice) anyRate() rule { return d.rate(6, 200, 1, 1, 5, 10, 20) }

// server draws a server that says nothing of its rules, with n calls that are all made at once.
func (d dice) server(n int, rules ...rule) scenario {
	work := oneOf(d, 0, 0, seconds(d.between(0.05, 2)))
	return scenario{
		seed: d.Uint64(), rules: rules, backends: 1, quirk: noQuirk, hint: noHint,
		roundTrip: seconds(d.between(0.005, 0.3)), refusalTakes: func(visit) time.Duration { return 0 },
		calls: slices.Repeat([]call{{work: work}}, n), workers: n, replicas: 1,
	}
}

// batch draws n calls. They are made at once, or by enough workers to go well over perSecond.
func (d dice) batch(r rule, n int, perSecond float64) scenario {
	s := d.server(n, r)
	if n > 1000 || oneOf(d, true, false) {
		enough := perSecond * (s.roundTrip + s.calls[0].work).Seconds()
		s.workers = min(int(max(enough*d.between(2, 8), d.between(4, 32))), n)
	}
	return s
}

// herd draws a batch that takes several of r's periods, and at least 15 seconds.
func (d dice) herd(r rule) scenario {
	lasts := max(min(r.period.Seconds()*d.between(5, 7), 120), d.between(15, 30))
	return d.batch(r, int(lasts*r.perSecond()), r.perSecond())
}

// traffic draws n calls that arrive at random, whether or not earlier ones have ended.
func (d dice) traffic(n int, perSecond float64, rules ...rule) scenario {
	s := d.server(n, rules...)
	s.byLatency = true
	var due time.Duration
	for i := range s.calls {
		due += seconds(d.ExpFloat64() / perSecond)
		s.calls[i] = call{due: due, work: 200 * time.Millisecond}
	}
	return s
}

// service draws 20 seconds of traffic, with deadlines of 2 to 15 times a reply's time.
func (d dice) service(perSecond float64, rules ...rule) scenario {
	s := d.traffic(int(20*perSecond), perSecond, rules...)
	s.deadline, s.noIdeal = seconds((s.roundTrip+s.calls[0].work).Seconds()*d.between(2, 15)), true
	return s
}

func (d dice) withQuota(s scenario) scenario {
	s.quota, s.hint = oneOf(d, resetAsDelay, resetAsTime, ietf), oneOf[hintStyle](d, trueHint, trueHint, noHint)
	s.resetMeansFull = s.rules[0].algorithm == allowance.TokenBucket && oneOf(d, true, false)
	return s
}

func (d dice) withHint(s scenario, styles ...hintStyle) scenario {
	s.hint = oneOf(d, styles...)
	return s
}

// withAnyHeaders has the server state its quota, give a true hint or say nothing.
func (d dice) withAnyHeaders(s scenario) scenario {
	if d.IntN(3) == 0 {
		return d.withQuota(s)
	}
	return d.withHint(s, trueHint, noHint)
}
