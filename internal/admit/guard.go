package admit

import (
	"cmp"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

// The guard makes a wrong belief cheap, whatever the limits say. A held call goes anyway at
// its last call, every hold is tested, and only a proven one ends a call unsent.
const (
	// keptShare of its time is what a new call always keeps for itself.
	// Until an answer has been timed, a refused call keeps untimedShare, as its work may be slow.
	keptShare, untimedShare = 1.0 / 3, 0.6
	// A last call leaves answerMargin times the slowest recent answer, and waitMargin times
	// each wait, which has jitter.
	answerMargin, waitMargin = 1.3, 1.1

	// A hold for which there is no evidence yet takes hunchShare of a call's time at most.
	hunchShare = 1.0 / 16

	// A lane is tested once it has been held for firstTest. The next test waits testGrowth
	// times as long as it has been held, or urgentGrowth for calls that cannot wait out a
	// proven hold, and longestTestGap at most.
	firstTest      = time.Second
	testGrowth     = 3
	urgentGrowth   = 0.25
	longestTestGap = time.Minute
	// testReward is the tests that an admitted one buys.
	testReward = 2
)

// A guard schedules the sends that test a lane's beliefs.
type guard struct {
	holding         bool
	heldAt          limit.Time
	since, testedAt limit.Time // of this spell of holding
	credit          int
	scheduledAt     limit.Time   // when the latest test left that no other had bought
	unsettled       []limit.Time // when the tests left that may yet be refused
}

// A choice is a call that may go, and why.
type choice struct {
	permit *Permit
	reason reason
}

type reason uint8

const (
	itsTurn reason = iota
	itsLastCall
	asTest
)

// plan works out until when p may be held in l.
func (p *Permit) plan(now limit.Time, l *lane) {
	timing := p.entry.timingOf(l)
	p.latest = min(p.tooLateToFinish(timing), p.maxWaitAt)

	retries := time.Duration(p.attempts - 1)
	hints := retries * min(l.refusals.hint, time.Hour)
	waits := max(p.backoff, hints)
	reserve := share(timing.Slowest(), answerMargin) + share(waits, waitMargin) + retries*timing.Settle()
	if !p.tried {
		reserve = max(reserve, share(p.deadline.Sub(p.began), keptShare))
	}
	p.untimed = p.tried && timing.Quickest() == 0
	if p.untimed {
		reserve = max(reserve, share(p.deadline.Sub(p.began), untimedShare))
	}
	switch {
	case p.standby || p.noWait:
		p.lastCall, p.latest = limit.Never, limit.Never
	case p.attempts < 1: // with no gate it would be over, so it only must not waste a turn
		p.latest = min(p.deadline.Add(-timing.Slowest()), p.maxWaitAt)
		p.lastCall = p.latest
	case l.hopeless(p):
		p.lastCall = now
	default:
		p.lastCall = min(p.deadline.Add(-reserve), p.maxWaitAt.Add(-share(hints, waitMargin)), p.sendBy)
	}
}

// timingOf returns l's timing, or the whole key's if l has admitted nothing.
func (e *entry) timingOf(l *lane) *limit.Timing {
	if l.Admissions == 0 {
		return e.lanes.root.Timing()
	}
	return l.Timing()
}

// tooLateToFinish is when not even the quickest recent answer would come in time. A caller who
// allows less than that from the start knows better.
func (p *Permit) tooLateToFinish(timing *limit.Timing) limit.Time {
	if at := p.deadline.Add(-timing.Quickest()); at > p.began {
		return at
	}
	return p.deadline
}

// hunchEnd is until when p may be held on no evidence, from the given time.
func (p *Permit) hunchEnd(since limit.Time) limit.Time {
	return since.Add(share(p.deadline.Sub(since), hunchShare))
}

func share(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// overrule returns a call that is to go although l is held, and ends those that never can.
// If there is none, it returns when to look again.
func (e *entry) overrule(now limit.Time, l *lane, hold limit.Hold) (c choice, due limit.Time) {
	head, hunchEnd := l.head(now), limit.Never
	if hold == byStore {
		l.hold.Until, hunchEnd = 0, head.hunchEnd(e.replica.AskedAt(now))
		if hunchEnd <= now {
			return choice{head, itsLastCall}, 0
		}
		return choice{l.waiting.calledBy(now), itsLastCall}, min(hunchEnd, l.waiting.soonest().lastCall)
	}

	l.hold = hold
	l.Held(now)
	l.guard.hold(now, &hold, l.SentAt)
	if hold.Cause.Kind == limit.ByColdStart && !head.noWait {
		hunchEnd = head.hunchEnd(head.began)
	}
	switch {
	case hunchEnd <= now:
		c = choice{head, itsLastCall}
	case hold.Cause.Proven:
		c, due = e.overruleProven(now, l)
	default:
		c, due = e.overruleUnproven(now, l)
	}
	if c.permit != nil || l.waiting.root == nil {
		return c, 0
	}

	at := e.nextTest(now, l)
	if at <= now {
		return choice{l.bestProbe(), asTest}, 0
	}
	return choice{}, min(due, at, hunchEnd, hold.Until, l.NextToSettle(), l.guard.nextToSettle(l))
}

// overruleUnproven lets a call go at its last call, or at once if a stated hold ends later.
func (e *entry) overruleUnproven(now limit.Time, l *lane) (_ choice, due limit.Time) {
	by := max(now, l.hold.Stated)
	for {
		// A quota that we have counted down, and that is refilling, is a queue that moves.
		p := l.waiting.calledBy(by)
		if p == nil && !l.hold.Counted {
			p = e.stalled(&l.waiting, by)
		}
		switch {
		case p == nil && l.hold.Counted:
			return choice{}, l.waiting.soonest().lastCall
		case p == nil:
			return choice{}, min(l.waiting.soonest().lastCall, e.stallsAt(&l.waiting))
		case p.untimed && e.timingOf(l).Quickest() > 0:
			p.leaveLine()
			p.plan(now, l)
			l.waiting.add(p)
			continue
		case p.attempts > 0, p.maxWait > 0 && p.maxWaitAt <= now:
			return choice{p, itsLastCall}, 0
		}
		p.tooLate(now, l.hold)
	}
}

// overruleProven lets the calls that cannot wait take turns as tests, and ends the others.
func (e *entry) overruleProven(now limit.Time, l *lane) (_ choice, due limit.Time) {
	hold := &l.hold
	for {
		p := cmp.Or(l.waiting.endedBy(hold.Stated-1), e.stalled(&l.waiting, hold.Stated-1))
		if p == nil {
			return choice{}, hold.Stated
		}
		if p.attempts > 0 && hold.Stated.Sub(now) <= limit.Rounding {
			return choice{p, itsLastCall}, 0 // the hold may be over already
		}
		last := max(l.SentAt, hold.Since)
		at, _ := e.testAt(now, l, last, testGap(hold.Since, last, urgentGrowth, l.Timing().Settle()))
		// It ends no sooner than a refusal would have ended it, or a pool of workers would spend
		// its backlog faster than with no gate.
		refusedAt := min(p.since.Add(l.Timing().Refusal()), p.latest)
		if l.Streak() == 0 && l.Admissions > 0 && at < p.latest {
			refusedAt = at // our own count says nothing of whether the quota is enforced
		}
		switch {
		case p.attempts > 0 && at <= now:
			return choice{p, asTest}, 0
		case p.attempts > 0 && now < refusedAt:
			return choice{}, min(refusedAt, at)
		case at == limit.Never && now < p.latest: // the store has yet to say whose test it is
			return choice{}, p.latest
		}
		p.tooLate(now, *hold)
	}
}

// nextTest is when a call is to go against l's hold, to find out if it is right.
func (e *entry) nextTest(now limit.Time, l *lane) limit.Time {
	g := &l.guard
	g.settle(now, l)
	switch {
	case l.hold.Counted && now < l.SentAt.Add(longestTestGap):
		return l.SentAt.Add(longestTestGap)
	case l.hold.Cause.Kind == limit.ByPace && now < l.TrustedUntil():
		return l.TrustedUntil()
	case g.credit > 0 && l.hold.Cause.Kind != limit.ByColdStart: // which its first answer ends
		return now
	case l.NextToSettle() != limit.Never:
		return limit.Never // that send is as good as a test
	}
	// A probe is as good as a test, whichever process made it, unless its URL may be at fault.
	if l.Paused() && (l.refusals.helped || l.AdmittedAt == 0) {
		g.testedAt = max(g.testedAt, l.SentAt)
	}
	gap := testGap(g.since, g.testedAt, testGrowth, max(firstTest, l.Timing().Settle()))
	at, taken := e.testAt(now, l, g.testedAt, gap)
	if taken {
		g.testedAt = now
	}
	return at
}

// testGap is the wait after the last test of a hold that began at the given time.
func testGap(since, last limit.Time, growth float64, least time.Duration) time.Duration {
	return min(max(share(last.Sub(since), growth), least), longestTestGap)
}

// testAt is when the next test is due, of all processes together, and whether another has just
// made it. It is Never while the store has yet to say if this process may.
func (e *entry) testAt(now limit.Time, l *lane, last limit.Time, gap time.Duration) (at limit.Time, taken bool) {
	at = last.Add(gap)
	if at > now || !e.replica.Shared() || l == e.lanes.root {
		return at, false
	}
	test := limit.TestShare(l.id, now, gap)
	at = e.replica.Next(now, &test, 1, 0)
	return at, at > now && at != limit.Never
}

// stallsAt is when the first call of a line has waited for long enough, unless the key's
// queues move first. It is Never for a call with a MaxWait of its own.
func (e *entry) stallsAt(l *line) limit.Time {
	p := l.first()
	if p == nil || !p.patient {
		return limit.Never
	}
	return max(p.began, e.admitted.Last).Add(p.maxWait)
}

func (e *entry) stalled(l *line, by limit.Time) *Permit {
	if e.stallsAt(l) > by {
		return nil
	}
	return l.first()
}

// hold starts a spell of holding, unless one is under way.
func (g *guard) hold(now limit.Time, hold *limit.Hold, sentAt limit.Time) {
	if !g.holding && now.Sub(g.heldAt) > limit.CalmTime {
		g.since, g.testedAt, g.credit = now, now, 0
		if hold.Stated.Sub(now) > limit.Rounding {
			g.since, g.testedAt = hold.Since, max(hold.Since, sentAt)
		}
	}
	g.holding = true
}

// release notes that l holds nobody.
func (l *lane) release(now limit.Time) {
	if g := &l.guard; g.holding {
		g.holding, g.heldAt = false, now
		l.Held(now)
	}
}

func (g *guard) tested(now limit.Time) {
	if g.credit == 0 {
		g.scheduledAt = now
	}
	g.testedAt, g.credit = now, max(g.credit-1, 0)
	g.unsettled = append(g.unsettled, now)
}

func (g *guard) nextToSettle(l *lane) limit.Time {
	if len(g.unsettled) == 0 {
		return limit.Never
	}
	return g.unsettled[0].Add(l.Timing().Settle())
}

func (g *guard) settle(now limit.Time, l *lane) {
	for g.nextToSettle(l) <= now {
		g.unsettled = g.unsettled[1:]
		g.credit += testReward
	}
}

// landed rewards a test that has been admitted. Any refusal takes back all rewards.
func (g *guard) landed(sent limit.Time, outcome limit.Outcome) {
	i, isTest := slices.BinarySearch(g.unsettled, sent)
	switch {
	case outcome == limit.Throttled:
		g.credit, g.unsettled = 0, nil
	case isTest && outcome.Admitted():
		g.credit += testReward
		fallthrough
	case isTest:
		g.unsettled = slices.Delete(g.unsettled, i, i+1)
	}
}
