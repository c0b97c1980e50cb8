package limit

import (
	"math"
	"time"
)

// A Share is what a send must get from a store first, when other processes draw on the same
// limit. It is a slot if Gap is set, and else an Amount out of an allowance.
type Share struct {
	Cell Cell
	// Slots are Gap apart. One may be used so much Early, which allows a burst, or so much Late.
	// None is reserved that is further off than Ahead.
	Gap, Early, Late, Ahead time.Duration
	// All processes together may take Room from Since on. That matters for as long as Keep.
	// This process can use no more than Most.
	Amount, Most, Room int64
	Since              Time
	Keep               time.Duration
	Unit               Unit
	// Blind is set for the one send that is to read a quota again.
	Blind bool
	// Counted and Cause are those of the hold, if the store has none to give.
	Counted bool
	Cause   Cause
}

// A Cell names what a [Share] is taken from.
type Cell struct {
	Kind     CellKind
	ID, Part uint32
}

// A CellKind is a kind of [Cell].
type CellKind uint8

// The kinds of cell.
const (
	RateCell   CellKind = iota // a declared rate
	CostCell                   // a declared cost rate
	QuotaCell                  // ID is a quota's, and Part the hash of a ledger's name
	PaceCell                   // ID is a lane's, here and below. Each measure of its rate is a Part
	WindowCell                 // the sends of a cycle that has no pace
	TestCell                   // the tests and probes of a hold
)

// Shares appends what load must get for the declared limits.
func (d *Declared) Shares(shares []Share, now Time, load Load) []Share {
	cause := Cause{Kind: ByDeclared, Proven: true}
	if r := d.Requests; r.N > 0 {
		shares = append(shares, Share{Cell: Cell{Kind: RateCell}, Gap: max(r.Gap(), 1), Ahead: Longest, Late: scale(r.stretch(), lateShare), Amount: 1, Unit: Requests, Cause: cause})
	}
	if r := d.Cost; r.N > 0 {
		shares = append(shares, Share{
			Cell: Cell{Kind: CostCell}, Late: scale(r.stretch(), lateShare), Amount: min(load[Tokens], int64(r.N)), Most: int64(r.N / 2), Room: int64(r.N),
			Since: now.Add(-r.period()), Keep: r.period(), Unit: Tokens, Cause: cause,
		})
	}
	return shares
}

// TestShare is the one send that all processes together may make in a gap, against a lane's hold.
func TestShare(id uint32, now Time, gap time.Duration) Share {
	return Share{Cell: Cell{Kind: TestCell, ID: id}, Late: hiccup, Amount: 1, Room: 1, Since: now.Add(-gap), Keep: IdleTime, Unit: Requests, Cause: Cause{Kind: ByPace}}
}

// Shares appends what load must get in the lane with the given ID, once the lane lets it go.
func (l *Lane) Shares(shares []Share, id uint32, now Time, load Load) []Share {
	p, b := &l.pacer, &l.pacer.bucket
	switch {
	case p.phase == paused:
		probe := TestShare(id, now, p.probeGap(now)/2)
		probe.Cell.Part = 1 // a test's longer gap must not hold it back
		shares = append(shares, probe)
	case p.phase == paced && b.measured():
		gap := seconds(1 / b.pace())
		measure := Mix(math.Float32bits(float32(b.rate)), uint32(b.passed)) //nolint:gosec // It is a hash.
		shares = append(shares, Share{
			Cell: Cell{PaceCell, id, measure}, Amount: 1, Unit: Requests, Cause: Cause{Kind: ByPace},
			Gap: gap, Early: time.Duration(float64(gap) * (b.burst - 1)), Late: landingTime, Ahead: max(gap, paceAhead),
		})
	case p.phase == paced: // all open one window together
		room := 1 + b.admitted*(1+slowOpening) + float64(now.Sub(b.cycleAt)/landingTime)
		shares = append(shares, Share{
			Cell: Cell{Kind: WindowCell, ID: id}, Late: landingTime, Amount: 1, Most: int64(min(p.window, room)), Room: int64(room),
			Since: b.cycleAt, Keep: Lately, Unit: Requests, Cause: Cause{Kind: ByPace},
		})
	}
	if !l.Quota.believed(now) {
		return shares
	}
	for i := range l.Quota.ledgers {
		if ledger := &l.Quota.ledgers[i]; ledger.scarce(load) {
			shares = append(shares, ledger.share(now, load))
		}
	}
	return shares
}

// scarce reports whether other processes must hear of load. They always must of an estimate,
// since one of theirs may be many times as large.
func (l *ledger) scarce(load Load) bool {
	if l.minute.holds() && l.estimates() {
		return !l.minute.redundant
	}
	return l.unit != InFlight && l.left < ampleRoom*l.weigh(l.quota.flights.total.Plus(load))
}

// share gives all processes together what the reading left, and what has come back since. Where
// that is not known, one send at a time goes to read the quota again.
func (l *ledger) share(now Time, load Load) Share {
	amount, own := math.Ceil(l.weigh(load)), -l.short(Load{})
	room, since, blind := l.left, l.sentAt, false
	switch {
	case l.minute.holds():
		since, own = l.minute.at, 0
		room = l.minute.level + l.perSecond()*now.Sub(since).Seconds() - (l.need(load) + l.countRounding() - amount)
	case own < amount && l.refills():
		room += l.refill.rate() * now.Sub(since).Seconds()
	case own < amount || now >= l.resetAt && now.Sub(l.readAt) > landingTime:
		room, since, blind = amount, now.Add(-landingTime), true
	case now.Sub(l.readAt) < 2*hiccup:
		since = since.Add(-hiccup) // the reading may lack what others sent just before
	}
	return Share{
		Cell: Cell{QuotaCell, l.quota.ID, l.hash}, Late: landingTime, Amount: int64(amount), Most: int64(own), Room: int64(max(room, amount)),
		Since: since, Keep: keptPeriods * IdleTime, Blind: blind, Unit: l.unit, Counted: l.inStep || l.minute.holds(), Cause: Cause{Kind: ByQuota, Quota: l.name},
	}
}
