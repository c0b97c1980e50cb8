package admit

import (
	"math"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// freeThrottles is how many refusals of one call may be free outside pacing.
	freeThrottles = 12
	// A resource is singled out once bad luck would explain its refusals about one time in ten
	// thousand, which is e to the -unlikely. No one refusal weighs more than mostOdds.
	unlikely, mostOdds = 9, 2.4
	// From suspectOdds on, its refusals are not taken for the lane's.
	suspectOdds = 4
	// mostRefused bounds the resources whose refusals a lane remembers.
	mostRefused = 4096
	// vainSlack lets two calls with the same timeout count as equally patient.
	vainSlack = 1.1
)

// refusals is what a lane remembers of who was refused, to tell a limit from a resource that
// is refused on its own.
type refusals struct {
	byResource map[uint32]refused // since that resource was last admitted
	count      int                // of those that were no suspect's
	hint       time.Duration      // of the latest

	// A call that could wait so long gave up at vainAt, with nothing admitted meanwhile.
	vain   time.Duration
	vainAt limit.Time
}

type refused struct {
	times  int
	passed bool    // others were admitted between the last two
	odds   float64 // against chance, as a logarithm
	// The lane's counts, as of the latest.
	admissions, refusals int
}

// A record is what a call remembers of its attempts.
type record struct {
	tried, failed bool
	took          time.Duration // the latest
	refusals      int           // in a row
	refusedAt     limit.Time    // the first of them
	answers       int           // the key's admitted answers, by then
}

// judge has l learn from a reply, and reports whether that is a refusal that spends no attempt.
func (e *entry) judge(now limit.Time, l *lane, p *Permit, r *limit.Reply) (free bool) {
	rs := &l.refusals
	var seen refused
	if r.Outcome == limit.Throttled {
		seen = rs.note(r, l.Admissions, e.answers)
	}
	// It has sat out a long hint while others got through, and is refused again.
	suspect := r.Hint > limit.Rounding && seen.odds >= suspectOdds
	if suspect || seen.passed && seen.odds >= suspectOdds {
		r.Outcome = limit.Unknown
		l.Landed(now, r)
		r.Outcome = limit.Throttled
	} else {
		l.Landed(now, r)
	}
	if r.Outcome.Admitted() {
		if p.refusals > 1 {
			rs.vain = 0 // waiting has helped
		}
		p.refusals = 0
		delete(rs.byResource, r.Resource)
	}
	if r.Outcome != limit.Throttled {
		return false
	}
	if p.refusals == 0 {
		p.refusedAt, p.answers = now, e.answers
	}
	p.refusals++

	if seen.odds >= unlikely && l.resource == 0 {
		delete(rs.byResource, r.Resource)
		l.Drop(now)
		e.lanes.singleOut(p).HeardAt = now
	}

	lately := l.AdmittedAt != 0 && now.Sub(l.AdmittedAt) < limit.Lately
	passed := p.refusals > 1 && e.answers > p.answers // others get through meanwhile
	alone := seen.times <= p.refusals && !l.wide
	switch {
	case suspect, l.resigned(p), passed && alone:
		return false
	case l.Paced(now) && (lately || l.listed || l.Streak() > p.refusals):
		return true
	}
	return (lately || r.Hint > limit.Rounding) && !passed && p.refusals <= freeThrottles
}

func (rs *refusals) note(r *limit.Reply, admissions, answers int) refused {
	if rs.byResource == nil || len(rs.byResource) >= mostRefused {
		rs.byResource = map[uint32]refused{}
	}
	seen := rs.byResource[r.Resource]
	if seen.odds < suspectOdds {
		rs.count++
	}
	admitted, others := admissions-seen.admissions, rs.count-seen.refusals
	seen.passed = seen.times > 0 && admitted > 0
	if seen.times == 0 {
		admitted = answers // the lane may be new
	}
	seen.odds += min(math.Log1p(float64(admitted)/float64(max(others, 1))), mostOdds)
	if seen.odds >= suspectOdds && r.Hint > limit.Rounding {
		seen.odds += mostOdds // it had sat out a long hint
	}
	seen.times, seen.admissions, seen.refusals = seen.times+1, admissions, rs.count
	rs.byResource[r.Resource], rs.hint = seen, r.Hint
	return seen
}

// giveUp notes the end of a call that has waited in vain for its refusals to stop.
func (p *Permit) giveUp(now limit.Time) {
	if l := p.lane; p.refusals > 1 && p.backlog && l.AdmittedAt < p.refusedAt {
		l.refusals.vain, l.refusals.vainAt = max(l.refusals.vain, p.patience), now
	}
}

// resigned reports whether p is to fare as it would with no gate, since a call with as much
// time has waited in vain before it. So a script stalls once, and not for each call.
func (l *lane) resigned(p *Permit) bool {
	rs := &l.refusals
	if rs.vain == 0 || p.began < rs.vainAt || p.patience.Seconds() > rs.vain.Seconds()*vainSlack {
		return false
	}
	return l.AdmittedAt < rs.vainAt || p.entry.permits == 1
}
