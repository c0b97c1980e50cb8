package admit

import "github.com/bide-go/bide/internal/pace"

// borrow queues a retry that the budget cannot pay for, to wait for a success.
func (e *entry) borrow(now pace.Time, s *Seat) {
	if e.debtors == nil {
		e.debtors = new(queue)
	}
	ahead, debtors := e.debtors.len(), e.debtors.listFor(s)
	debtors.pushBack(s)
	if e.serveDebtors(now); s.list == debtors {
		s.setHeld(Hold{ForBudget: true, Ahead: ahead})
	}
}

// repay credits the budget with a success, and lets waiting retries follow it.
func (e *entry) repay() {
	released := e.budget.Succeed()
	if e.debtors == nil || e.debtors.len() == 0 {
		return
	}
	now := e.gate.now()
	for ; released > 0 && e.debtors.len() > 0; released-- {
		e.forgive(now, e.debtors.head(pace.FewestFirst))
	}
	e.serveDebtors(now)
}

// serveDebtors ends the retries that have waited in vain, sends a probe if one is
// due, and sets the alarm.
func (e *entry) serveDebtors(now pace.Time) {
	q := e.debtors
	if q == nil {
		return
	}
	hopeless, next := e.budget.Hopeless(now), pace.Never
	for i := range q.byLeft {
		for s := range q.byLeft[i].all {
			if until := s.since + pace.MaxBudgetWait; !hopeless && now < until {
				next = min(next, until)
				break
			}
			s.resolve(BudgetSpent)
		}
	}
	if q.len() > 0 {
		ok, again := e.budget.Probe(now)
		if next = min(next, again); ok {
			e.forgive(now, q.head(pace.MostFirst))
		}
	}
	if q.len() == 0 {
		next = pace.Never
	}
	e.debtAlarm.set(now, next, e, (*entry).serveDebtors)
}

// forgive sends a debtor on to its lane.
func (e *entry) forgive(now pace.Time, s *Seat) {
	s.unlink()
	e.arrive(now, s)
}
