package bideredis

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/store"
)

// valueV2 is what carries over from the format v2. Its other times count from At.
type valueV2 struct {
	At     int64     `json:"at"`
	RateAt int64     `json:"rate_at"`
	Spent  []sendsV2 `json:"spent"`
	Quotas []quotaV2 `json:"quotas"`
	Pacers []pacerV2 `json:"pacers"`
}

// sendsV2 is a time, and then what was sent at it in each unit of [facts.Quota].
type sendsV2 [6]int64

const unitTokens = 2 // in which a declared cost is counted

type quotaV2 struct {
	ID      uint64         `json:"id"`
	Scope   []facts.Prefix `json:"scope"`
	Flights []sendsV2      `json:"flights"`
	Ledgers []struct {
		Name     uint32        `json:"name"`
		Unit     uint8         `json:"unit"`
		Limit    float64       `json:"limit"`
		Left     float64       `json:"left"`
		SentAt   int64         `json:"sent_at"`
		ResetAt  int64         `json:"reset_at"`
		Rounding time.Duration `json:"rounding"`
		Period   time.Duration `json:"period"`
	} `json:"ledgers"`
}

type pacerV2 struct {
	ID    uint64         `json:"id"`
	Scope []facts.Prefix `json:"scope"`
	Quota uint64         `json:"quota"`
	On    bool           `json:"on"`
	Pace  struct {
		Rate    float64 `json:"rate"`
		Depth   float64 `json:"depth"`
		CycleAt int64   `json:"cycle_at"`
	} `json:"pace"`
	Pause struct {
		Since     int64 `json:"since"`
		HintUntil int64 `json:"hint_until"`
		ProbeAt   int64 `json:"probe_at"`
	} `json:"pause"`
}

// readV2 returns nothing of a value that no gate wrote.
func readV2(value []byte, now time.Time) inheritance {
	var old valueV2
	if json.Unmarshal(value, &old) != nil || old.At <= 0 {
		return inheritance{}
	}
	t := timeline{origin: max(now.UnixNano()-old.At, 0)}
	h := inheritance{slot: t.moment(old.RateAt)}
	for _, sends := range old.Spent {
		age := -time.Duration(t.moment(sends[0]))
		h.costs = append(h.costs, logEntry{Amount: amount(sends[1+unitTokens]), Age: store.Bounded(age)})
	}

	// v2 put a request under both a quota and a pacer, where a lane has the two in one.
	quotas := map[uint64]facts.Lane{}
	for i := range old.Quotas {
		quotas[old.Quotas[i].ID] = old.Quotas[i].convert(&t)
	}
	for i := range old.Pacers {
		p := &old.Pacers[i]
		quota := quotas[p.Quota]
		lane := p.convert(&t)
		if lane.Hold == (facts.Hold{}) && lane.Pace == (facts.Pace{}) {
			continue
		}
		lane.QuotaID, lane.Quotas = quota.QuotaID, quota.Quotas
		h.add(p.ID, lane)
		quota.Scope = slices.DeleteFunc(quota.Scope, p.has)
		quotas[p.Quota] = quota
	}
	for _, q := range old.Quotas {
		h.add(q.ID, quotas[q.ID])
	}
	if t.invalid {
		return inheritance{}
	}
	return h
}

func (p *pacerV2) has(prefix facts.Prefix) bool {
	return slices.ContainsFunc(p.Scope, func(own facts.Prefix) bool { return reflect.DeepEqual(own, prefix) })
}

func (p *pacerV2) convert(t *timeline) facts.Lane {
	lane := facts.Lane{Scope: p.Scope}
	until := t.moment(p.Pause.HintUntil)
	if p.Pause.Since != 0 && max(until, t.moment(p.Pause.ProbeAt)) > 0 {
		lane.Hold = provenHold(t.moment(p.Pause.Since), until)
	}
	if p.On && p.Pace.Rate > 0 {
		reopened := min(t.moment(cmp.Or(p.Pace.CycleAt, p.Pause.Since)), justNow)
		lane.Pace = facts.Pace{Rate: p.Pace.Rate, Burst: max(p.Pace.Depth, 0), Admitted: max(p.Pace.Depth, 0), At: reopened}
	}
	return lane
}

func (q *quotaV2) convert(t *timeline) facts.Lane {
	lane := facts.Lane{Scope: q.Scope}
	for _, l := range q.Ledgers {
		resetAt := t.moment(l.ResetAt)
		if resetAt <= 0 {
			continue
		}
		left := l.Left
		for _, sends := range q.Flights {
			if 1+int(l.Unit) < len(sends) {
				left -= float64(amount(sends[1+l.Unit]))
			}
		}
		lane.QuotaID = newID(q.ID, anyMethod)
		lane.Quotas = append(lane.Quotas, facts.Quota{
			Hash: l.Name, Unit: l.Unit, Limit: max(l.Limit, 0), Left: max(left, 0),
			SentAt: min(t.moment(l.SentAt), justNow), ResetAt: resetAt, Rounding: l.Rounding, Period: l.Period, Proven: true,
		})
	}
	return lane
}
