package admit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// An Outlook is what a call can expect of a retry.
type Outlook struct {
	// Probing is set if a refusal was the price of finding the limit, and spends no attempt.
	Probing bool
	// Crowded is set if the retry will be released at the gate's pace, among others.
	Crowded bool
	// BudgetSpent is set if the budget would refuse the retry of a failure.
	BudgetSpent bool
	// Turn is the soonest that it could go, and Broken how long the breaker stays open.
	Turn, Broken time.Duration
	// Stored is for [Gate.Await].
	Stored <-chan struct{}
}

// Report tells the gate how the permit's attempt went.
func (p *Permit) Report(a *Answer) Outlook {
	e := p.entry
	e.Lock()
	defer e.Unlock()
	now := e.age()
	o := Outlook{Stored: e.land(now, p, a), BudgetSpent: e.budget.Outage(now), Broken: max(e.breaker.Until().Sub(now), 0)}

	q := e.queueOf(e.state.Lane(&p.route))
	o.Crowded = q.occupied() && e.state.Status(now, q.lane, &p.call).Room == 0
	refused := a.Outcome == limit.Throttled
	// In a large batch, chance alone refuses some call several times in a row.
	unlucky := p.demand.Patient && q.movedAt > p.began && now.Sub(q.movedAt) < time.Minute
	o.Probing = refused && (unlucky || e.state.Probing(now, q.lane, a.Hint, p.refusals.count)) && !p.refusals.hopeless()
	p.refusals.costly = refused && !o.Probing
	// While refusals cost attempts, the calls take turns at them.
	if p.serial == 0 || refused && (a.Capped || p.refusals.yields()) {
		e.sendToBack(now, p)
	}
	if refused {
		p.queue = q
		q.resting.add(p)
	}
	e.dispatch(now)
	o.Turn = e.state.Turn(now, q.lane, q.ahead(p), p.call.Load).Sub(now)
	return o
}

// land takes in the answer to p's send, if that is unanswered. Its result is for [Gate.Await].
func (e *entry) land(now limit.Time, p *Permit, a *Answer) <-chan struct{} {
	if !p.flying {
		return nil
	}
	e.enrol(p)
	r := limit.Reply{Send: p.send, Route: p.route, Outcome: a.Outcome, Hint: a.Hint, Quotas: a.Quotas}
	if a.CutOff && e.breaker.Overdue(now.Sub(p.send.At)) {
		r.Outcome = limit.Failed
	}
	if e.breaker.Learn(now, p.send.At, r.Outcome); r.Outcome == limit.Failed {
		e.failedAt.Store(int64(now))
	}
	if r.Outcome.Admitted() || r.Quotas != nil {
		e.warm.Store(true)
	}
	if r.Outcome == limit.Throttled {
		r.Before = e.permits.admitted()
		r.Crowded = slices.ContainsFunc(e.queues, func(q *queue) bool { return q.waiting.root != nil })
		r.Again = p.refusals.count > 0
		e.refused++
		r.SingledOut = p.refusals.judge(a, score{r.Before.Count, e.refused})
	}

	if p.demand.Counted != nil && r.Outcome.Admitted() {
		r.Counted = p.demand.Counted.Load()
	}

	var stored <-chan struct{}
	if r.Counted > 0 || r.Send.Lane != (limit.Lane{}) || r.Quotas != nil || r.Outcome == limit.Throttled {
		stored = e.learn(now, p, &r)
	}
	p.flying, p.tried = false, true
	q := e.queueOf(p.send.Lane)
	q.trackStreak(now, p, a)
	took := now.Sub(p.send.At)
	if r.Outcome == limit.Throttled {
		// A probe needs this long at least, or it is cut off and the pause never ends.
		q.answer = max(q.answer, took)
	}
	if r.Outcome.Admitted() {
		q.answer, q.movedAt = (3*cmp.Or(q.answer, took)+took)/4, now
		s := e.permits.of(p)
		s.mu.Lock()
		s.admitted.Add(p.send.At)
		s.mu.Unlock()
		e.repay()
	}
	return stored
}

// learn takes a reply to the limits.
func (e *entry) learn(now limit.Time, p *Permit, r *limit.Reply) <-chan struct{} {
	if e.replica.Shared() {
		kept := *r
		e.replica.Record(func(state *limit.State) { state.Place(now, &kept) })
	}
	changed := e.state.Place(now, r)
	if changed {
		e.reroute()
		r.Send = p.send
	}
	e.state.Learn(now, r)
	if q := e.queueOf(p.send.Lane); changed || q.path == nil {
		q.path = plainWords(p.path)
	}
	for _, stated := range r.Quotas {
		if name := limit.Hash(stated.Name); e.names[name] != stated.Name && len(e.names) < limit.MaxLimits {
			if e.names == nil {
				e.names = map[uint32]string{}
			}
			e.names[name] = strings.Clone(stated.Name)
		}
	}
	return e.record(now, p, r, changed || r.Outcome == limit.Throttled)
}
