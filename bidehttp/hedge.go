package bidehttp

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/bide-go/bide/internal/loop"
)

// A runner is a copy of a call that makes one of its attempts, beside another.
type runner struct{ call }

// fork returns a runner with a request body of its own; nil if the request is not safe
// to send twice, or its body can be read only by one at a time.
func (c *call) fork(second bool) loop.Runner {
	if c.body.shared != nil || !c.resendable() || c.req.Header.Get("Upgrade") != "" {
		return nil
	}
	if c.raced == nil {
		c.raced = new(atomic.Bool)
	}
	c.raced.Store(second)
	// The loser may still be running when the caller has its request back.
	r := &runner{call{t: c.t, body: c.body, safe: true, began: c.began, routes: c.routes, raced: c.raced, streak: c.streak}}
	r.req = c.req.Clone(c.req.Context())
	r.body.req = r.req
	r.loop.Rules, r.loop.Gate, r.loop.End.Waited = c.loop.Rules, c.loop.Gate, c.loop.End.Waited
	if second && r.body.rewind() != nil {
		return nil
	}
	c.body.next = nil
	return r
}

func (r *runner) Run(ctx context.Context, a loop.Attempt, v *loop.Verdict) {
	r.attempt(ctx, a)
	*v = r.loop.Verdict
	reads := r.req.Method == "" || r.req.Method == http.MethodGet || r.req.Method == http.MethodHead
	v.Contested = !reads && v.Status/100 == 4
}

func (r *runner) Drop() {
	r.body.release()
	if r.resp != nil {
		r.resp.Body.Close()
	}
}

// keep makes a runner's outcome the call's. Its context has to last as long as its body.
func (c *call) keep(winner loop.Runner, cancel context.CancelFunc) {
	r, _ := winner.(*runner)
	c.route, c.exchange, c.streak = r.route, r.exchange, r.streak
	if c.resp == nil {
		cancel()
		return
	}
	c.resp.Body = onEnd(c.resp.Body, cancel)
}
