package admit

import "github.com/bide-go/bide/internal/pace"

// borrow queues a retry that the budget cannot pay for, to wait for a success.
func (e *entry) borrow(now pace.Time, s *Seat) {
	if e.debtors == nil {
		e.debtors = new(queue)
	}
	s.hold = Hold{ForBudget: true, Ahead: e.debtors.len()}
	e.debtors.listFor(s).pushBack(s)
	if next := e.serveDebtors(now); next != pace.Never && (e.alarm.at == 0 || next < e.alarm.at) {
		e.alarm.set(e, now, next)
	}
	if e.isDebtor(s) {
		s.setHeld(s.hold)
	}
}

func (e *entry) isDebtor(s *Seat) bool {
	q := e.debtors
	return q != nil && (s.list == &q.byLeft[0] || s.list == &q.byLeft[1] || s.list == &q.byLeft[2])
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
	e.advance(now)
}

// serveDebtors sends a probe if one is due, and ends the retries that have waited
// in vain. It returns when to look again.
func (e *entry) serveDebtors(now pace.Time) pace.Time {
	q := e.debtors
	if q == nil || q.len() == 0 {
		return pace.Never
	}
	hopeless := e.budget.Hopeless(now)
	for i := range q.byLeft {
		for s := range q.byLeft[i].all {
			if !hopeless && now-s.since < pace.MaxBudgetWait {
				break
			}
			s.resolve(BudgetSpent)
		}
	}
	if q.len() == 0 {
		return pace.Never
	}
	ok, next := e.budget.Probe(now)
	if ok {
		e.forgive(now, q.head(pace.MostFirst))
	}
	if q.len() == 0 {
		return pace.Never
	}
	return next
}

// forgive sends a debtor on to its lane.
func (e *entry) forgive(now pace.Time, s *Seat) {
	s.unlink()
	e.arrive(now, s)
}
