package limit

import (
	"math"
	"time"
)

type phase uint8

const (
	open   phase = iota // holds nobody
	paced               // holds to the bucket and the window
	paused              // waits out a hint, or lets single probes go
	aside               // holds to the window alone, since slowing down has not helped
)

// A pacer finds, from refusals, how fast a lane may go.
type pacer struct {
	flights *flights
	phase   phase

	unforgiven   float64 // refusals, less what admissions have forgiven
	everAdmitted bool
	refusedAt    Time // when the latest refused send left
	costly       bool // that send had a cost, so a cheaper one may well fit before its hint is over
	heldAt       Time

	bucket bucket
	window float64 // the most sends that may be unsettled

	pausedAt, probeAt, hintUntil Time
	previous                     time.Duration // how long the last pause took
	reopenedAt                   Time
	owed                         int  // the admissions that would show a first wave's refusals to be strays; 0 for any other pause
	wrongHintUntil               Time // a pause has ended long before its hint, so hints are taken for bare refusals

	falls float64 // how many times the measured rate has halved, less its rises
}

func (p *pacer) Next(now Time, _ Load) Hold {
	hold := Hold{Cause: Cause{Kind: ByPace}}
	switch p.phase {
	case open:
		return Hold{}
	case paced:
		hold.Until = p.bucket.next(now)
	case paused:
		hold.Until = p.probeAt
	}
	if float64(p.flights.unsettled) >= max(p.window, 1) {
		hold.Until = max(hold.Until, p.flights.nextToSettle())
	}
	if p.hintUntil > now {
		return hold.Later(Hold{Until: p.hintUntil, Stated: p.hintUntil, Since: p.pausedAt, Cause: Cause{Kind: ByHint}})
	}
	return hold
}

// trustedUntil is when a rate that two cycles have borne out is first worth a test. Until then
// the pace's own growth tests it, and wastes far less than tests that double would.
func (p *pacer) trustedUntil() Time {
	b := &p.bucket
	if !b.measured() || b.fits < 2 || p.falls >= mostFall {
		return 0
	}
	return max(b.cycleAt, b.dryAt).Add(min(seconds(trustedCycles*b.usual/b.rate), slowCycle))
}

func (p *pacer) pacing() bool { return p.phase == paced || p.phase == paused }

func (p *pacer) Sent(s *Send) { p.bucket.take(s.At) }

// Landed learns from a refusal. An admission comes to [pacer.admit], as it may be known sooner.
func (p *pacer) Landed(now Time, r *Reply) {
	if r.Outcome != Throttled || r.Explained {
		return
	}
	p.refusedAt, p.costly = max(p.refusedAt, r.Send.At), r.Send.Load[Tokens] > 1
	p.unforgiven = min(p.unforgiven+1, tolerance)
	p.bucket.refuse(r.Send.At)
	if p.owed > 0 || p.phase == open && !p.everAdmitted && r.Hint > Rounding {
		p.owed += usualCycle
	}
	switch {
	case p.phase == aside && !p.flights.sure():
		p.window = max(p.window-1, leastAsideWindow)
		return
	case p.phase == open && !p.convinced(r):
		return
	case p.phase == open, p.phase == aside:
		p.phase, p.window, p.heldAt = paced, math.Inf(1), now
	}
	p.bucket.tokens = 0
	p.window = min(p.window, float64(p.flights.unsettled+1)) - 1
	switch {
	case r.Hint > Rounding && now >= p.wrongHintUntil: // a second may be any fraction, rounded up
		p.pause(now)
		p.hintUntil = max(p.hintUntil, now.Add(r.Hint))
	case p.window < 1:
		p.pause(now)
		p.probeAt = max(p.probeAt, now.Add(p.probeGap(now)))
	}
}

// convinced reports whether the refusals so far show a limit, and not a mishap.
func (p *pacer) convinced(r *Reply) bool {
	long := p.flights.streak >= longStreak
	if r.Hint > Rounding && (long || !p.everAdmitted) || r.Crowded && long {
		return true
	}
	return p.unforgiven > tolerance-1 && (r.Crowded || p.flights.streak >= loneStreak)
}

func (p *pacer) probeGap(now Time) time.Duration {
	gap := max(scale(now.Sub(p.pausedAt), pauseGrowth), scale(p.previous, previousShare), leastProbeGap)
	if p.bucket.rate > 0 {
		gap = max(gap, seconds(1/p.bucket.rate)-p.flights.timing.refusal)
	}
	return min(gap, mostProbeGap)
}

func (p *pacer) admit(now, sent Time) {
	// A send that left just after a refused one may have arrived before it.
	b, overlap := &p.bucket, scale(p.flights.timing.refusal, overlapShare)
	news := sent > p.refusedAt.Add(overlap)
	// A cycle ends with its pause or, if the window kept it from one, once it is long enough to measure.
	if news && p.phase == paused {
		p.judgePause(sent)
	}
	if news && b.dryAt != 0 && (p.phase == paused || b.admitted >= usualCycle/2) {
		p.endCycle(sent)
	}
	if news && p.phase == paused {
		p.reopen(sent)
	}
	switch {
	case p.phase == paced && !news && p.flights.streak >= longStreak:
		p.window = max(p.window-1, 1) // it was ahead of a run of refusals, and shows no room
	case p.phase == paced, p.phase == aside:
		p.window += p.growth()
	}
	b.admitted++
	p.unforgiven = max(p.unforgiven-forgiveness, 0)
	calm := p.phase != paused && p.unforgiven == 0 && sent.Sub(p.heldAt) > CalmTime
	strays := p.owed == 1
	p.owed = max(p.owed-1, 0)
	if strays || calm && (p.phase != aside || now.Sub(p.refusedAt) > IdleTime) {
		p.open()
	}
}

// judgePause is for a send that has ended a pause. It stands aside if the pause rested on a few
// stray refusals: on one, while nothing better was known, or on the first hint to prove wrong.
func (p *pacer) judgePause(sent Time) {
	lone := p.reopenedAt == 0 && !p.everAdmitted && p.flights.streak == 0
	early := p.hintUntil.Sub(sent)
	few := p.flights.streak+streakRelief < longStreak // this admission has relieved it already
	firstWrong := few && !p.costly && early > Rounding-2*hiccup && p.wrongHintUntil == 0
	if firstWrong || early > 2*Rounding {
		p.wrongHintUntil = sent.Add(doubtTime)
	}
	if lone || firstWrong {
		p.standAside()
	}
}

// growth is what an admission adds to the window.
func (p *pacer) growth() float64 {
	switch {
	case p.phase == aside:
		return asideOpening
	case p.bucket.rate == 0 && p.previous > Rounding:
		return slowOpening
	}
	return 1
}

// endCycle measures the rate, and stands aside if slowing down has not helped.
func (p *pacer) endCycle(at Time) {
	b := &p.bucket
	before, n, measured := b.rate, b.admitted, b.measured()
	if p.pacing() {
		b.fit(at, p.refusedAt, p.hintUntil != 0)
	}
	b.restart(at)
	p.reopenedAt = at

	fall := -mostFall // a long cycle, or a run of refusals, is unlikely by chance
	if measured && n < 2*usualCycle && p.flights.streak < longStreak {
		fall = min(math.Log2(before/b.rate), mostFall)
	}
	p.falls = max(p.falls+fall, 0)
	if p.falls >= shedFalls {
		p.standAside()
	}
}

func (p *pacer) open() {
	p.phase, p.bucket.rate, p.falls, p.hintUntil, p.probeAt = open, 0, 0, 0, 0
}

// standAside opens gradually, so that it costs few refusals if there is a limit after all.
func (p *pacer) standAside() {
	p.open()
	p.phase, p.window, p.flights.streak = aside, leastAsideWindow, 0
	p.bucket.restart(p.bucket.filledAt)
}

func (p *pacer) pause(now Time) {
	if p.phase != paused {
		p.phase, p.pausedAt, p.heldAt = paused, now, now
	}
	p.window = 0
}

func (p *pacer) reopen(at Time) {
	p.phase, p.probeAt, p.hintUntil, p.owed = paced, 0, 0, 0
	p.previous, p.reopenedAt = max(at.Sub(p.pausedAt), 0), at
	p.flights.streak = 0
}

func (p *pacer) inherit(h History) {
	b := &p.bucket
	b.rate, b.cycleAt, b.admitted = 0, h.First, float64(h.Count)
}
