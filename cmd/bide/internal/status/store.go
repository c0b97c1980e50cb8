package status

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/store"
)

const (
	// readers is how many keys are read at once, which hides a store's distance.
	readers = 16
	// forgottenKeep is how long a running process has to learn that a limit was forgotten.
	forgottenKeep = time.Hour
)

// A storedKey is the facts of one key. One that cannot be read is left out.
type storedKey struct {
	digest  store.Key
	name    facts.Key
	lanes   []storedLane
	waiters []Waiter
}

type storedLane struct {
	facts.Lane
	learned time.Time
}

func readAll(ctx context.Context, s store.Lister) ([]storedKey, error) {
	digests, err := s.Keys(ctx)
	if err != nil {
		return nil, err
	}
	keys := make([]storedKey, len(digests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, digest := range digests {
		group.Go(func() error {
			reply, err := s.Sync(ctx, &store.Request{Key: digest})
			if err == nil {
				keys[i] = decodeKey(digest, reply.Facts)
			}
			return err
		})
	}
	return keys, group.Wait()
}

func decodeKey(digest store.Key, all []store.Fact) storedKey {
	k := storedKey{digest: digest}
	for _, f := range all {
		lane := storedLane{learned: time.Now().Add(-f.Age)}
		var w facts.Waiters
		switch {
		case f.Name == facts.KeyFact:
			_ = json.Unmarshal(f.Data, &k.name)
		case strings.HasPrefix(f.Name, facts.LanePrefix):
			if json.Unmarshal(f.Data, &lane.Lane) == nil && lane.limits() {
				k.lanes = append(k.lanes, lane)
			}
		case strings.HasPrefix(f.Name, facts.WaitersPrefix):
			if json.Unmarshal(f.Data, &w) == nil && w.Count > 0 {
				k.waiters = append(k.waiters, Waiter{w.PID, w.Count, w.Limit, lane.ahead(w.Until)})
			}
		}
	}
	return k
}

func (l *storedLane) limits() bool { return l.Hold.Since != 0 || len(l.Quotas) > 0 || l.Pace.Rate > 0 }

// ahead returns the time of m, or zero if that has passed.
func (l *storedLane) ahead(m facts.Moment) time.Time {
	at := l.learned.Add(time.Duration(m))
	if time.Until(at) <= 0 {
		return time.Time{}
	}
	return at
}

// OfStore returns the limits that s knows, sorted. A store does not say which of a key's limits
// a process waits for, so the waiters go with the one that holds longest.
func OfStore(ctx context.Context, s store.Lister) ([]Limit, error) {
	keys, err := readAll(ctx, s)
	if err != nil {
		return nil, err
	}
	limits := []Limit{}
	for i := range keys {
		limits = append(limits, keys[i].limits()...)
	}
	slices.SortFunc(limits, func(a, b Limit) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.ID, b.ID))
	})
	return limits, nil
}

func (k *storedKey) limits() []Limit {
	var limits []Limit
	for i := range k.lanes {
		limits = append(limits, k.describe(&k.lanes[i]))
	}
	if len(k.waiters) == 0 {
		return limits
	}
	if len(limits) == 0 {
		limits = append(limits, Limit{Key: k.name.Key, Target: k.name.Target, Model: k.name.Model, Limit: k.waiters[0].Limit, Open: true})
	}
	slices.SortFunc(limits, func(a, b Limit) int { return b.Until.Compare(a.Until) })
	limits[0].Waiters = k.waiters
	for _, w := range k.waiters {
		limits[0].Waiting += w.Calls
	}
	return limits
}

func (k *storedKey) describe(lane *storedLane) Limit {
	l := Limit{
		ID: fmt.Sprintf("%x-%04x", k.digest[:3], lane.ID%(1<<16)), Key: k.name.Key, Scope: lane.Path,
		Target: k.name.Target, Model: k.name.Model, Pace: lane.Pace.Rate, Until: lane.ahead(lane.Hold.Until),
	}
	var cause gate.Limit
	switch {
	case !l.Until.IsZero():
		cause = gate.Limit{Kind: limit.ByHint, Proven: lane.Hold.Refusals >= facts.ProvingRefusals}
	case l.Pace > 0 || lane.Hold.Since != 0 && lane.Hold.Until == 0:
		cause = gate.Limit{Kind: limit.ByPace}
	}
	for _, q := range lane.Quotas {
		reset := lane.ahead(q.ResetAt)
		l.Quotas = append(l.Quotas, Quota{q.Name, int(q.Left), int(q.Limit), reset})
		if q.Left < 1 && reset.After(l.Until) {
			l.Until, cause = reset, gate.Limit{Kind: limit.ByQuota, Quota: q.Name, Proven: q.Proven}
		}
	}
	l.Limit, l.Open = cause.String(), l.Until.IsZero()
	return l
}

// Forget drops each limit whose ID, key or target is name, or every one if name is "all", and
// returns them. Running processes drop them at their next look, so each is replaced by a
// fact that says nothing, and not deleted.
func Forget(ctx context.Context, s store.Lister, name string) ([]Limit, error) {
	keys, err := readAll(ctx, s)
	if err != nil {
		return nil, err
	}
	forgotten := []Limit{}
	for _, k := range keys {
		request := store.Request{Key: k.digest}
		for _, lane := range k.lanes {
			l := k.describe(&lane)
			if !l.isNamed(name) {
				continue
			}
			blank, _ := json.Marshal(facts.Lane{ID: lane.ID, Resource: lane.Resource, Scope: lane.Scope}) //nolint:errchkjson // It has no fraction.
			request.Puts = append(request.Puts, store.Fact{Name: facts.LaneFact(lane.ID), Data: blank, Keep: forgottenKeep})
			forgotten = append(forgotten, l)
		}
		if !request.Writes() {
			continue
		}
		if _, err := s.Sync(ctx, &request); err != nil {
			return nil, err
		}
	}
	return forgotten, nil
}

func (l *Limit) isNamed(name string) bool {
	name = strings.TrimRight(strings.TrimSpace(name), "/")
	origin, _, _ := strings.Cut(l.Key, "#") // before a credential's digest
	matches := func(own string) bool { return own != "" && strings.EqualFold(own, name) }
	return slices.ContainsFunc([]string{"all", l.ID, l.Key, origin, l.Target}, matches)
}
