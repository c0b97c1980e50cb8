package admit

import (
	"math"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// freeThrottles is how many refusals of one call may be free outside pacing.
	freeThrottles = 12
	// A resource is singled out once bad luck would explain its refusals about one time in a
	// thousand, which is e to the -unlikely. No one refusal weighs more than mostOdds.
	unlikely, mostOdds = 7, 2.4
	// Where waiting has helped, many calls are refused by bad luck, so it takes this much more.
	benefitOfDoubt = 1.5
	// Refusals are rare if rareRefusals times as many calls have been admitted.
	rareRefusals = 4
	// mostRefused bounds the resources whose refusals a lane remembers.
	mostRefused = 4096
	// vainSlack lets two calls with the same timeout count as equally patient.
	vainSlack = 1.1
)

// refusals is what a lane remembers of who was refused, and of whether waiting has helped them.
type refusals struct {
	byResource   map[uint32]refused // since that resource was last admitted
	count, calls int                // refusals, and the calls that got them
	hint         time.Duration      // of the latest

	// helps is set when a refused call is admitted, and cleared when one gives up.
	helps bool
	// Since then, a call that could wait so long has given up with nothing admitted meanwhile.
	vain   time.Duration
	vainAt limit.Time
}

type refused struct {
	times int
	odds  float64 // against chance, as a logarithm
	// The lane's counts, as of the latest.
	admissions, refusals int
}

// A record is what a call remembers of its attempts.
type record struct {
	tried     bool
	took      time.Duration // the latest
	failedAt  limit.Time    // of the first of its failures in a row; zero for none
	probes    int           // that spent no attempt
	refusals  int           // in a row
	refusedAt limit.Time    // the first of them
}

// judge has l learn from a reply, and reports whether that is a refusal that spends no attempt.
func (e *entry) judge(now limit.Time, l *lane, p *Permit, r *limit.Reply) (free bool) {
	rs := &l.refusals
	if r.Outcome.Admitted() {
		if p.refusals > 0 {
			rs.helps, rs.vain = true, 0
		}
		p.refusals = 0
		delete(rs.byResource, r.Resource)
	}
	if r.Outcome != limit.Throttled {
		l.Landed(now, r)
		return false
	}
	if p.refusals == 0 {
		p.refusedAt = now
		rs.calls++
	}
	p.refusals++

	odds := rs.note(r, l.Admissions)
	hopeless := l.hopeless(p)
	// A call that sits out its own hints shows nothing new about the others by being refused again.
	alone := r.Hint > limit.Rounding && !rs.helps && !l.Paced(now)
	r.Own = p.refusals > 1 && (hopeless || alone)
	l.Landed(now, r)
	if rs.helps {
		odds /= benefitOfDoubt
	}
	if odds >= unlikely && l.resource == 0 {
		delete(rs.byResource, r.Resource)
		l.Drop(now)
		e.lanes.singleOut(p).HeardAt = now
	}

	lately := l.AdmittedAt != 0 && p.refusedAt.Sub(l.AdmittedAt) < limit.Lately
	switch {
	case hopeless:
		return false
	case l.Paced(now) && (lately || l.listed || l.Streak() > p.refusals):
		return true
	}
	passed := p.refusals > 1 && e.admitted.Last > p.refusedAt
	return (lately || r.Hint > limit.Rounding) && !passed && p.refusals <= freeThrottles
}

// note takes in a refusal, and returns the odds against its resource's being a matter of chance.
func (rs *refusals) note(r *limit.Reply, admissions int) float64 {
	if rs.byResource == nil || len(rs.byResource) >= mostRefused {
		rs.byResource = map[uint32]refused{}
	}
	rs.count++
	seen := rs.byResource[r.Resource]
	if seen.times > 0 {
		admitted, refused := admissions-seen.admissions, rs.count-seen.refusals
		seen.odds += min(math.Log1p(float64(admitted)/float64(refused)), mostOdds)
	}
	seen.times, seen.admissions, seen.refusals = seen.times+1, admissions, rs.count
	rs.byResource[r.Resource], rs.hint = seen, r.Hint
	return seen.odds
}

// hopeless reports whether p is to fare as it would with no gate. That is so where waiting has
// not been seen to help, if refusals are rare and others have got through since p's, or if a call with as
// much time has waited in vain before it. So a script stalls once, and not for each call.
func (l *lane) hopeless(p *Permit) bool {
	rs := &l.refusals
	if rs.helps {
		return false
	}
	forewarned := p.began >= rs.vainAt && rs.vain > 0 && p.patience <= share(rs.vain, vainSlack)
	rare := p.entry.answers >= rareRefusals*rs.calls
	return forewarned || rare && l.passed(p)
}

// passed reports whether a send like p's has been admitted that left after p was first refused.
func (l *lane) passed(p *Permit) bool {
	if p.refusals == 0 {
		return false
	}
	alone := !l.wide && l.refusals.byResource[p.routed().Resource].times <= p.refusals
	if alone { // the lane has none but the URLs that were refused
		return p.entry.admitted.Last > p.refusedAt
	}
	return l.AdmittedAt > p.refusedAt
}

// giveUp notes the end of a call that was still being refused.
func (p *Permit) giveUp(now limit.Time) {
	l := p.lane
	if p.refusals < 2 || p.attempts > 1 {
		return // it had little patience, or was cancelled
	}
	l.refusals.helps = false
	if !l.passed(p) && p.attempts < 1 {
		l.refusals.vain, l.refusals.vainAt = max(l.refusals.vain, p.patience), now
	}
}
