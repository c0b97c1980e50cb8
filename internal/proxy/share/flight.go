package share

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide"
)

// joinWindow is how long a flight takes newcomers while its body arrives. After
// that it may be a live stream or a stalled one, and a new fetch serves better.
const joinWindow = 30 * time.Second

// A flight is one fetch that several clients may wait for. It belongs to none of
// them, and ends when the last one leaves.
type flight struct {
	ask   *ask      // of the client that started it
	began time.Time // when that client began to wait
	spool *spool
	sent  atomic.Pointer[time.Time] // of the attempt under way; nil while it is held

	// The fields below are set before landed is closed.
	landed   chan struct{}
	landedAt time.Time
	resp     *http.Response
	err      error
	// An exclusive response is only for the client that started the flight, which
	// calls claim to take charge of its body. Any other has a reply.
	exclusive bool
	claim     func() bool
	reply     *reply
}

type flightKey struct{}

// Observe is a [bide.OnEvent] hook. It tells a flight whether it is being held,
// which is when a client that wants a fresh reply can still join it.
func Observe(ctx context.Context, e bide.Event) {
	f, ok := ctx.Value(flightKey{}).(*flight)
	switch {
	case ok && e.Kind == bide.EventAttempt:
		f.sent.Store(new(time.Now()))
	case ok && e.Kind == bide.EventWait:
		f.sent.Store(nil)
	}
}

// launch starts a flight for a, and returns it with a's place in it.
func (g *Group) launch(a *ask) (*flight, *cursor) {
	f := &flight{ask: a, began: a.since, landed: make(chan struct{})}
	if f.began.IsZero() {
		f.began = time.Now()
	}
	ctx, cancel := context.WithCancel(context.WithValue(context.WithoutCancel(a.req.Context()), flightKey{}, f))
	f.spool = newSpool(g.limits.EntrySize, &g.memory, cancel)
	c := f.spool.open()
	go g.fly(ctx, f)
	return f, c
}

func (g *Group) fly(ctx context.Context, f *flight) {
	f.resp, f.err = g.send(f.ask.req.WithContext(ctx), f.ask.since)
	f.landedAt = time.Now()
	if f.err == nil {
		g.judge(ctx, f)
	}
	if f.reply == nil {
		g.retire(f, nil)
		close(f.landed)
		return
	}
	defer f.resp.Body.Close()
	close(f.landed)
	g.pump(f)
}

// judge decides whether f's response is shared.
func (g *Group) judge(ctx context.Context, f *flight) {
	sent := f.landedAt
	if at := f.sent.Load(); at != nil {
		sent = *at
	}
	shared := false
	if f.resp.ContentLength <= g.limits.EntrySize && len(f.resp.Trailer) == 0 && !isEventStream(f.resp) {
		f.reply, shared = replyOf(f.ask, f.resp, sent, g.limits.TTL)
	}
	if !shared {
		body := f.resp.Body
		f.exclusive, f.claim = true, context.AfterFunc(ctx, func() { body.Close() })
	}
}

func isEventStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// pump moves f's body into its spool, and from there into the cache.
func (g *Group) pump(f *flight) {
	buf := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buf)
	for total := int64(0); ; {
		n, err := f.resp.Body.Read(buf[:])
		if total += int64(n); total == f.resp.ContentLength {
			err = io.EOF
		}
		chunk := bytes.Clone(buf[:n])
		if !f.spool.makeRoom(chunk) {
			err = context.Canceled
		}
		if err != nil {
			// The flight retires first, so that a client who has the last byte finds the entry.
			g.retire(f, f.entry(chunk, err))
		}
		if f.spool.add(chunk, err); err != nil {
			return
		}
	}
}

// entry returns what to store of a body that ended with last and err, or nil.
func (f *flight) entry(last []byte, err error) *entry {
	body, whole := f.spool.whole()
	//nolint:errorlint // Only the bare io.EOF is the end of a body.
	if err != io.EOF || !whole || f.resp.StatusCode != http.StatusOK || f.reply.freshFor() <= 0 {
		return nil
	}
	return newEntry(f.reply, append(body, last))
}

// join returns a place in f, or nil if f is of no use to a.
func (f *flight) join(a *ask) *cursor {
	// A client that has waited already must not take on a later one's deadline.
	if f.ask.key != a.key || !a.since.IsZero() && f.began.After(a.since) {
		return nil
	}
	var usable bool
	select {
	case <-f.landed:
		r := f.reply
		usable = r != nil && f.resp.StatusCode == http.StatusOK && r.suits(a) && r.age() < a.maxAge &&
			(r.freshFor() > 0 || !r.stated) && time.Since(f.landedAt) < joinWindow
	default:
		usable = f.ask.variant(a.vary) == a.variant(a.vary) && (a.maxAge > 0 || f.sent.Load() == nil)
	}
	if !usable {
		return nil
	}
	return f.spool.open()
}
