package share

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
)

// A client that has a stale reply to fall back on waits this long for a fresh one. Less
// would give old content for a blip, and more would outlast clients. A hold for a rate
// limit is no outage: it is sat out, or else the call gives up.
const (
	failingFor = 5 * time.Second
	silentFor  = 10 * time.Second

	// For outageMemory after that, or until the upstream answers, the wait is knownFor.
	// While one URL alone has been hit, others wait suspectedFor, if their trouble is the same.
	outageMemory = 30 * time.Second
	knownFor     = 250 * time.Millisecond
	suspectedFor = time.Second

	outagePoll = 50 * time.Millisecond
)

// These bound the fetches that go on after their clients took a stale reply.
const (
	maxRefreshes   = 64
	refreshTimeout = 5 * time.Minute
	// closeGrace keeps short jobs from never hearing a slow upstream.
	closeGrace = 10 * time.Second
)

// A trouble is why a fetch has no answer, in words for the log.
type trouble string

const (
	failing trouble = "the upstream is failing"
	silent  trouble = "the upstream does not answer"
	held    trouble = "the upstream holds us too long"
	// oldRelease is apt's index after a release file that stood in.
	oldRelease trouble = "it goes with an old release file"
)

// A progress is how far a fetch's call has got. It does not change.
type progress struct {
	sent time.Time // of the attempt under way; zero while it waits
	// The attempts have failed from firstFailure to lastFailure, which are zero if the
	// latest did not. A refusal for going too fast is no failure, unless its status says so.
	firstFailure, lastFailure time.Time
	busy                      bool // the latest failure was a 503, which may mean "too fast"
	hinted                    bool // the server has said when to come back
	throttles                 int  // before the latest attempt
}

type fetchKey struct{}

// Observe is a [bide.OnEvent] hook. It tells a fetch whether it is being held,
// which decides who may join it, and when its clients take a stale reply.
func Observe(ctx context.Context, e bide.Event) {
	f, ok := ctx.Value(fetchKey{}).(*fetch)
	if !ok {
		return
	}
	p, now := *f.progress.Load(), time.Now()
	switch e.Kind {
	case bide.EventAttempt:
		f.doubted.Store(false)
		p.sent, p.hinted, p.throttles = now, false, e.Throttles
	case bide.EventWait:
		attemptFailed := !p.sent.IsZero() && (e.Throttles == p.throttles || e.Status >= http.StatusInternalServerError)
		switch {
		case attemptFailed || e.Cause == bide.CauseBudget:
			p.lastFailure, p.busy = now, e.Status == http.StatusServiceUnavailable
		case !p.sent.IsZero():
			p.lastFailure = time.Time{}
		}
		if p.firstFailure.IsZero() || p.lastFailure.IsZero() {
			p.firstFailure = p.lastFailure
		}
		p.sent, p.hinted = time.Time{}, p.hinted || e.Cause == bide.CauseHint
	default:
		return
	}
	f.progress.Store(&p)
}

// health is what a Group knows of its upstream.
type health struct {
	answeredAt atomic.Int64           // in Unix nanoseconds
	outage     atomic.Pointer[outage] // nil if it has answered since the last
}

type outage struct {
	at       time.Time
	trouble  trouble
	resource resource
	wide     bool // it has hit another resource too
}

func (h *health) answered() {
	h.answeredAt.Store(time.Now().UnixNano())
	h.outage.Store(nil)
}

// known returns nil unless there is an outage.
func (h *health) known() *outage {
	if o := h.outage.Load(); o != nil && time.Since(o.at) < outageMemory {
		return o
	}
	return nil
}

func (h *health) note(r resource, t trouble) {
	before := h.known()
	h.outage.Store(&outage{at: time.Now(), trouble: t, resource: r, wide: before != nil && (before.wide || before.resource != r)})
}

// troubleOf is empty for an outcome that says something of the content that was asked for.
func troubleOf(resp *http.Response, err error) trouble {
	e, gaveUp := errors.AsType[*bide.Error](err)
	report, _ := bidehttp.ReportOf(resp)
	switch {
	case gaveUp && e.Reason == bide.WaitTooLong:
		return held
	case err != nil || resp.StatusCode >= http.StatusInternalServerError:
		return failing
	case report.GaveUp() || resp.StatusCode == http.StatusTooManyRequests:
		return held
	}
	return ""
}

// ownTrouble returns what f has met, and whether that has lasted too long.
func (f *fetch) ownTrouble() (t trouble, tooLong bool) {
	p := f.progress.Load()
	switch {
	case !p.sent.IsZero():
		return silent, time.Since(p.sent) >= silentFor
	case p.firstFailure.IsZero():
		return held, false
	}
	from, until := p.firstFailure, time.Now()
	if answered := time.Unix(0, f.request.health.answeredAt.Load()); p.busy && answered.After(from) {
		from = answered // it is serving others, so our turn will come
	}
	if p.hinted {
		until = p.lastFailure
	}
	return failing, until.Sub(from) >= failingFor
}

// outage returns why f's clients are better off with a stale reply; empty if they are not.
func (f *fetch) outage() trouble {
	own, tooLong := f.ownTrouble()
	o, waited := f.request.health.known(), time.Since(f.request.began)
	switch {
	case f.isAnswered():
		return f.trouble
	case tooLong:
		return own
	case o == nil:
		return ""
	case own == failing && o.trouble == failing,
		waited >= knownFor && (o.wide || o.resource == f.request.resource),
		waited >= suspectedFor && (own == o.trouble || own == held && !f.progress.Load().hinted):
		return o.trouble
	}
	return ""
}

// awaitOutage returns a stale reply if the upstream fails q's client, and nil if it answers.
func (f *fetch) awaitOutage(q *request, stale *entry) *http.Response {
	if !stale.standsInFor(q) {
		return nil
	}
	began := time.Now()
	var why trouble
	for why == "" {
		select {
		case <-f.overtaken:
			return nil
		case <-q.Context().Done():
			if own, _ := f.ownTrouble(); time.Since(began) >= failingFor {
				q.health.note(q.resource, own) // it could not outlast this, so its retry need not try
			}
			return nil
		case <-f.answered:
			if f.trouble == "" {
				return nil
			}
			why = f.trouble
		case <-time.After(outagePoll):
			why = f.outage()
		}
	}
	// A hold that ends a call at once delays nobody, and may be one credential's.
	if why != held || !f.isAnswered() || time.Since(f.request.began) >= failingFor {
		q.health.note(q.resource, why)
	}
	return q.standIn(q.kept(), why) // the entry may have been dropped during the wait
}

// standIn returns stale as q's response and reports that, or else returns nil.
func (q *request) standIn(stale *entry, why trouble) *http.Response {
	if !stale.standsInFor(q) {
		return nil
	}
	resp := stale.response(q)
	if resp != nil {
		q.upstream.OnStale(q.Request, max(time.Since(stale.arrived), 0), string(why))
	}
	return resp
}

// refresh lets f finish without its clients. Otherwise an upstream that is always slow
// would never have its entries renewed.
func (f *fetch) refresh() {
	already := f.refreshing.Swap(true)
	if already || f.isAnswered() {
		return
	}
	body := f.stream.open(context.Background())
	if body == nil {
		return
	}
	c := f.request.cache
	started := c.refreshes.TryGo(func() error {
		defer body.Close()
		timeout := time.AfterFunc(refreshTimeout, func() { body.Close() })
		defer timeout.Stop()
		stop := context.AfterFunc(c.open, func() { timeout.Reset(f.graceAtClose()) })
		defer stop()
		_, _ = io.Copy(io.Discard, body) // if it is cut, the stale entry stays
		return nil
	})
	if !started {
		body.Close()
	}
}

func (f *fetch) graceAtClose() time.Duration {
	if p := f.progress.Load(); !p.sent.IsZero() && p.firstFailure.IsZero() {
		return closeGrace
	}
	return 0
}
