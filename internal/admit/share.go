package admit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/replica"
)

// An entry is the [replica.Owner] of its key.

// storeCheck is how often calls that wait for a slot see if the store is too slow for them.
const storeCheck = 10 * time.Millisecond

var byStore = limit.Hold{Until: limit.Never, Cause: limit.Cause{Kind: limit.ByStore}}

// fleetHold is until when other processes hold p, once its lane lets it go.
func (e *entry) fleetHold(now limit.Time, l *lane, p *Permit) limit.Hold {
	if !e.replica.Shared() {
		return limit.Hold{}
	}
	if !e.replica.Fresh(now) {
		e.holdForDeclared(now, l, p) // so that the same operation reserves its slot
		return byStore
	}
	e.shares = l.Shares(e.shares[:0], l.id, now, p.send.Load)
	return e.stockHold(now, l, p)
}

// holdForDeclared is until when the declared limits hold p, in all processes together.
func (e *entry) holdForDeclared(now limit.Time, l *lane, p *Permit) limit.Hold {
	own := limit.Hold{Until: e.declaredTurn(now, p), Cause: byDeclared}
	if own.Until == limit.Never || !e.replica.Shared() {
		return own
	}
	e.shares = e.declared.Shares(e.shares[:0], now, p.send.Load)
	hold := e.stockHold(now, l, p)
	if hold == byStore && now >= p.hunchEnd(e.replica.AskedAt(now)) {
		return own // a slow store fails no call
	}
	return hold
}

// stockHold is until when this process lacks the shares in e.shares.
func (e *entry) stockHold(now limit.Time, l *lane, p *Permit) (hold limit.Hold) {
	within := min(p.latest.Sub(now), limit.Longest)
	if p.noWait {
		within = 0
	}
	// The scarcest is last, and is drawn first. Drawn together, a send's shares would go to
	// different processes, and lapse.
	for i := range slices.Backward(e.shares) {
		s := &e.shares[i]
		at := e.replica.Next(now, s, loadOf(l.waiting.root)[s.Unit], max(within, 0))
		if at == limit.Never {
			hold = byStore
		}
		hold = hold.Later(limit.Hold{Until: at, Counted: s.Counted, Cause: s.Cause})
		if at > now && s.Gap == 0 {
			break
		}
	}
	return hold
}

func (e *entry) takeShares(now limit.Time, l *lane, c choice) {
	if !e.replica.Shared() {
		return
	}
	load := c.permit.send.Load
	e.shares = e.declared.Shares(e.shares[:0], now, load)
	if c.reason == itsTurn {
		e.shares = l.Shares(e.shares, l.id, now, load)
	} else {
		e.shares = append(e.shares, limit.TestShare(l.id, now, 0))
	}
	for i := range e.shares {
		e.replica.Take(&e.shares[i])
	}
}

// nextLook is when to ask the store what other processes have learned.
func (e *entry) nextLook(now limit.Time) limit.Time {
	if len(e.busy) == 0 || !e.replica.Shared() {
		return limit.Never
	}
	guessing := func(l *lane) bool {
		return l.hold.Until > now && l.hold.Cause.Kind == limit.ByPace && (l.Paused() || l.Pace() == 0)
	}
	return e.replica.NextLook(now, slices.ContainsFunc(e.busy, guessing))
}

// tell notes that other processes are to hear of r. It returns a channel that is closed when
// they can, or nil if that can wait for the next operation.
func (e *entry) tell(l *lane, r *limit.Reply, refusedBefore bool) <-chan struct{} {
	if e.replica == nil {
		return nil
	}
	isNew := l.untold && !l.told
	gotThrough := r.Outcome.Admitted() && (refusedBefore || !l.Ample(&r.Send.Load))
	urgent := isNew || gotThrough || r.Outcome == limit.Throttled
	l.untold = l.untold || urgent || len(r.Quotas) > 0
	if !urgent || !e.replica.Shared() {
		return nil
	}
	return e.replica.Flush()
}

// Await waits until the store has been told of an answer, so that a process that then
// exits has shared it. It waits no longer than within, or than the store may take.
func (g *Gate) Await(ctx context.Context, stored <-chan struct{}, within time.Duration) {
	timer := time.NewTimer(min(within, g.settings.Link.LongestSync()))
	defer timer.Stop()
	select {
	case <-stored:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// Tell implements [replica.Owner].
func (e *entry) Tell(now limit.Time, again []uint32) replica.Report {
	report := replica.Report{Key: facts.Key{Key: e.key.String(), Target: e.target, Model: e.key.Label}}
	for _, l := range e.busy {
		if cause := e.causeOf(now, l.waiting.root); cause.Kind != limit.ByStore {
			report.Waiting += l.waiting.len()
			report.Hold = limit.Hold{Until: max(l.hold.Until, e.declaredHold.Until), Cause: cause}
		}
	}
	for l := range e.lanes.all {
		count := l.Count(now)
		if l.Refusing() && count.Since != 0 && (l.listed || l.untold) {
			report.Counts = append(report.Counts, replica.Count{Lane: l.id, Count: count})
		}
		if !l.untold && !slices.Contains(again, l.id) {
			continue
		}
		told := replica.Lane{ID: l.id, Resource: l.resource, Scope: slices.Clone(l.scope), Path: l.scopeText(), Expiry: l.Expiry(), Facts: l.Facts(now)}
		if l.Quota != nil {
			told.QuotaID = l.Quota.ID
		}
		if l.told || !told.Empty() {
			report.Lanes = append(report.Lanes, told)
		}
		l.untold, l.told = false, !told.Empty()
	}
	return report
}

// Hear takes in what other processes have told. A lane with no facts is one to forget.
func (e *entry) Hear(now limit.Time, heard []replica.Lane, counts []replica.Count) {
	for i := range heard {
		h := &heard[i]
		l := e.lanes.adopt(h)
		if l == nil {
			continue
		}
		l.Advance(now)
		if h.Empty() {
			l.Drop(now)
		}
		l.Adopt(now, &h.Facts)
		l.told = !h.Empty()
		if h.ReopenedAt != 0 {
			l.refusals.lesson, l.refusals.helped = waitingHelps, true
		}
		e.cover(l)
	}
	e.hearCounts(now, counts)
	e.busy.lookAtAll()
	e.dispatch(now)
	for _, wake := range e.quiet {
		signal(wake)
	}
	e.quiet = nil
}

// hearCounts has each lane take in what became of all processes' sends.
func (e *entry) hearCounts(now limit.Time, counts []replica.Count) {
	if len(counts) == 0 {
		return
	}
	for l := range e.lanes.all {
		i := slices.IndexFunc(counts, func(c replica.Count) bool { return c.Lane == l.id })
		if i >= 0 && l.Counted(now, counts[i].Count) {
			l.untold = true
			e.replica.Flush()
		}
	}
}

// adopt returns the lane that h tells of, widened to cover it; nil if there are too many.
func (ls *lanes) adopt(h *replica.Lane) (l *lane) {
	group := ls.group(h.Resource)
	i := slices.IndexFunc(group, func(l *lane) bool { return l.id == h.ID })
	switch {
	case i >= 0:
		l = group[i]
	case len(group) >= mostWide || len(h.Scope) == 0 || h.Empty() && h.AdmittedAt == 0:
		return nil
	default:
		l = ls.add(h.ID, h.Scope[0].Segments[0], h.Resource)
		l.path = strings.Split(strings.TrimPrefix(h.Path, "/"), "/")
	}
	for _, prefix := range h.Scope {
		l.scope.Merge(prefix)
	}
	l.wide = l.scope.Wide()
	if l.Quota == nil && len(h.Quotas) > 0 {
		quota := limit.NewQuota(h.QuotaID, h.Quotas[0].Hash)
		if j := slices.IndexFunc(group, func(l *lane) bool { return l.Quota != nil && l.Quota.ID == h.QuotaID }); j >= 0 {
			quota = group[j].Quota
		}
		l.Follow(quota)
	}
	return l
}
