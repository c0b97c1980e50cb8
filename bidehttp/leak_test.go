package bidehttp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// watchLeaks returns a check that base has left no connection and no goroutine.
// The server is still up, so that closing it hides nothing. The test must run alone.
func watchLeaks(t *testing.T, base *http.Transport) (check func()) {
	var open atomic.Int64
	base.DialContext = func(ctx context.Context, kind, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, kind, addr)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
	before := goleak.IgnoreCurrent()
	return func() {
		t.Helper()
		soon(t, "every connection is idle, and closes", func() bool {
			base.CloseIdleConnections()
			return open.Load() == 0
		})
		var err error
		for range 20 { // each waits a while
			if err = goleak.Find(before); err == nil {
				return
			}
			base.CloseIdleConnections() // a dial can outlive its request
		}
		t.Error(err)
	}
}

// inPool runs do for 0 to n-1, on several goroutines.
func inPool(workers, n int, do func(i int)) {
	var next atomic.Int64
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				do(i - 1)
			}
		})
	}
	pool.Wait()
}

func TestRetriedCallsLeaveNothingBehind(t *testing.T) {
	failures := []http.HandlerFunc{
		bidetest.NewScript(replyOf(503)).ServeHTTP,
		bidetest.NewScript(jsonReply(429, "{}")).ServeHTTP,
		bidetest.NewScript(bidetest.Reply{Drop: true}).ServeHTTP,
		stalledReply(500),
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i, _ := strconv.Atoi(r.URL.Path[1:]); r.Header.Get("X-Attempt") == "1" {
			failures[i%len(failures)](w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		flushed(w, string(body))
	})
	for name, serve := range map[string]network{"HTTP1": overHTTP1, "HTTP2": overHTTP2} {
		t.Run(name, func(t *testing.T) {
			s, bodies := serve(t, handler), new(ledger)
			s.base.MaxIdleConnsPerHost = 20
			check := watchLeaks(t, s.base)
			client := s.client(&bidehttp.Transport{
				Base: bodies.over(s.base), Policy: briskly(bide.AttemptTimeout(time.Minute)),
				AttemptHeader: "X-Attempt", IdleTimeout: time.Minute,
			})
			inPool(20, 200, func(i int) {
				// A key of its own keeps the gate from slowing the test. This context
				// never ends, so that it cleans nothing up.
				ctx := bidehttp.WithGateKey(context.Background(), strconv.Itoa(i))
				got := complete(client, requestOf(ctx, "PUT", s.url+"/"+strconv.Itoa(i), bodies.track(strings.NewReader(ten))))
				got.want(t, 200, "", 2)
				got.wantBody(t, ten)
			})
			bodies.wantSettled(t)
			check()
		})
	}
}
