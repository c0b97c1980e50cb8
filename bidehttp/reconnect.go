package bidehttp

import (
	"net/http"
	"time"

	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/wire"
)

// A 5xx may be the fault of the one server that a connection leads to, among many behind
// the same name. So the first retry retires the connection that it takes, which is likely
// the same, and later ones open their own.

// retireEvery bounds the HTTP/2 connections that a Transport retires, since many calls share each.
const retireEvery = time.Second

// A streak is a call's server errors in a row at one target.
type streak struct {
	count  int
	target *target
	shared bool // the latest came over HTTP/2
}

func (c *call) noteStreak() {
	if c.resp == nil || c.resp.StatusCode < http.StatusInternalServerError || c.loop.Verdict.Outcome != limit.Failed {
		c.streak = streak{}
		return
	}
	c.streak = streak{c.serverErrors() + 1, c.target, c.resp.ProtoMajor > 1}
}

func (c *call) serverErrors() int {
	if c.streak.target != c.target {
		return 0
	}
	return c.streak.count
}

// reconnect returns the route for req, an attempt's own request, after a streak.
func (c *call) reconnect(route wire.Route, req *http.Request) wire.Route {
	if c.serverErrors() == 0 || req.Header["Upgrade"] != nil {
		return route
	}
	if c.serverErrors() > 1 {
		return route.Fresh()
	}
	req.Close = req.Close || !c.streak.shared || c.t.mayRetire()
	return route
}

func (t *Transport) mayRetire() bool {
	now, next := time.Now().UnixNano(), t.nextRetire.Load()
	return now >= next && t.nextRetire.CompareAndSwap(next, now+int64(retireEvery))
}
