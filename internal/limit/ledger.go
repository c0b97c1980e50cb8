package limit

import (
	"cmp"
	"time"
)

// A ledger follows one stated quota, in its own unit. Its room is the last reading,
// less the sends that the reading may not include. When that runs out, it forecasts
// when there will be more: see forecast.go.
type ledger struct {
	quota *Quota
	hash  uint32
	name  string
	// stated is the unit that replies give, and unit the one that it is counted in.
	stated, unit Unit

	// The reading in force. Its send left at sentAt, and its reply came at readAt.
	limit, left             float64
	sentAt, readAt, resetAt Time
	rounding                time.Duration // how much too late resetAt may be
	firstUntil              Time          // until when the window lasts, at least, whose first send has been seen
	roomAt                  Time          // when the last reading came that had room, or that was the first of its reset
	// inStep is set while our own sends account for all that it has been seen to lose.
	// inFleet is set while that is so for the process that last told of it.
	inStep, inFleet bool

	// period is the stated window, or else the longest reset that has been seen.
	period time.Duration
	// renews is set while each send is seen to come back after period.
	renews bool
	refill refill
	trial  trial
	// minute decides in place of the forecast, while it holds.
	minute minute
}

func (l *ledger) weigh(load Load) float64 {
	if l.minute.holds() {
		return l.most(load)
	}
	return float64(load[l.unit])
}

// lacks reports whether a reading has no room for load.
func (l *ledger) lacks(r *Reading, load Load) bool {
	if l.unit == InFlight {
		return r.Remaining == 0
	}
	return float64(r.Remaining) < l.weigh(load)
}

// unread is when the first send left that the reading may not include.
func (l *ledger) unread() Time { return l.sentAt.Add(-max(l.quota.timing.overlap(), hiccup)) }

// short is how much the quota lacks for load, with no forecast.
func (l *ledger) short(load Load) float64 {
	flights := &l.quota.flights
	if l.unit == InFlight {
		return float64(flights.total.Plus(load).Count()) - max(l.limit, 1)
	}
	if short := l.weigh(flights.total.Plus(load)) - l.left; short <= 0 {
		return short // an ample quota is not worth a closer look
	}
	return l.weigh(flights.since(l.unread()).Plus(load)) - l.left
}

func (l *ledger) hold(now Time, load Load) Hold {
	until := l.next(now, load)
	if until <= now {
		return Hold{}
	}
	hold := Hold{Until: until, Counted: l.inStep || l.minute.holds(), Cause: Cause{Kind: ByQuota, Quota: l.name}}
	if l.spent(now, load) {
		hold.Stated, hold.Since = min(until, l.resetAt), l.roomAt
	}
	return hold
}

// spent reports whether the server has said that there is no room for load until after the given
// time. Room that is only taken by sends in flight does not count: they may be free, as
// GitHub's 304s are.
func (l *ledger) spent(at Time, load Load) bool {
	return l.unit != InFlight && !l.minute.holds() && l.left < max(l.weigh(load), 1) &&
		l.resetAt.Sub(l.readAt) > l.rounding && at < l.resetAt
}

// next is when load may go; zero if there is room for it now.
func (l *ledger) next(now Time, load Load) Time {
	if l.minute.holds() {
		return l.minuteNext(load)
	}
	short := l.short(load)
	switch {
	case short <= 0:
		return 0
	case l.unit == InFlight:
		return Never
	case l.renews:
		at := l.renewed(load, short)
		if l.quota.spent.latest() < l.resetAt.Add(-l.rounding) {
			at = min(at, l.resetAt)
		}
		if at != Never {
			return at
		}
	case l.refills():
		return l.refilled(load)
	}
	return l.probe(now)
}

// probe is when a send may go to read the quota again. After the reset one goes, and
// then two for each that is not refused, so that a slow reply holds nobody.
func (l *ledger) probe(now Time) Time {
	flights, settle, resetAt := &l.quota.flights, l.quota.timing.Settle(), l.resetAt
	if l.vague() {
		resetAt = min(resetAt, l.readAt.Add(trialTime))
	}
	settled := now.Add(1 - settle)
	admitted := flights.between(resetAt, settled)
	unsettled := flights.since(max(settled, l.unread()))
	switch {
	case l.limit > 0 && l.weigh(admitted.Plus(unsettled)) >= l.limit:
		return max(resetAt, flights.latest().Add(max(l.period, Rounding)))
	case unsettled.Count() > admitted.Count():
		return max(resetAt, flights.from(settled)[0].At.Add(settle))
	}
	return resetAt
}

// rose reports whether r has more left than any refill, or any order of arrival, explains.
func (l *ledger) rose(reply *Reply, r *Reading) bool {
	s := &reply.Send
	lasts := l.resetAt.Sub(l.sentAt) - l.rounding
	passed := max(s.At.Sub(l.sentAt), 0) + hiccup
	if l.unit == InFlight || l.minute.holds() || passed >= lasts {
		return false
	}
	refilled := max(l.limit-l.left, 0) * passed.Seconds() / lasts.Seconds()
	overtaken := float64(reply.Burst+2) * max(l.weigh(s.Load), 1)
	if l.inFleet {
		overtaken *= ampleRoom // there is no telling what others have in flight
	}
	if r.Remaining == r.Limit-1 && s.At < l.firstUntil {
		overtaken = 0 // only one send can be the first before a reset
	}
	return float64(r.Remaining) > l.left+refilled+overtaken
}

// disproved reports whether r shows that the quota is not enforced, or is not one count for
// all the calls that state it.
func (l *ledger) disproved(r *Reply, stated *Reading) bool {
	s := &r.Send
	if l.limit != float64(stated.Limit) || s.At < l.sentAt.Add(-l.quota.timing.overlap()) {
		return false
	}
	if l.rose(r, stated) {
		return true
	}
	if !r.Outcome.Admitted() || s.At < l.readAt {
		return false
	}
	unchanged := stated.Reset-l.resetAt.Sub(s.At) < l.rounding || stated.Reset == l.refill.longest
	return l.trial.passed >= mostTrials ||
		l.spent(s.At.Add(l.rounding+hiccup), s.Load) && !l.refills() && l.lacks(stated, s.Load) && unchanged
}

// read takes in what r states. Its send is no longer among the flights.
func (l *ledger) read(now Time, r *Reply, stated *Reading) {
	if l.limit != float64(stated.Limit) || l.stated != stated.Unit {
		*l = ledger{quota: l.quota, hash: l.hash, name: l.name, stated: stated.Unit, unit: stated.Unit, limit: float64(stated.Limit)}
	}
	if stated.Unit == InFlight {
		l.limit, l.inStep = cmp.Or(l.limit, float64(stated.Remaining)+1), true
		return
	}
	s, refused := &r.Send, r.Outcome == Throttled
	if l.unit == Unstated && !refused && stated.Limit > 0 && int64(stated.Limit-stated.Remaining) < s.Load[Unstated]/2 {
		l.unit = Requests // it has lost far less than this call's cost
	}
	l.judgeTrial(s, refused)
	lastLeft, lastSentAt := l.left, l.sentAt
	l.take(now, s, stated)
	if stated.Remaining > 0 && stated.Remaining == stated.Limit-1 {
		l.firstUntil = s.At.Add(stated.Reset - stated.rounding() - hiccup)
	}

	period := stated.Reset
	if stated.Coarse && period <= shortPeriod {
		period = max(period-Rounding, Rounding) // rounded up at both ends
	}
	l.period = cmp.Or(stated.Window, max(l.period, period))
	if stated.Coarse && stated.Remaining == stated.Limit-1 && l.inFleet {
		// A window that this send opened lasts one period, whatever its end was rounded to.
		l.resetAt = max(min(l.resetAt, now.Add(l.period)), l.resetAt.Add(-l.rounding))
	}
	l.forecast(lastLeft, lastSentAt, s, stated, refused)
	l.readMinute(now, s, stated, refused)

	fallen := l.refill.top + 1 - l.left
	seenToFall := l.refill.top > 0 || l.limit == 1
	byFleet := l.inFleet && lastLeft-l.left <= ampleRoom*l.weigh(s.Load)
	l.inStep = byFleet || seenToFall && fallen <= l.weigh(l.quota.spent.total)*countSlack+1
	if refused && r.Hint > 0 && r.Hint < stated.Reset-stated.rounding() && l.lacks(stated, s.Load) {
		l.resetAt = now.Add(r.Hint) // the stated reset is the time until it is full
	}
}

// take makes r the reading in force, unless that is of a later send. Of two sends that
// overlap, the one that has less left came later.
func (l *ledger) take(now Time, s *Send, r *Reading) {
	timing, left := l.quota.timing, float64(r.Remaining)
	newer := s.At >= l.readAt || s.At > l.sentAt.Add(hiccup)
	if l.refills() || timing.overlap() > hiccup { // a bucket may well rise between two sends
		newer = s.At > l.sentAt.Add(timing.overlap())
	}
	if !newer && (s.At < l.unread() || left >= l.left) {
		return
	}
	judged := min(now, s.At.Add(time.Duration(float64(timing.Settle())*judgedShare)))
	resetAt := judged.Add(r.Reset)
	if l.resetAt > judged && left < l.left && resetAt.Sub(l.resetAt).Abs() < r.rounding() {
		resetAt = min(resetAt, l.resetAt) // the same reset, less rounded
	}
	if l.left >= 1 || judged >= l.resetAt {
		l.roomAt = now
	}
	l.left, l.readAt, l.resetAt, l.rounding = left, now, resetAt, r.rounding()
	if newer {
		l.sentAt = s.At
	}
}
