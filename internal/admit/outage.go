package admit

import (
	"cmp"
	"time"

	"github.com/bide-go/bide/internal/health"
	"github.com/bide-go/bide/internal/limit"
)

const (
	// probeGap is the least time between two probes of a server that is down.
	probeGap = 250 * time.Millisecond
	// releasedPerSuccess is how many retries over the budget each success lets go.
	releasedPerSuccess = 2
	// ownFaultTime is how long a backlog waits once each of its calls has failed.
	ownFaultTime = 30 * time.Second
	// freeProbes is how many of a call's probes spend no attempt.
	freeProbes = 3
)

// An outage is what keeps a key's calls from being spent on a server that is down.
type outage struct {
	server health.Server
	budget health.Budget
	// failing has the key's count of answers from when each resource and endpoint began to fail.
	failing map[uint32]int

	// parked is the backlog that has come to its turn while the server is down, and overBudget
	// is the retries that the budget cannot pay for.
	parked, overBudget line
	budgetProbeAt      limit.Time
	retryFailedAt      limit.Time // when the latest retry left that has failed
}

// watch takes in what an answer shows of the server's health. It reports whether it is a
// probe's failure, which spends no attempt.
func (e *entry) watch(now limit.Time, p *Permit, a *Answer) (free bool) {
	outcome, breaker := a.Outcome, &e.server.Breaker
	if a.CutOff && breaker.Overdue(p.took) {
		outcome = limit.Failed
	}
	if breaker.Recent > 0 {
		alone := e.failsAlone(p, outcome)
		if !alone && !e.failsEarly(p, outcome) {
			breaker.Learn(now, p.send.At, outcome, p.failedAt != 0)
		}
	}
	free = p.probe && outcome == limit.Failed
	p.probe = false
	switch {
	case outcome == limit.Failed && p.failedAt != 0:
		e.server.Failed(now, p.send.At)
		e.retryFailedAt = max(e.retryFailedAt, p.send.At)
	case outcome == limit.Failed:
		e.server.Failed(now, p.send.At)
		p.failedAt = now
	case outcome != limit.Unknown:
		e.server.Answered(p.send.At)
	}
	if outcome.Admitted() {
		e.budget.Earn()
		p.failedAt = 0
		for i := 0; i < releasedPerSuccess && e.overBudget.root != nil; i++ {
			e.enqueue(now, e.overBudget.first())
		}
	}
	return free
}

// failsEarly reports whether an outcome is one of a few quick failures among many sends in flight.
// Failures come back first, so those say nothing yet.
func (e *entry) failsEarly(p *Permit, outcome limit.Outcome) bool {
	b := &e.server.Breaker
	quick := p.took < cmp.Or(e.lanes.root.Timing().Quickest(), time.Second)
	few := (e.server.Failures+1)*b.Recent < e.flights*b.Failures
	return outcome == limit.Failed && quick && few && e.flights > b.Recent
}

// failsAlone reports whether an outcome is a failure of a resource or endpoint that keeps
// failing while others answer. That says nothing of the server.
func (e *entry) failsAlone(p *Permit, outcome limit.Outcome) (alone bool) {
	if e.failing == nil || len(e.failing) >= mostRefused {
		e.failing = map[uint32]int{}
	}
	for _, place := range [...]uint32{p.routed().Resource, p.routed().Endpoint()} {
		answers, known := e.failing[place]
		switch {
		case outcome.Admitted():
			delete(e.failing, place)
		case outcome != limit.Failed:
		case known:
			alone = alone || e.answers > answers
		default:
			e.failing[place] = e.answers
		}
	}
	return alone && !e.server.Down()
}

// keptBack parks or ends a call that has come to its turn, if the server is down.
func (e *entry) keptBack(now limit.Time, p *Permit) bool {
	failsAlone := p.failedAt != 0 && e.admitted.Last > p.failedAt
	canWait := p.backlog && !failsAlone && !p.noWait && now < p.lastCall && !p.mustGo
	switch {
	case p.standby && e.server.Failures > 0:
		p.resolve(now, Turn{Verdict: Left})
	case !e.server.Down():
		return false
	case p.backlog && now >= e.server.NextProbe(probeGap):
		e.server.Probed(now)
		p.probe = canWait && p.probes < freeProbes
		p.probes++
		return false
	case canWait:
		p.leaveQueue(now)
		e.parked.add(p)
		signal(p.wake)
	case e.server.Breaker.Until() > now:
		p.breakerOpen(now)
	default:
		return false
	}
	return true
}

// waitForBudget has a retry wait for as long as its own policy would have gone on.
func (e *entry) waitForBudget(now limit.Time, p *Permit) {
	p.plan(now, e.lanes.root)
	p.latest = p.lastCall
	p.lastCall = now.Add(p.horizon + time.Duration(max(p.attempts-1, 0))*p.took)
	e.sendToBack(now, p) // so that no call makes two probes in a row
	e.overBudget.add(p)
}

// serveOutage moves back to their lanes the calls that need wait for the server no longer,
// and returns when to look again.
func (e *entry) serveOutage(now limit.Time) limit.Time {
	return min(e.serveParked(now), e.serveOverBudget(now))
}

func (e *entry) serveParked(now limit.Time) limit.Time {
	if e.parked.root != nil {
		e.server.Advance(now)
	}
	for e.parked.root != nil {
		p := cmp.Or(e.parked.calledBy(now), e.stalled(&e.parked, now))
		switch {
		case p != nil:
			p.mustGo = true
		case !e.server.Down():
			p = e.parked.first()
		case now < e.server.NextProbe(probeGap):
			return min(e.server.NextProbe(probeGap), e.parked.soonest().lastCall, e.stallsAt(&e.parked))
		default:
			p = e.parked.prefer(func(p *Permit) bool { return !p.unsafe && p.failedAt == 0 })
			// If all that are left have failed themselves, the fault may be theirs.
			p.mustGo = p.failedAt != 0 && now.Sub(p.failedAt) > ownFaultTime
			p.backlog = !p.mustGo
			if p.backlog {
				e.enqueue(now, p)
				return now.Add(probeGap)
			}
		}
		e.enqueue(now, p)
	}
	return limit.Never
}

// serveOverBudget ends a retry only once another has failed that left after its last attempt would
// have, with nothing admitted meanwhile. Failing that it goes then, or before its time runs out.
func (e *entry) serveOverBudget(now limit.Time) limit.Time {
	for e.overBudget.root != nil {
		first, overdue := e.overBudget.first(), e.overBudget.calledBy(now)
		spent := e.overBudget.calledBy(e.retryFailedAt)
		outOfTime := e.overBudget.endedBy(now)
		silence := probeGap + probeGap/2 + 2*first.took // in which one would have failed
		switch {
		case spent != nil && e.admitted.Last < spent.failedAt:
			spent.resolve(now, Turn{Verdict: BudgetSpent, Cause: limit.Cause{Kind: limit.ByBudget}})
		case spent != nil || outOfTime != nil:
			e.enqueue(now, cmp.Or(spent, outOfTime))
		case overdue != nil && !e.server.Down():
			e.enqueue(now, overdue)
		case now.Sub(max(first.since, e.retryFailedAt)) > silence: // the probes are at work
			e.enqueue(now, first)
		case now >= e.budgetProbeAt:
			e.budgetProbeAt = now.Add(probeGap)
			e.enqueue(now, first)
		case overdue == nil:
			return min(e.budgetProbeAt, e.overBudget.soonest().latest, e.overBudget.soonest().lastCall)
		default:
			return min(e.budgetProbeAt, e.overBudget.soonest().latest)
		}
	}
	return limit.Never
}

func (p *Permit) breakerOpen(now limit.Time) {
	p.resolve(now, Turn{Verdict: BreakerOpen, Estimate: p.entry.server.Breaker.Until().Sub(now), Cause: limit.Cause{Kind: limit.ByOutage}})
}
