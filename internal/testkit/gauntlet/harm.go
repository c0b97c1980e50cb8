package gauntlet

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// FullPairs is how many pairs of traffic and server a full run plays.
const FullPairs = 600

// What counts as harm.
const (
	losesMore, losesBadly = 3, 15 // calls in 100, beyond chance
	slower                = 3     // times as long

	// A time is compared with plain retry's plus these, since a multiple of very little is no harm.
	runGrace, callGrace = 5 * time.Second, 250 * time.Millisecond
)

// Harm counts the pairs in which a client is worse off than plain retry.
type Harm struct {
	Loses  int // it loses over 3 more calls in 100
	Badly  int // of those: over 15 more
	Slower int // it takes over three times as long, and saves under 1 call in 100
	Early  int // the retries that were sent before their Retry-After

	Cases []string // describes each such pair
}

// PlayPairs crosses any traffic with any server n times, and returns the harm that each client does.
func PlayPairs(t *testing.T, seed uint64, n int, clients ...Client) []Harm {
	harms := make([]Harm, len(clients))
	for i := range n {
		s := newDice(seed, "harm", i).anyPair()
		plain := s.run(t, plainRetry)
		for c, client := range clients {
			harms[c].add(s, s.run(t, client), plain)
		}
	}
	return harms
}

func (h *Harm) add(s scenario, got, plain result) {
	chance := 2 * math.Sqrt(float64(plain.lost+1)) // two standard deviations of a count
	excess := s.percent(got.lost-plain.lost) - 100*chance/float64(len(s.calls))
	plain.finish += runGrace
	plain.latency += callGrace * time.Duration(len(s.calls))
	multiple := s.multiple(got, plain)
	isSlower := multiple > slower && s.percent(plain.lost-got.lost) < 1

	h.Early += got.early
	if excess > losesMore {
		h.Loses++
	}
	if excess > losesBadly {
		h.Badly++
	}
	if isSlower {
		h.Slower++
	}
	if excess > losesMore || isSlower {
		h.Cases = append(h.Cases, fmt.Sprintf("lost %d against %d, in %.1f times as long: %v", got.lost, plain.lost, multiple, s))
	}
}

// anyPair draws traffic, and then a server for it.
func (d dice) anyPair() scenario {
	s, perSecond := d.anyTraffic()
	s = oneOf(d, troubles...)(d, s, perSecond)
	if d.IntN(4) == 0 {
		s.about += ", with refusals as slow as answers"
		s.refusalTakes = func(v visit) time.Duration { return min(v.work, 2*time.Second) }
	}
	return s
}

// anyTraffic draws calls to a server with no limit, and returns how fast they come.
func (d dice) anyTraffic() (s scenario, perSecond float64) {
	const lasts = 30 // seconds
	s = d.server(0)
	work, perSecond := oneOf(d, 0, 0.03, 0.3, 0.3, 2), d.between(5, 60)
	n, gap := int(lasts*perSecond), func() float64 { return 0 }
	shape := oneOf(d, "burst", "pool", "script", "random", "random", "even")
	switch shape {
	case "burst":
		n = int(d.between(50, 500))
		s.workers, perSecond = n, float64(n)/d.between(2, 20)
	case "pool", "script":
		s.workers = 1
		if shape == "pool" {
			s.workers = int(d.between(2, 32))
		}
		perSecond = min(float64(s.workers)/(s.roundTrip.Seconds()+work), 200)
		n = min(max(int(lasts*perSecond), 100), 1000)
	case "random":
		s.workers, s.byLatency, gap = n, true, d.ExpFloat64
	case "even":
		s.workers, s.byLatency, gap = n, true, func() float64 { return 1 }
	}

	spread, longPolls := oneOf(d, 1, 1, 3.0), oneOf(d, 0, 0, 0, 0.1)
	var due time.Duration
	for range n {
		c := call{due: due, work: seconds(work * d.between(1/spread, spread))}
		if d.Float64() < longPolls {
			c.work, c.extraTime = 20*time.Second, 30*time.Second
		}
		s.calls = append(s.calls, c)
		due += seconds(gap() / perSecond)
	}
	tight := seconds(max((s.roundTrip.Seconds()+work*spread)*d.between(2, 15), 0.2))
	s.deadline = oneOf(d, 0, 30*time.Second, tight, tight)
	return s, perSecond
}

// near draws a limit of about perSecond.
func (d dice) near(perSecond float64) []rule {
	period := oneOf(d, 1, 1, 5, 10.0)
	return []rule{d.limit(max(int(perSecond*period), 3), seconds(period))}
}

// Each trouble gives a server to traffic that comes at perSecond.
var troubles = []func(d dice, s scenario, perSecond float64) scenario{
	func(d dice, s scenario, perSecond float64) scenario {
		s.about, s.rules = "an honest limit", d.near(perSecond*d.between(0.3, 1.5))
		return d.withAnyHeaders(s)
	},
	func(d dice, s scenario, perSecond float64) scenario {
		s.about, s.rules = "a limit that is raised", d.near(perSecond*d.between(0.1, 0.5))
		s.change = change{seconds(d.between(3, 10)), 50}
		return d.withAnyHeaders(s)
	},
	func(d dice, s scenario, perSecond float64) scenario {
		s.backends = oneOf(d, 2, 4, 8)
		s.about, s.rules = "a limit for each backend", d.near(perSecond/float64(s.backends)*d.between(0.7, 3))
		return d.withAnyHeaders(s)
	},
	func(d dice, s scenario, perSecond float64) scenario {
		busy, quiet := oneOf(d, 0, 1, 2, 5), oneOf(d, 10, 40, 200)
		for i := range s.calls {
			s.calls[i].owner = strconv.Itoa(1000 + d.IntN(quiet))
			if busy > 0 && oneOf(d, true, false) {
				s.calls[i].owner = strconv.Itoa(2000 + d.IntN(busy))
			}
		}
		s.about = fmt.Sprintf("a limit for each of %d busy and %d quiet accounts", busy, quiet)
		s.rules = d.near(perSecond * min(3/float64(quiet), 0.1))
		return d.withAnyHeaders(s)
	},
	func(d dice, s scenario, perSecond float64) scenario {
		s.about, s.rules = "a limit shared with an outsider", d.near(perSecond*d.between(1.5, 3))
		s.outsiderRate = perSecond * d.between(0.5, 3)
		return d.withAnyHeaders(s)
	},
	func(d dice, s scenario, perSecond float64) scenario {
		atWork := perSecond * s.calls[0].work.Seconds()
		s.about, s.rules = "a limit on concurrency", []rule{atATime(max(int(atWork*d.between(0.7, 2)), 2))}
		return d.withHint(s, noHint, oneSecond)
	},
	func(d dice, s scenario, _ float64) scenario {
		s.about, s.quirk = "a blip", blackout(oneOf(d, 0, 2*time.Second), seconds(d.between(0.1, 5)))
		return d.withHint(s, noHint, trueHint, oneSecond)
	},
	func(d dice, s scenario, _ float64) scenario {
		backends, wait := oneOf(d, 3, 5, 10, 30.0), seconds(oneOf(d, 1, 2, 30, 3600.0))
		s.about, s.quirk = fmt.Sprintf("1 of %v backends refuses for %v", backends, wait), lottery(1/backends, wait)
		return d.withHint(s, noHint, trueHint, trueHint)
	},
	func(d dice, s scenario, _ float64) scenario {
		count, from, wait := oneOf(d, 1, 2, 3), oneOf(d, 0, 2*time.Second), seconds(oneOf(d, 30, 120, 3600.0))
		s.about = fmt.Sprintf("%d stray hints of %v", count, wait)
		s.quirk = refusing(wait, func(v visit) bool { return v.at >= from && v.refused < count })
		return d.withHint(s, trueHint)
	},
	func(d dice, s scenario, _ float64) scenario {
		share, inARow, wait := d.between(0.01, 0.1), oneOf(d, 1, 3), oneOf(d, time.Second, time.Hour)
		s.about = fmt.Sprintf("%.0f%% of URLs are always refused for %v", 100*share, wait)
		s.quirk = refusing(wait, func(v visit) bool { return newDice(s.seed, "url", v.id/inARow).Float64() < share })
		return d.withHint(s, noHint, trueHint)
	},
	falseQuota,
}

// falseQuota states a quota that is not enforced, and that reads 0 once, now and then, or for good.
func falseQuota(d dice, s scenario, _ float64) scenario {
	const size, firstLie = 100_000, 30
	lies := oneOf(d,
		func(v visit) bool { return v.answered == firstLie },
		func(v visit) bool { return v.luck.IntN(50) == 0 },
		func(v visit) bool { return v.answered >= firstLie })
	reset := oneOf(d, 30*time.Second, time.Hour)
	s.about = fmt.Sprint("a false quota that resets in ", reset)
	s.quirk = func(v visit, h http.Header) time.Duration {
		left := size - 1 - v.answered
		if lies(v) {
			left = 0
		}
		writeTrio(h, "", size, left, wholeSeconds(reset))
		return 0
	}
	return s
}
