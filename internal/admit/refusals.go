package admit

import (
	"math"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// freeThrottles is how many refusals of one call may be free outside pacing.
	freeThrottles = 12
	// A resource gets a lane of its own once bad luck would explain its refusals about one time in a
	// thousand, which is e to the -unlikely. No one refusal weighs more than mostOdds.
	unlikely, mostOdds = 7, 2.4
	// Where waiting has helped, many calls are refused by bad luck, so it takes this much more.
	benefitOfDoubt = 1.5
	// Refusals are rare if rareRefusals times as many calls have been admitted.
	rareRefusals = 4
	// A call that is refused fairTries times while others get through may be at fault itself.
	fairTries = 3
	// mostRefused bounds the resources whose refusals a lane remembers.
	mostRefused = 4096
	// vainSlack lets two calls with the same timeout count as able to wait equally long.
	vainSlack = 1.1
)

// refusals is what a lane remembers of who was refused, and of whether waiting has helped them.
type refusals struct {
	byResource map[uint32]refused // since that resource was last admitted
	count      int
	calls, run int           // that were refused: ever, and since the last admission
	hint       time.Duration // of the latest

	lesson lesson
	helped bool // some refused call has been admitted, ever
	// The call that waited in vain could wait so long, and gave up at vainAt.
	vain   time.Duration
	vainAt limit.Time
}

// A lesson is what a lane has learned from how its refused calls ended.
type lesson uint8

const (
	noLesson      lesson = iota
	waitingHelps         // one was admitted in the end
	ownFault             // one kept being refused while others got through, and waiting has never helped
	waitingIsVain        // one used up its time, with nothing admitted meanwhile
)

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
		rs.admit(p, r.Resource)
	}
	if r.Outcome != limit.Throttled {
		l.Landed(now, r)
		return false
	}

	odds := rs.refuse(now, p, r, l.Admissions)
	if rs.lesson == noLesson && !rs.helped && p.refusals >= fairTries && l.standsOut(p) {
		rs.lesson = ownFault
		l.Drop(now) // its pace was learned from such calls
	}
	hopeless := l.hopeless(p)
	r.Own = hopeless && (p.refusals > 1 || rs.lesson == ownFault)
	l.Landed(now, r)
	if odds >= unlikely && l.resource == 0 {
		delete(rs.byResource, r.Resource)
		l.Drop(now)
		e.lanes.separate(p).HeardAt = now
	}

	lately := l.AdmittedAt != 0 && p.refusedAt.Sub(l.AdmittedAt) < limit.Lately
	switch {
	case hopeless:
		return false
	case l.Paced(now) && (lately || l.listed || l.Streak() > p.refusals):
		return true
	}
	overtaken := p.refusals > 1 && e.admitted.Last > p.refusedAt
	return (lately || r.Hint > limit.Rounding) && !overtaken && p.refusals <= freeThrottles
}

func (rs *refusals) admit(p *Permit, resource uint32) {
	if p.refusals > 0 {
		rs.lesson, rs.helped, rs.vain = waitingHelps, true, 0
	}
	p.refusals, rs.run = 0, 0
	delete(rs.byResource, resource)
}

// refuse takes in a refusal, and returns the odds against its resource's being a matter of chance.
func (rs *refusals) refuse(now limit.Time, p *Permit, r *limit.Reply, admissions int) float64 {
	if p.refusals == 0 {
		p.refusedAt = now
		rs.calls++
		rs.run++
	}
	p.refusals++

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
	if rs.lesson == waitingHelps {
		return seen.odds / benefitOfDoubt
	}
	return seen.odds
}

// hopeless reports whether p is to fare as it would with no gate, since waiting is unlikely to
// help it. So a URL that is always refused holds no other, and a script stalls once at most.
func (l *lane) hopeless(p *Permit) bool {
	switch rs := &l.refusals; {
	case rs.lesson == waitingHelps:
		return false
	case rs.lesson == waitingIsVain && p.began >= rs.vainAt && p.allowed <= share(rs.vain, vainSlack):
		return true
	case rs.lesson == ownFault && p.refusals > 0 && rs.run < limit.SureStreak:
		return true
	}
	return l.standsOut(p)
}

// standsOut reports whether refusals are rare, and others have got through since p's first.
func (l *lane) standsOut(p *Permit) bool {
	return p.entry.answers >= rareRefusals*l.refusals.calls && l.overtook(p)
}

// overtook reports whether a send like p's has been admitted that left after p was first refused.
func (l *lane) overtook(p *Permit) bool {
	if p.refusals == 0 {
		return false
	}
	alone := !l.wide && l.refusals.byResource[p.routed().Resource].times <= p.refusals
	if alone { // the lane has none but the URLs that were refused
		return p.entry.admitted.Last > p.refusedAt
	}
	return l.AdmittedAt > p.refusedAt
}

// giveUp learns from the end of a call that was still being refused.
func (p *Permit) giveUp(now limit.Time) {
	if p.refusals < 2 || p.attempts > 1 {
		return // it had few attempts, or was cancelled
	}
	switch l, rs := p.lane, &p.lane.refusals; {
	case !l.overtook(p) && p.attempts < 1:
		rs.lesson, rs.vain, rs.vainAt = waitingIsVain, max(rs.vain, p.allowed), now
	case rs.lesson == waitingHelps:
		rs.lesson = noLesson
	}
}
