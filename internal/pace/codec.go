package pace

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxStoredBatches bounds a stored lane. Older sends are left out, as if answered.
const maxStoredBatches = 256

// Encode returns s in the stored format.
func (s *State) Encode() ([]byte, error) {
	stored := *s
	stored.Lanes = make([]*Lane, len(s.Lanes))
	for i, l := range s.Lanes {
		lane := *l
		batches := slices.DeleteFunc(slices.Clone(l.Flights.Batches), func(b batch) bool { return b.N == 0 })
		lane.Flights.Batches = batches[max(len(batches)-maxStoredBatches, 0):]
		stored.Lanes[i] = &lane
	}
	return json.Marshal(&stored)
}

// Decode reads the stored format, and refuses a State that no gate could have
// written by the given time.
func Decode(data []byte, now Time) (State, error) {
	var s State
	if err := json.Unmarshal(data, &s); err != nil {
		return State{}, errors.New("it is not JSON of the right shape") // err may quote it
	}
	if len(s.Lanes) > maxLanes || !within(now+longest, s.RateAt, s.Claim.Until) {
		return State{}, errors.New("it is out of range")
	}
	for i, l := range s.Lanes {
		if l == nil || !l.plausible(now) {
			return State{}, fmt.Errorf("lane %d is out of range", i+1)
		}
		for _, b := range l.Flights.Batches {
			l.Flights.n += b.N
		}
	}
	return s, nil
}

func (l *Lane) plausible(now Time) bool {
	const (
		maxCount = 1 << 20
		skew     = time.Minute // as when a replica with another clock takes over
	)
	q, w, c, t := &l.Quota, &l.Window, &l.Closure, &l.Trial
	var previous Time
	for _, b := range l.Flights.Batches {
		if b.N < 1 || b.N > maxCount || b.At <= previous {
			return false
		}
		previous = b.At
	}
	return l.ID != 0 && len(l.Flights.Batches) <= maxStoredBatches && len(l.Scope) <= maxDepth && min(q.Remaining, q.Limit, q.Slow, q.Taken, q.Most, c.Admissions) >= 0 &&
		w.Size >= 0 && min(t.BestRate, t.Drain) >= 0 &&
		within(now+skew, previous, l.HeardAt, l.SentAt, l.StrainAt, q.ReadAt, c.Since, c.OpenedAt, t.TurnAt, t.Sample.Since) &&
		within(now+longest, q.ResetAt, c.Until, t.AsideUntil) &&
		within(longest, q.Period, w.RTT, c.Previous, c.Fair)
}

func within(limit time.Duration, values ...time.Duration) bool {
	return slices.Min(values) >= 0 && slices.Max(values) <= limit
}
