package share

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// longestLease bounds how long other processes wait for a download, of which their
// clients get nothing until it is whole.
const longestLease = 2 * time.Minute

// readAhead is how far a body of unknown length is read past its fastest client. If it outgrew its
// room further ahead, the upstream would have to pause until that client had caught up.
const readAhead = 1 << 20

// A fetch is one call to the upstream that several clients may wait for. It ends when the
// last of them leaves.
type fetch struct {
	request *request // of the client that started it
	ctx     context.Context
	stream  *stream

	progress   atomic.Pointer[progress]
	doubted    atomic.Bool   // a client has given up on the attempt under way
	refreshing atomic.Bool   // it goes on without clients
	overtaken  chan struct{} // closed when a later fetch has the answer

	// The fields below are set before answered is closed. A response without a reply
	// is for the first client alone.
	answered   chan struct{}
	answeredAt time.Time
	resp       *http.Response
	closeBody  func()
	err        error
	trouble    trouble // empty if the upstream has said something of the content
	source     Source
	reply      *reply
	entry      *entry // set if the cache has the body, which each client opens for itself
	keeps      bool   // the body is to be stored
}

func newFetch(q *request) *fetch {
	f := &fetch{request: q, source: Fetched, overtaken: make(chan struct{}), answered: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.WithoutCancel(q.Context()))
	f.ctx, f.stream = context.WithValue(ctx, fetchKey{}, f), newStream(&q.cache.memory, cancel)
	f.progress.Store(new(progress))
	return f
}

// run is the life of a fetch, on a goroutine of its own. It is given the entry that would not do,
// if there is one. It is first if this process has no other fetch for the same request.
func (f *fetch) run(stale *entry, first bool) {
	release := f.lease(first)
	if err := recovered(func() error { return f.respond(stale) }); err != nil {
		f.err, f.trouble, f.reply, f.keeps = err, troubleOf(nil, err), nil, false
	}
	if !f.keeps {
		release()
	}
	f.stream.publish(nil) // from when a stall counts
	f.announce()

	end := errLeftBehind
	if f.reply != nil && f.entry == nil {
		end = recovered(f.download)
	}
	f.request.cache.retire(f, func() {})
	release()
	f.stream.publish(end)

	<-f.ctx.Done()
	f.stream.previous.close()
	f.stream.current.close()
}

// recovered makes a panic fail its own clients and not the whole server, as in a handler.
func recovered(step func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the fetch panicked: %v", p)
		}
	}()
	return step()
}

// takesAnothers reports whether the reply to a request that was sent before q will do.
func (q *request) takesAnothers() bool { return q.Method == http.MethodGet && q.maxAge > 0 }

// lease waits for any other process that is fetching the same, and makes later ones wait for f.
func (f *fetch) lease(first bool) (release func()) {
	q := f.request
	if q.cache.disk == nil || !first || q.again || !q.takesAnothers() {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(f.ctx, q.upstream.MaxWait)
	defer cancel()
	return sync.OnceFunc(q.cache.disk.dir.Lease(ctx, keyFor(q, nil), f.progressing))
}

// progressing reports whether other processes do well to wait for f.
func (f *fetch) progressing() bool {
	if !f.isAnswered() {
		_, tooLong := f.ownTrouble()
		return !tooLong && f.silence() < f.request.longestSilence()
	}
	return f.stream.isMoving() && time.Since(f.answeredAt) < longestLease
}

// respond finds the answer: in the store, by a 304 that renews stale, or in a new response.
func (f *fetch) respond(stale *entry) error {
	q, c := f.request, f.request.cache
	if e := f.storedMeanwhile(stale); e != nil {
		f.source, f.reply, f.entry = Merged, e.reply, e
		return nil
	}
	learned, err := f.send(stale)
	if err == nil && stale != nil && learned.status == http.StatusNotModified {
		f.closeBody()
		if e := stale.renewed(q, f.resp.Header, learned); e != nil {
			f.source, f.reply, f.entry = Revalidated, e.reply, e
			c.retire(f, func() { c.store.renew(q, e) })
			return nil
		}
		learned, err = f.send(nil)
	}
	if err != nil {
		return err
	}

	f.admit(learned)
	switch {
	case stale == nil || f.trouble != "":
	case isGone(learned.status) && stale.status == http.StatusOK:
		c.forget(q.resource) // this client had it, so it is gone and not hidden
	case !f.keeps && (learned.status < http.StatusBadRequest || !q.sharesAcrossTokens()):
		c.drop(q)
	}
	if q.Method == http.MethodHead {
		f.keep(inspection{})
		f.reply, f.keeps = nil, false
	}
	return nil
}

// storedMeanwhile returns the entry that another fetch has just stored, if it will do.
func (f *fetch) storedMeanwhile(stale *entry) *entry {
	q := f.request
	if !q.takesAnothers() {
		return nil
	}
	e := q.cache.store.get(q)
	if e == nil || stale != nil && e.arrived.Equal(stale.arrived) {
		return nil
	}
	meanwhile := e.arrived.After(q.began) && e.arrived.Before(time.Now()) && !e.sent.Before(q.confirmedSince)
	if meanwhile || e.freshEnough(q) {
		return e
	}
	return nil
}

// send gets f's response. Given an entry that has a validator, it asks whether that is current.
func (f *fetch) send(stale *entry) (facts, error) {
	q := f.request
	req := q.WithContext(f.ctx)
	if stale != nil && stale.condition != "" && q.Method == http.MethodGet {
		req.Header = req.Header.Clone()
		req.Header.Set(stale.condition, stale.validator)
	}
	resp, err := q.send(req, q.began)
	if err != nil {
		return facts{}, err
	}
	f.resp, f.trouble, f.answeredAt = resp, troubleOf(resp, nil), time.Now()
	f.closeBody = sync.OnceFunc(func() { resp.Body.Close() })
	context.AfterFunc(f.ctx, f.closeBody)
	sent := cmp.Or(f.progress.Load().sent, f.answeredAt)
	return facts{status: resp.StatusCode, sent: sent, arrived: f.answeredAt, since: sent}, nil
}

// admit decides whether the response is shared and kept, and finds room for its body.
func (f *fetch) admit(learned facts) {
	q, c, size := f.request, f.request.cache, max(f.resp.ContentLength, 0)
	if q.Method == http.MethodHead {
		size = 0
	} else if q.kind.isPackage() && learned.status == http.StatusOK {
		learned.grade = whole // until its body says otherwise
	}
	r := replyOf(q, f.resp.Header, learned)
	if r == nil || size > c.limits.EntrySize || len(f.resp.Trailer) > 0 || hasType(f.resp.Header, "text/event-stream") {
		return
	}
	keeps := c.limits.Size > 0 && q.keepsStatus(learned.status) && r.isUseful()
	if first := c.roomFor(q, r, size, keeps); first.File != nil {
		f.reply, f.keeps, f.stream.current = r, keeps, first
	}
}

// roomFor returns the first part of the stream for r's body, or the zero part if there is no room.
func (c *Cache) roomFor(q *request, r *reply, size int64, keeps bool) part {
	if keeps && c.disk != nil {
		if file := c.disk.dir.Create(keyFor(q, r.vary)); file != nil {
			return part{File: file, end: c.limits.EntrySize}
		}
	}
	if size <= c.memory.perBody {
		if held := c.memory.hold(size); held != nil {
			return part{File: held, end: c.memory.perBody}
		}
	}
	return part{}
}

// keepsStatus is true of more than a 200, as a build that runs again during an outage
// must be sent the same way: on to a file's host, or to the next registry.
func (q *request) keepsStatus(status int) bool {
	switch {
	case status == http.StatusOK:
		return true
	case q.sharesAcrossTokens() || q.cache.disk == nil:
		return false
	}
	isRedirect := status > http.StatusMultipleChoices && status < http.StatusBadRequest && status != http.StatusNotModified
	return isRedirect || isGone(status) && q.kind != anything
}

var chunks = sync.Pool{New: func() any { return new([smallBody]byte) }}

// download copies the body to the stream, and returns what ended it. It leaves the last bytes
// unpublished, so that a client who has them finds the entry in the cache.
func (f *fetch) download() error {
	defer f.closeBody()
	chunk := chunks.Get().(*[smallBody]byte)
	defer chunks.Put(chunk)
	in := newInspection(f.request, f.reply.header.unpack(), f.resp)
	for f.ctx.Err() == nil {
		n, err := f.readBody(chunk[:])
		in.add(chunk[:n])
		f.stream.write(chunk[:n])
		if atEnd(err) || f.stream.written == f.resp.ContentLength {
			f.keep(in)
			return io.EOF
		}
		if err != nil {
			return err
		}
		f.stream.publish(nil)
		if f.resp.ContentLength < 0 {
			f.stream.awaitCursor(readAhead)
		}
	}
	return f.ctx.Err()
}

// readBody leaves a registry's file that stalls to its clients' own fetches. A pause in anything
// else may be that of a live stream. A body with a length or a validator is timed by the
// Transport, which can resume it. An archive with neither is built as it is sent, so a second
// would pause too, or differ.
func (f *fetch) readBody(p []byte) (int, error) {
	q, h := f.request, f.resp.Header
	repeatable := q.kind.isPackage() || q.kind != anything && !isArchive(q.resource.path)
	timedAlready := f.resp.ContentLength >= 0 || len(h["Etag"])+len(h["Last-Modified"]) > 0
	if !repeatable || timedAlready || q.upstream.IdleTimeout == 0 {
		return f.resp.Body.Read(p)
	}
	idle := time.AfterFunc(q.upstream.IdleTimeout, f.closeBody)
	n, err := f.resp.Body.Read(p)
	inTime := idle.Stop()
	if !inTime {
		return 0, errLeftBehind
	}
	return n, err
}

// keep stores a body that has ended, unless it is plainly not what the upstream meant to send.
func (f *fetch) keep(in inspection) {
	q, r, s := f.request, f.reply, f.stream
	if !f.keeps || s.previous.File != nil {
		return
	}
	if r.isFile(q) {
		found := r.facts
		found.grade = in.grade(io.NewSectionReader(s.current, 0, s.written))
		r = replyOf(q, in.header, found)
	}
	if r.grade != damaged {
		q.cache.retire(f, func() { q.cache.store.put(q, r, s.current.File) })
	}
}
