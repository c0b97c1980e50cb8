package admit

import (
	"strings"
	"sync"

	"github.com/bide-go/bide/internal/limit"
)

// A Request says which limits an attempt counts against.
type Request struct {
	Key          Key
	Method, Path string
	Target       string // as events name it
	Demand       *Demand
}

// A Permit is leave to make one attempt, from the moment it is asked for until the
// attempt's body is closed. A retry renews it with [Permit.Wait], and so keeps its place
// in the order. Only one goroutine may use it at a time, and none after it is released.
type Permit struct {
	entry        *entry
	method, path string
	route        limit.Route // zero until some lane needs it
	demand       *Demand
	began        limit.Time

	state      state
	lane       *lane
	prev, next *Permit // among those in flight
	send       limit.Send
	against    limit.Cause // the stated hold that its send defies, if any
	counted    bool        // against MaxInFlight
	backlog    bool        // it was held for a limit while the server was up
	probe      bool        // its send is to find out if the server is back

	record
	node
	waiter
}

// A state is where a permit is.
type state uint8

const (
	resting state = iota // before its first wait, and after each attempt
	waiting
	flying
)

// Recycling spares each call an allocation, without which BenchmarkOpenGate takes several times as long.
var spare = sync.Pool{New: func() any { return new(Permit) }}

// Ask returns a permit, and reports whether its attempt may go without [Permit.Wait].
// This and [Permit.Finish] are all that a call pays while no limit holds it.
func (g *Gate) Ask(r *Request) (p *Permit, through bool) {
	e, now := g.lock(&r.Key)
	defer e.Unlock()
	p = e.newPermit(now, r)
	l := e.lanes.find(p)
	through = e.isClear(now, l, p)
	if through {
		e.depart(now, l, p)
	}
	return p, through
}

// isClear reports whether nothing holds p, and nobody waits ahead of it.
func (e *entry) isClear(now limit.Time, l *lane, p *Permit) bool {
	if l.listed || e.replica != nil || e.server.Breaker.Until() > now {
		return false
	}
	if e.declares && e.declaredTurn(now, p) > now {
		return false
	}
	ample := l.Ample(&p.send.Load) && !p.demand.ColdStart
	return ample || e.beliefHold(now, l, p).Until <= now
}

// Reserve returns a permit that has to [Permit.Wait].
func (g *Gate) Reserve(r *Request) *Permit {
	e, now := g.lock(&r.Key)
	defer e.Unlock()
	return e.newPermit(now, r)
}

func (e *entry) newPermit(now limit.Time, r *Request) *Permit {
	p, _ := spare.Get().(*Permit)
	p.entry, p.method, p.path, p.demand, p.began = e, r.Method, r.Path, r.Demand, now
	p.send.Load, p.send.Estimated, p.priority = r.Demand.load(), r.Demand.Estimate != nil, r.Demand.Priority
	e.permits++
	if e.target != r.Target {
		e.target = strings.Clone(r.Target) // it may be part of a URL that holds a secret
	}
	return p
}

func (p *Permit) routed() *limit.Route {
	if p.route.Resource == 0 {
		p.route = limit.RouteOf(p.method, p.path)
	}
	return &p.route
}

// depart records that p's attempt leaves.
func (e *entry) depart(now limit.Time, l *lane, p *Permit) {
	p.state, p.send.At = flying, now
	p.prev, p.next = nil, e.flying
	e.flying = p
	if p.next != nil {
		p.next.prev = p
	}
	if e.flights == 0 {
		e.burst = 0
	}
	e.flights++
	e.burst = max(e.burst, e.flights)
	p.lane = e.lanes.root
	e.move(p, l)
	if e.isCold(now, l, p) {
		e.cold.Sent(&p.send)
	}
	if e.counts(p) {
		e.inFlight++
		p.counted = true
	}
	if e.declares {
		e.declared.Sent(&p.send)
	}
	e.server.Breaker.Sent(now)
}

// move puts p's unanswered send under another lane.
func (e *entry) move(p *Permit, to *lane) {
	if p.lane == to {
		return
	}
	if p.lane != e.lanes.root {
		p.lane.Forget(&p.send)
		e.busy.look(p.lane, 0)
	}
	if to != e.lanes.root {
		to.Sent(&p.send)
	}
	p.lane = to
}

// arrive takes p off the list of those in flight.
func (e *entry) arrive(p *Permit) {
	if p.next != nil {
		p.next.prev = p.prev
	}
	if p.prev != nil {
		p.prev.next = p.next
	} else {
		e.flying = p.next
	}
	e.flights--
	p.state, p.prev, p.next = resting, nil, nil
}

// Finish is [Permit.Report] and [Permit.Release] in one, for a call's last attempt.
func (p *Permit) Finish(a *Answer) Outlook {
	e := p.entry
	e.Lock()
	now := e.Now()
	outlook := e.land(now, p, a)
	if p.state == waiting { // a hook has panicked
		p.resolve(now, Turn{Verdict: Left})
	}
	p.giveUp(now)
	e.free(p)
	e.permits--
	e.dispatch(now)
	e.Unlock()
	*p = Permit{}
	spare.Put(p)
	return outlook
}

// Release gives up the permit. An attempt that was not reported teaches nothing.
func (p *Permit) Release() { p.Finish(&Answer{}) }

// Hedging returns that of the permit's key.
func (p *Permit) Hedging() *limit.Hedging { return &p.entry.hedging }

// Counted reports whether the permit takes up one of the gate's MaxInFlight, so that it
// must be kept until its attempt's body is closed.
func (p *Permit) Counted() bool { return p.counted }

// Vacate ends the attempt's time in flight, for a call that will make another.
func (p *Permit) Vacate() {
	if e := p.entry; p.counted {
		e.Lock()
		defer e.Unlock()
		e.free(p)
		e.dispatch(e.Now())
	}
}

func (e *entry) counts(p *Permit) bool { return e.gate.settings.MaxInFlight > 0 && !p.inside }

func (e *entry) free(p *Permit) {
	if p.counted {
		e.inFlight--
		p.counted = false
	}
}
