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
	f, a, ctx := p.flight, p.ask, p.ask.req.Context()
	if stale != nil && stale.servesStale() && f.letsDown(ctx) {
		if resp := stale.response(a.req); resp != nil {
			f.group.failedAt.Store(new(time.Now()))
			p.refreshLater()
			if report := f.group.upstream.OnStale; report != nil {
				report(a.req, time.Since(stale.arrived), "the upstream is failing")
			}
			return resp, Stale, nil
		}
	}
	if err := p.wait(ctx); err != nil {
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
	case f.reply == nil && first:
		resp := *f.resp
		resp.Body = &ownBody{p}
		return &resp, source, nil
	case f.reply != nil && f.reply.suits(a) && (f.resp.StatusCode == http.StatusOK || f.ask.credential == a.credential):
		return p.response(), source, nil
	}
	p.leave()
	return nil, "", errAgain
}

// wait returns nil once the flight has landed. A merged client does not wait for ever on
// a request that is not its own.
func (p *place) wait(ctx context.Context) error {
	f := p.flight
	for {
		var check <-chan time.Time
		if p.ask != f.ask {
			left := leaveAfter - f.silence()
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
