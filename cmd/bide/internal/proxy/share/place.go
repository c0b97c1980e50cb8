package share

import (
	"context"
	"net/http"
	"time"
)

// A place is one client's part in a flight.
type place struct {
	flight *flight
	ask    *ask
	cursor *cursor
	// detach keeps the place when the client hangs up. It reports false if it is too late.
	detach func() bool
}

func newPlace(f *flight, a *ask, c *cursor) *place {
	return &place{flight: f, ask: a, cursor: c, detach: context.AfterFunc(a.req.Context(), c.close)}
}

func (p *place) leave() {
	p.detach()
	p.cursor.close()
}

// await returns the client's response, or errAgain. Given a stale entry, it may
// return that instead.
func (p *place) await(stale *entry) (*http.Response, Source, error) {
	f, a := p.flight, p.ask
	if stale != nil && stale.standsInFor(a) {
		if resp := p.awaitOutage(); resp != nil {
			p.refreshLater()
			return resp, Stale, nil
		}
	}
	if err := p.wait(a.req.Context()); err != nil {
		p.leave()
		return nil, "", err
	}

	first, source := f.ask == a, Merged
	if first {
		source = f.source
	}
	switch {
	case f.err != nil && (first || f.ask.credential == a.credential):
		p.leave()
		return nil, source, f.err
	case first && (f.reply == nil || f.entry != nil):
		resp := *f.resp
		resp.Body = &ownBody{p}
		return &resp, source, nil
	case f.reply == nil || !f.reply.suits(a):
	case f.entry != nil:
		if resp := f.entry.response(a); resp != nil {
			p.leave()
			return resp, source, nil
		}
	case f.resp.StatusCode == http.StatusOK || f.ask.credential == a.credential:
		return p.response(), source, nil
	}
	p.leave()
	return nil, "", errAgain
}

// wait returns nil once the flight has landed. A merged client does not wait for ever on
// a request that is not its own.
func (p *place) wait(ctx context.Context) error {
	f, limit := p.flight, leaveAfter
	if p.ask.mayBeAPI() {
		limit = pollAfter // it may be a long poll, which the client would then sit through twice
	}
	for {
		var check <-chan time.Time
		if p.ask != f.ask {
			left := limit - f.silence()
			if left <= 0 {
				return errAgain
			}
			check = time.After(left)
		}
		select {
		case <-f.landed:
			return nil
		case <-f.overtaken:
			return errAgain
		case <-ctx.Done():
			if f.silence() >= doubtAfter {
				f.doubted.Store(true)
			}
			return ctx.Err()
		case <-check:
		}
	}
}
