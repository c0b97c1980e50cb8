package admit

import "github.com/bide-go/bide/internal/pace"

// A spell is a run of refusals in one lane. It ends when the server admits a send
// that left during it.
type spell struct{ began, ended pace.Time }

// A refusal is what a seat remembers of the last time that it was refused.
type refusal struct {
	spell   *spell
	hintEnd pace.Time
}

// singledOut reports whether a refuses a call again although the server admitted
// others while its last hint was in force, as when one URL is always refused.
// That says nothing of the other callers.
func (s *Seat) singledOut(a *Answer) bool {
	if a.Result != pace.Refused || a.Quota != nil && a.Quota.Remaining == 0 {
		return false
	}
	last := s.refusal
	return last.spell != nil && last.spell.ended != 0 && last.spell.ended < last.hintEnd-pace.Rounding
}

// trackSpell notes s's reply, which came at the given time on the state's clock.
func (q *queue) trackSpell(at pace.Time, s *Seat, r *pace.Reply) {
	switch {
	case r.Result == pace.Refused:
		if q.spell == nil {
			q.spell = &spell{began: at}
		}
		s.refusal = refusal{q.spell, at + r.Hint}
	case r.Result == pace.Admitted && q.spell != nil && r.Ticket.At > q.spell.began:
		q.spell.ended, q.spell = r.Ticket.At, nil
	}
}
