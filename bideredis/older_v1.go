package bideredis

import (
	"encoding/json"
	"hash/fnv"
	"time"

	"github.com/bide-go/bide/internal/facts"
)

// valueV1 is what carries over from the format v1. Its times are on the server's clock.
type valueV1 struct {
	RateAt int64    `json:"rate_at"`
	Lanes  []laneV1 `json:"lanes"`
}

type laneV1 struct {
	// ID has 1 in its upper half for a named quota, and then the name's hash in the lower.
	ID      uint64   `json:"id"`
	Scope   []uint32 `json:"scope"` // the start of a path, whatever the method
	HeardAt int64    `json:"heard_at"`
	Flights struct {
		Batches []struct {
			N uint32 `json:"n"`
		} `json:"batches"`
	} `json:"flights"`
	Quota struct {
		Known     bool          `json:"known"`
		Remaining uint64        `json:"remaining"`
		ResetAt   int64         `json:"reset_at"`
		Limit     uint64        `json:"limit"`
		Period    time.Duration `json:"period"`
	} `json:"quota"`
	Closure struct {
		Since  int64 `json:"since"`
		Until  int64 `json:"until"`
		Hinted bool  `json:"hinted"`
	} `json:"closure"`
}

const (
	anyMethod    = 0
	unitRequests = 1 // v1 counts every quota in requests
)

// readV1 returns nothing of a value that no gate wrote.
func readV1(value []byte, now time.Time) inheritance {
	var old valueV1
	if json.Unmarshal(value, &old) != nil {
		return inheritance{}
	}
	t := timeline{origin: now.UnixNano()}
	for i := range old.Lanes {
		t.origin = max(t.origin, old.Lanes[i].HeardAt) // the clock may have been set back
	}
	h := inheritance{slot: t.moment(old.RateAt)}
	for i := range old.Lanes {
		h.add(old.Lanes[i].ID, old.Lanes[i].convert(&t))
	}
	if t.invalid {
		return inheritance{}
	}
	return h
}

func (l *laneV1) convert(t *timeline) facts.Lane {
	lane := facts.Lane{Scope: []facts.Prefix{{Segments: append([]uint32{anyMethod}, l.Scope...), Wide: true}}}
	until := t.moment(l.Closure.Until)
	if until > 0 {
		lane.Hold = provenHold(t.moment(l.Closure.Since), until)
	}
	if !l.Closure.Hinted {
		lane.Hold.Until = 0
	}

	resetAt := t.moment(l.Quota.ResetAt)
	if !l.Quota.Known || resetAt <= 0 {
		return lane
	}
	left := float64(l.Quota.Remaining)
	for _, batch := range l.Flights.Batches {
		left -= float64(batch.N)
	}
	name := fnv.New32a().Sum32() // of the empty name
	if l.ID>>32 == 1 {
		name = uint32(l.ID) //nolint:gosec // The hash is the lower half.
	}
	lane.QuotaID = newID(l.ID, anyMethod)
	lane.Quotas = []facts.Quota{{
		Hash: name, Unit: unitRequests, Limit: float64(l.Quota.Limit), Left: max(left, 0),
		SentAt: min(t.moment(l.HeardAt), justNow), ResetAt: resetAt, Period: l.Quota.Period, Proven: true,
	}}
	return lane
}
