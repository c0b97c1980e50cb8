package admit

import (
	"cmp"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// outageStreak is the failures in a row that show that a server is down.
	outageStreak = 3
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
	health  limit.Health
	breaker limit.Breaker
	budget  limit.Budget
	// failing has the key's count of answers from when each resource and endpoint began to fail.
	failing map[uint32]int

	// parked is the backlog that has come to its turn while the server is down, and debtors
	// are the retries that the budget cannot pay for.
	parked, debtors line
	debtProbeAt     limit.Time
	retryFailedAt   limit.Time // when the latest retry left that has failed
}

func (o *outage) down() bool { return o.health.Failures >= outageStreak || o.breaker.Open() }

// nextProbe is when a call of the backlog may go to see if the server is back.
func (o *outage) nextProbe() limit.Time {
	if o.breaker.Open() {
		return o.breaker.Until()
	}
	return o.health.NextProbe(probeGap)
}

// watch takes in what an answer shows of the server's health. It reports whether it is a
// probe's failure, which spends no attempt.
func (e *entry) watch(now limit.Time, p *Permit, a *Answer) (free bool) {
	outcome := a.Outcome
	if a.CutOff && e.breaker.Overdue(p.took) {
		outcome = limit.Failed
	}
	// Failures come back first, so a few among many in flight say nothing yet.
	quick := p.took < cmp.Or(e.lanes.root.Timing().Quickest(), time.Second)
	early := outcome == limit.Failed && quick && e.flights > e.breaker.Recent && (e.health.Failures+1)*e.breaker.Recent < e.flights*e.breaker.Failures
	if e.breaker.Recent > 0 && !e.failsAlone(p, outcome) && !early {
		e.breaker.Learn(now, p.send.At, outcome, p.failedAt != 0)
	}
	free, p.probe = p.probe && outcome == limit.Failed, false
	switch {
	case outcome == limit.Failed && p.failedAt != 0:
		e.health.Failed(now, p.send.At)
		e.retryFailedAt = max(e.retryFailedAt, p.send.At)
	case outcome == limit.Failed:
		e.health.Failed(now, p.send.At)
		p.failedAt = now
	case outcome != limit.Unknown && (!e.down() || e.health.Postdates(p.send.At)):
		e.health.Answered()
	}
	if outcome.Admitted() {
		e.budget.Earn()
		p.failedAt = 0
		for i := 0; i < releasedPerSuccess && e.debtors.root != nil; i++ {
			e.enqueue(now, e.debtors.first())
		}
	}
	return free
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
	return alone && !e.down()
}

// keptBack parks or ends a call that has come to its turn, if the server is down.
func (e *entry) keptBack(now limit.Time, p *Permit) bool {
	failsAlone := p.failedAt != 0 && e.admitted.Last > p.failedAt
	canWait := p.backlog && !failsAlone && !p.noWait && now < p.lastCall && !p.outOfPatience
	switch {
	case p.standby && e.health.Failures > 0:
		p.resolve(now, Turn{Verdict: Left})
	case !e.down():
		return false
	case p.backlog && now >= e.nextProbe():
		e.health.Probed(now)
		p.probe = canWait && p.probes < freeProbes
		p.probes++
		return false
	case canWait:
		p.leaveQueue(now)
		e.parked.add(p)
		signal(p.wake)
	case e.breaker.Until() > now:
		p.breakerOpen(now)
	default:
		return false
	}
	return true
}

// owe has a retry wait for as long as its own policy would have gone on.
func (e *entry) owe(now limit.Time, p *Permit) {
	p.plan(now, e.lanes.root)
	p.latest = p.lastCall
	p.lastCall = now.Add(p.horizon + time.Duration(max(p.attempts-1, 0))*p.took)
	e.sendToBack(now, p) // so that no call makes two probes in a row
	e.debtors.add(p)
}

// serveOutage moves back to their lanes the calls that need wait for the server no longer,
// and returns when to look again.
func (e *entry) serveOutage(now limit.Time) limit.Time {
	return min(e.serveParked(now), e.serveDebtors(now))
}

func (e *entry) serveParked(now limit.Time) limit.Time {
	if e.parked.root != nil && e.health.Outlasted(now) {
		e.health.Answered() // slow work must not keep the backlog waiting
	}
	for e.parked.root != nil {
		p := cmp.Or(e.parked.calledBy(now), e.stalled(&e.parked, now))
		switch {
		case p != nil:
			p.outOfPatience = true
		case !e.down():
			p = e.parked.first()
		case now < e.nextProbe():
			return min(e.nextProbe(), e.parked.soonest().lastCall, e.stallsAt(&e.parked))
		default:
			p = e.parked.prefer(func(p *Permit) bool { return !p.unsafe && p.failedAt == 0 })
			// If all that are left have failed themselves, the fault may be theirs.
			p.outOfPatience = p.failedAt != 0 && now.Sub(p.failedAt) > ownFaultTime
			p.backlog = !p.outOfPatience
			if p.backlog {
				e.enqueue(now, p)
				return now.Add(probeGap)
			}
		}
		e.enqueue(now, p)
	}
	return limit.Never
}

// serveDebtors ends a retry only once another has failed that left after its last attempt would
// have, with nothing admitted meanwhile. Failing that it goes then, or before its time runs out.
func (e *entry) serveDebtors(now limit.Time) limit.Time {
	for e.debtors.root != nil {
		first, overdue := e.debtors.first(), e.debtors.calledBy(now)
		spent := e.debtors.calledBy(e.retryFailedAt)
		outOfTime := e.debtors.endedBy(now)
		switch {
		case spent != nil && e.admitted.Last < spent.failedAt:
			spent.resolve(now, Turn{Verdict: BudgetSpent, Cause: limit.Cause{Kind: limit.ByBudget}})
		case spent != nil || outOfTime != nil:
			e.enqueue(now, cmp.Or(spent, outOfTime))
		case overdue != nil && !e.down():
			e.enqueue(now, overdue)
		case now.Sub(max(first.since, e.retryFailedAt)) > probeGap*3/2+2*first.took: // the probes are at work
			e.enqueue(now, first)
		case now >= e.debtProbeAt:
			e.debtProbeAt = now.Add(probeGap)
			e.enqueue(now, first)
		case overdue == nil:
			return min(e.debtProbeAt, e.debtors.soonest().latest, e.debtors.soonest().lastCall)
		default:
			return min(e.debtProbeAt, e.debtors.soonest().latest)
		}
	}
	return limit.Never
}

func (p *Permit) breakerOpen(now limit.Time) {
	p.resolve(now, Turn{Verdict: BreakerOpen, Estimate: p.entry.breaker.Until().Sub(now), Cause: limit.Cause{Kind: limit.ByOutage}})
}
