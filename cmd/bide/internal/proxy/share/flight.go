package share

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// An attempt that has had no answer for hungAfter takes no newcomers, nor does one
	// that a client gave up on after doubtAfter. They are likely to be the retries of
	// its own clients. At leaveAfter, those merged on it start another. It is not cut, as
	// the upstream may only be slow.
	leaveAfter = 20 * time.Second
	hungAfter  = 10 * time.Second
	doubtAfter = time.Second

	// pollAfter takes the place of leaveAfter for what may be a call to an API.
	pollAfter = 2 * time.Second

	// joinWindow is how long a body of unknown length takes newcomers. After that it
	// may be a live stream, and a new fetch serves better.
	joinWindow = 30 * time.Second

	// A body that has sent nothing for stalledAfter takes no newcomers.
	stalledAfter = 2 * time.Second

	// longestLease bounds how long other processes wait for a download, of which their
	// clients get nothing until it is whole.
	longestLease = 2 * time.Minute
)

// A flight is one fetch that several clients may wait for. It ends when the last
// of them leaves.
type flight struct {
	ask     *ask      // of the client that started it
	began   time.Time // when that client began to wait
	since   time.Time // likewise, but zero if it has waited for nothing else
	ctx     context.Context
	cancel  context.CancelFunc
	spool   *spool
	release func() // lets other processes fetch

	progress   atomic.Pointer[progress]
	doubted    atomic.Bool   // a client has given up on the attempt under way
	refreshing atomic.Bool   // it goes on without clients
	overtaken  chan struct{} // closed when a later flight has the answer

	// The fields below are set before landed is closed. A response without a reply
	// is for the first client alone.
	landed   chan struct{}
	landedAt time.Time
	resp     *http.Response
	source   Source
	err      error
	reply    *reply
	entry    *entry // set if resp is this entry, which each client reads for itself
	keeps    bool   // the reply is to be stored
	download download
	closing  sync.Once
}

func newFlight(a *ask) *flight {
	f := &flight{ask: a, began: a.since, since: a.since, release: func() {}, overtaken: make(chan struct{}), landed: make(chan struct{})}
	if f.began.IsZero() {
		f.began = time.Now()
	}
	f.progress.Store(new(progress))
	f.ctx, f.cancel = context.WithCancel(context.WithValue(context.WithoutCancel(a.req.Context()), flightKey{}, f))
	f.spool = newSpool(f, a.group.cache.bodyInMemory(), &a.group.cache.memory)
	return f
}

// fly gets the response, and decides whether it is shared and kept. The flight is first
// if this process has no other for its key.
func (f *flight) fly(stale *entry, first bool) {
	defer func() {
		// As in a handler, a panic fails its own clients and not the whole server.
		if p := recover(); p != nil {
			f.err, f.reply, f.keeps = fmt.Errorf("the fetch panicked: %v", p), nil, false
		}
		if !f.keeps {
			f.release()
		}
		f.ask.group.cache.land(f, f.reply != nil && !failed(f.resp, f.err))
	}()
	if f.takeAnothers(stale, first) {
		return
	}
	f.resp, f.source, f.err = f.revalidate(stale)
	f.landedAt = time.Now()
	if f.err != nil {
		return
	}
	sent := cmp.Or(f.progress.Load().sent, f.landedAt)
	learned := facts{status: f.resp.StatusCode, sent: sent, arrived: f.landedAt, since: sent}
	if f.source == Revalidated {
		learned.grade, learned.since = stale.grade, stale.since
		f.renew(stale, learned)
		return
	}
	f.admit(learned)
	c, a := f.ask.group.cache, f.ask
	switch {
	case stale == nil || failed(f.resp, nil):
	case isGone(learned.status) && stale.status == http.StatusOK:
		c.forget(a.resource) // this client had it, so it is gone and not hidden
	case !f.keeps && (learned.status < http.StatusBadRequest || !a.sharesAcrossTokens()):
		c.change(a.resource, func() { c.store.drop(a) })
	}
	if a.req.Method == http.MethodHead {
		if f.keeps {
			f.complete(nil, 0)
		}
		f.reply, f.keeps = nil, false
	}
}

// takeAnothers reports whether it found that another fetch has just stored the answer.
// It waits for one that another process has under way.
func (f *flight) takeAnothers(stale *entry, first bool) bool {
	a, store := f.ask, f.ask.group.cache.store
	if a.req.Method == http.MethodHead || a.maxAge == 0 {
		return false
	}
	if maxWait := a.group.upstream.MaxWait; first && a.since.IsZero() && maxWait > 0 {
		ctx, cancel := context.WithTimeout(f.ctx, maxWait)
		defer cancel()
		f.release = sync.OnceFunc(store.lease(ctx, a, f.gettingOn))
		if time.Since(f.began) > doubtAfter {
			f.since = f.began
		}
	}
	e := store.get(a)
	if e == nil || stale != nil && e.arrived.Equal(stale.arrived) {
		return false
	}
	meanwhile := e.arrived.After(f.began) && e.arrived.Before(time.Now()) && !e.sent.Before(a.confirmedSince)
	if !meanwhile && !e.freshEnough(a) {
		return false
	}
	if f.resp = e.response(a); f.resp == nil {
		return false
	}
	f.source, f.reply, f.entry, f.landedAt = Merged, e.reply, e, time.Now()
	return true
}

// gettingOn reports whether other processes do well to wait for f.
func (f *flight) gettingOn() bool {
	if !f.hasLanded() {
		_, tooLong := f.ownTrouble()
		return !tooLong && (!f.ask.mayBeAPI() || f.silence() < pollAfter)
	}
	// Between reads it waits for its own client, who may be slow.
	stall, reading := f.download.stall()
	return reading && stall < stalledAfter && time.Since(f.landedAt) < longestLease && f.spool.isWhole()
}

func (f *flight) hasLanded() bool {
	select {
	case <-f.landed:
		return true
	default:
		return false
	}
}

// silence is how long the attempt under way has had no answer.
func (f *flight) silence() time.Duration {
	if sent := f.progress.Load().sent; !sent.IsZero() && !f.hasLanded() {
		return time.Since(sent)
	}
	return 0
}

func (f *flight) hung() bool {
	silence := f.silence()
	return silence >= hungAfter || silence > 0 && f.doubted.Load()
}

// join returns a cursor on f's body, or nil if f is of no use to a.
func (f *flight) join(a *ask) *cursor {
	if f.ask.key != a.key || f.ask.group != a.group || a.req.Method == http.MethodHead {
		return nil
	}
	if f.hasLanded() && !f.takesLateJoin(a) || !f.hasLanded() && !f.takesEarlyJoin(a) {
		return nil
	}
	return f.spool.open()
}

func (f *flight) takesEarlyJoin(a *ask) bool {
	// A client that has waited already must not take on a later one's deadline.
	if f.ask.variant(a.vary) != a.variant(a.vary) || !a.since.IsZero() && f.began.After(a.since) {
		return false
	}
	sent := f.progress.Load().sent
	return sent.IsZero() || a.maxAge > 0 && !sent.Before(a.confirmedSince) && !f.hung()
}

func (f *flight) takesLateJoin(a *ask) bool {
	r := f.reply
	if r == nil || f.entry != nil || r.status != http.StatusOK || !r.suits(a) || !r.youngEnough(a) || r.stated && r.freshFor() <= 0 {
		return false
	}
	stall, _ := f.download.stall()
	mayBeStream := f.resp.ContentLength <= 0 && !a.kind.isPackage()
	return stall < stalledAfter && (!mayBeStream || time.Since(f.landedAt) < joinWindow)
}

func (f *flight) abandon() {
	f.ask.group.cache.retire(f, func() {})
	f.cancel()
	if <-f.landed; f.resp != nil {
		f.closeBody()
	}
	if f.spool.file != nil {
		f.spool.file.Close()
	}
	f.release()
}

func (f *flight) closeBody() { f.closing.Do(func() { f.resp.Body.Close() }) }
