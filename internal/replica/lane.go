package replica

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/store"
)

const (
	// longestKeep bounds how long a fact outlives the process that last told it.
	longestKeep = time.Hour
	// waitersKeep lets a fact about waiting calls last from one look to the next.
	waitersKeep = 3 * lookGap
	// A stored rate is taken to be within these bounds.
	leastRate, mostRate = 1e-6, 1e9
)

// A Lane is the facts of one lane, and the routes that it covers.
type Lane struct {
	ID, Resource, QuotaID uint32
	Scope                 limit.Scope
	Path                  string
	Expiry                limit.Time
	limit.Facts
}

// put adds report to request.
func (r *Replica) put(now limit.Time, request *store.Request, report *Report) {
	add := func(name string, data []byte, keep time.Duration) {
		request.Puts = append(request.Puts, store.Fact{Name: name, Data: data, Keep: min(keep, longestKeep)})
	}
	for i := range report.Lanes {
		l := &report.Lanes[i]
		add(facts.LaneFact(l.ID), marshal(l.encode(now)), l.Expiry.Sub(now))
	}
	switch {
	case report.Waiting > 0:
		waiters := facts.Waiters{PID: os.Getpid(), Count: report.Waiting, Limit: report.Hold.Cause.String()}
		if until := report.Hold.Until; until > now && until != limit.Never {
			waiters.Until = facts.Moment(until - now)
		}
		add(r.link.waiters, marshal(waiters), waitersKeep)
	case r.waiting:
		add(r.link.waiters, []byte("{}"), 0)
	}
	r.waiting = report.Waiting > 0
	if len(report.Lanes) > 0 || r.waiting {
		add(facts.KeyFact, marshal(report.Key), longestKeep)
	}
	for _, c := range report.Counts {
		tally := func(name string, n int) store.Draw {
			return store.Draw{Name: fmt.Sprintf("%s/%x", name, c.Lane), Most: int64(n), Room: math.MaxInt32, Window: now.Sub(c.Since), Keep: limit.Lately}
		}
		request.Draws = append(request.Draws, tally("admitted", c.Admitted), tally("refused", c.Refused))
	}
}

func marshal[T facts.Lane | facts.Waiters | facts.Key](fact T) []byte {
	data, _ := json.Marshal(fact) // it has no number that JSON lacks
	return data
}

// read returns the lanes that have changed, and the IDs of those that own has replaced. One that
// cannot be read is left for its time to run out.
func (r *Replica) read(now limit.Time, all, own []store.Fact) (lanes []Lane, replaced []uint32) {
	heard := make(map[string]string, len(all))
	for _, f := range all {
		if !strings.HasPrefix(f.Name, facts.LanePrefix) {
			continue
		}
		heard[f.Name] = string(f.Data)
		var stored facts.Lane
		if r.heard[f.Name] != heard[f.Name] && json.Unmarshal(f.Data, &stored) == nil {
			lanes = append(lanes, decode(&stored, now.Add(-f.Age)))
			if slices.ContainsFunc(own, func(put store.Fact) bool { return put.Name == f.Name }) {
				replaced = append(replaced, stored.ID)
			}
		}
	}
	for _, f := range own {
		heard[f.Name] = string(f.Data)
	}
	r.heard = heard
	return lanes, replaced
}

func (l *Lane) encode(now limit.Time) facts.Lane {
	moment := func(t limit.Time) facts.Moment {
		if t == 0 {
			return 0
		}
		return cmp.Or(facts.Moment(t-now), -1)
	}
	stored := facts.Lane{
		ID: l.ID, Resource: l.Resource, Path: l.Path, QuotaID: l.QuotaID, AdmittedAt: moment(l.AdmittedAt),
		Hold: facts.Hold{Since: moment(l.PausedAt), Until: moment(l.HintUntil), Refusals: l.Streak, TestedAt: moment(l.TestedAt)},
		Pace: facts.Pace{Rate: l.Rate, Burst: l.Burst, Admitted: l.Depth, Halvings: l.Falls, Cycles: l.Cycles, Passed: l.Passed, At: moment(l.ReopenedAt)},
	}
	for _, p := range l.Scope {
		stored.Scope = append(stored.Scope, facts.Prefix(p))
	}
	for _, q := range l.Quotas {
		stored.Quotas = append(stored.Quotas, facts.Quota{
			Hash: q.Hash, Name: q.Name, Unit: uint8(q.Unit), Limit: q.Limit, Left: q.Left, Most: q.Most, Longest: q.Longest,
			SentAt: moment(q.SentAt), ResetAt: moment(q.ResetAt), Rounding: q.Rounding, Period: q.Period, Proven: q.InStep,
		})
	}
	return stored
}

// decode reads a fact that was learned at the given time, and puts each number in its range.
func decode(stored *facts.Lane, at limit.Time) Lane {
	moment := func(m facts.Moment) limit.Time {
		if m == 0 {
			return 0
		}
		return at.Add(clamp(time.Duration(m), -limit.Longest, limit.Longest))
	}
	past := func(m facts.Moment) limit.Time { return min(moment(m), at) }
	hold, pace := stored.Hold, stored.Pace
	l := Lane{ID: stored.ID, Resource: stored.Resource, QuotaID: stored.QuotaID, Path: stored.Path, Facts: limit.Facts{
		ToldAt: at, PausedAt: past(hold.Since), HintUntil: moment(hold.Until), TestedAt: past(hold.TestedAt), Streak: clamp(hold.Refusals, 0, limit.SureStreak),
		Burst: clamp(pace.Burst, -1, mostRate), Falls: clamp(pace.Halvings, 0, mostRate), Depth: clamp(pace.Admitted, 0, mostRate),
		Cycles: clamp(pace.Cycles, 0, math.MaxInt16), Passed: clamp(pace.Passed, 0, math.MaxInt16), ReopenedAt: past(pace.At), AdmittedAt: past(stored.AdmittedAt),
	}}
	if pace.Rate > 0 {
		l.Rate = clamp(pace.Rate, leastRate, mostRate)
	}
	for _, p := range stored.Scope {
		l.Scope.Merge(limit.Prefix(p))
	}
	for _, q := range stored.Quotas {
		l.Quotas = append(l.Quotas, limit.QuotaFacts{
			Hash: q.Hash, Name: q.Name, Unit: min(limit.Unit(q.Unit), limit.InFlight),
			Limit: clamp(q.Limit, 0, math.MaxInt64/2), Left: clamp(q.Left, 0, math.MaxInt64/2), Most: clamp(q.Most, 0, math.MaxInt64/2),
			SentAt: past(cmp.Or(q.SentAt, -1)), ResetAt: moment(q.ResetAt),
			Rounding: clamp(q.Rounding, 0, 2*limit.Rounding), Period: clamp(q.Period, 0, limit.Longest), Longest: clamp(q.Longest, 0, limit.Longest), InStep: q.Proven,
		})
	}
	return l
}

func clamp[T cmp.Ordered](v, low, high T) T { return min(max(v, low), high) }
