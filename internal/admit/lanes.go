package admit

import (
	"cmp"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

const (
	// mostWide bounds the lanes that every route is compared with.
	mostWide = 32
	// Idle lanes are forgotten by some call every tidyGap, and when the resources that have
	// lanes of their own have doubled and are at least fewResources.
	tidyGap      = 5 * time.Second
	fewResources = 1024
)

// A lane is the routes that share a limit, what is believed of that limit, and the calls that
// wait for it.
type lane struct {
	*limit.Lane
	id       uint32
	method   uint32
	resource uint32 // zero unless the lane is one resource's own
	scope    limit.Scope
	wide     bool     // its scope covers routes that it has not seen
	path     []string // of one that took the lane, with its plain words only

	waiting   line
	overtakes int        // turns in a row that went past the oldest call
	listed    bool       // among its entry's busy lanes
	place     int        // in them
	due       limit.Time // when its queue is worth another look
	hold      limit.Hold // the latest that it had
	guard     guard
	refusals  refusals

	untold, told bool // other processes have yet to hear its facts; the last that they heard held somebody
}

// lanes are the lanes of one key. The root has the routes that have shown no limit, and never learns.
type lanes struct {
	root *lane
	wide []*lane
	own  map[uint32][]*lane // by resource

	tidyAt    limit.Time
	tidyCount int
}

func (ls *lanes) empty() bool { return len(ls.wide)+len(ls.own) == 0 }

// all yields every lane but the root.
func (ls *lanes) all(yield func(*lane) bool) {
	stop := func(l *lane) bool { return !yield(l) }
	if slices.ContainsFunc(ls.wide, stop) {
		return
	}
	for _, group := range ls.own {
		if slices.ContainsFunc(group, stop) {
			return
		}
	}
}

// find returns the lane that p's route takes now.
func (ls *lanes) find(p *Permit) *lane {
	if ls.empty() {
		return ls.root
	}
	r := p.routed()
	return cmp.Or(closest(ls.own[r.Resource], r), closest(ls.wide, r), ls.root)
}

// closest returns the lane that covers r most closely, and of equals the one heard of last.
func closest(group []*lane, r *limit.Route) (best *lane) {
	bestMatch := 0
	for _, l := range group {
		match := l.scope.Match(r)
		if match > bestMatch || match > 0 && match == bestMatch && l.HeardAt > best.HeardAt {
			best, bestMatch = l, match
		}
	}
	return best
}

// group returns the wide lanes, or else those of one resource.
func (ls *lanes) group(resource uint32) []*lane {
	if resource == 0 {
		return ls.wide
	}
	return ls.own[resource]
}

// add makes a lane. Its ID is the same in every process that has seen the same.
func (ls *lanes) add(id, method, resource uint32) *lane {
	l := &lane{Lane: limit.NewLane(*ls.root.Timing()), id: id, method: method, resource: resource}
	switch {
	case resource == 0:
		ls.wide = append(ls.wide, l)
	case ls.own == nil:
		ls.own = map[uint32][]*lane{resource: {l}}
	default:
		ls.own[resource] = append(ls.own[resource], l)
	}
	return l
}

// place returns the lane that is to learn from r, which shows a limit. It reports whether the
// lane had to be made or widened, to cover p's route.
func (ls *lanes) place(p *Permit, r *limit.Reply) (l *lane, widened bool) {
	route, current := p.routed(), ls.find(p)
	resource := current.resource
	if len(r.Quotas) > 0 && r.Quotas[0].PerResource {
		resource = route.Resource
	}
	covered := current != ls.root && current.resource == resource
	if covered && current.follows(r.Quotas) {
		return current, false
	}
	if len(ls.wide) >= mostWide {
		resource = route.Resource
	}

	id, quota := resource, (*limit.Quota)(nil)
	if len(r.Quotas) > 0 {
		quota = ls.quotaOf(resource, r)
		id = quota.ID
	}
	i := slices.IndexFunc(ls.group(resource), func(l *lane) bool { return l.method == route.Method() && l.Quota == quota })
	switch {
	case covered && current.Quota == nil:
		current.Follow(quota)
		return current, false
	case i >= 0:
		l = ls.group(resource)[i]
	default:
		l = ls.add(limit.Mix(id, route.Method()), route.Method(), resource)
		l.Follow(quota)
	}
	l.scope.Add(route)
	l.path = plainWords(p.path)
	return l, true
}

// follows reports whether the stated quotas, if there are any, are those that l follows.
func (l *lane) follows(stated []limit.Reading) bool {
	return len(stated) == 0 || l.Quota != nil && l.Quota.Name == limit.Hash(stated[0].Name)
}

// quotaOf returns the quota that r states: one with its name whose count it fits, or else a new one.
func (ls *lanes) quotaOf(resource uint32, r *limit.Reply) *limit.Quota {
	stated := &r.Quotas[0]
	name := limit.Hash(stated.Name)
	id := limit.Mix(limit.Mix(name, resource), uint32(stated.Limit)) //nolint:gosec // It is a hash.
	for _, l := range slices.Backward(ls.group(resource)) {
		switch q := l.Quota; {
		case q == nil || q.Name != name:
		case q.Fits(r):
			return q
		case q.ID == id:
			id = limit.Mix(id, r.Resource)
		}
	}
	return limit.NewQuota(id, name)
}

// separate gives p's resource a lane of its own.
func (ls *lanes) separate(p *Permit) *lane {
	route := p.routed()
	l := ls.add(limit.Mix(route.Resource, route.Method()), route.Method(), route.Resource)
	l.scope, l.path = limit.ResourceScope(route), plainWords(p.path)
	return l
}

// limiting reports whether some lane would hold a call that came now.
func (ls *lanes) limiting(now limit.Time) bool {
	for l := range ls.all {
		if l.limiting(now) {
			return true
		}
	}
	return false
}

func (l *lane) limiting(now limit.Time) bool {
	return l.Refusing() || l.Next(now, oneOfEach).Until > now
}

// tidy forgets the lanes that have been idle. When there are many, it keeps only those that limit someone.
func (e *entry) tidy(now limit.Time) {
	ls := &e.lanes
	crowded := len(ls.own) > max(ls.tidyCount, fewResources)
	if ls.empty() || now < ls.tidyAt && !crowded {
		return
	}
	idle := func(l *lane) bool {
		spare := crowded && l.resource != 0 && !l.limiting(now)
		return !l.listed && l.InFlight() == 0 && (spare || now >= l.Expiry())
	}
	ls.wide = slices.DeleteFunc(ls.wide, idle)
	for resource, group := range ls.own {
		ls.own[resource] = slices.DeleteFunc(group, idle)
		if len(ls.own[resource]) == 0 {
			delete(ls.own, resource)
		}
	}
	if len(ls.own) == 0 {
		ls.own = nil // a map does not shrink
	}
	ls.tidyAt, ls.tidyCount = now.Add(tidyGap), 2*len(ls.own)
}
