package bidehttp_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func TestOnlyIdempotentRequestsAreResentAfterA500(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		header http.Header
		safe   bool
	}{
		"GET": {"GET", nil, true}, "HEAD": {"HEAD", nil, true}, "OPTIONS": {"OPTIONS", nil, true},
		"TRACE": {"TRACE", nil, true}, "PUT": {"PUT", nil, true}, "DELETE": {"DELETE", nil, true},
		"POST": {"POST", nil, false}, "PATCH": {"PATCH", nil, false}, "LOCK": {"LOCK", nil, false},
		"key":        {"POST", headerOf("Idempotency-Key", "k"), true},
		"X- key":     {"PATCH", headerOf("X-Idempotency-Key", "k"), true},
		"unsent key": {"POST", http.Header{"Idempotency-Key": nil}, true},
		"blank key":  {"POST", headerOf("Idempotency-Key", " "), false},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(replyOf(500)))
			req := requestOf(t.Context(), c.method, s.url, nil)
			req.Header = c.header
			if got := complete(s.client(&bidehttp.Transport{}), req); c.safe {
				got.want(t, 500, bide.AttemptsSpent, 3)
			} else {
				got.want(t, 500, bide.UnsafeToResend, 1)
			}
		})
	}
}

func TestAPostThatMayHaveRunIsSentOnce(t *testing.T) {
	for name, header := range map[string][]string{"no key": nil, "blank key": {"Idempotency-Key", ""}} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, serve network) {
				// net/http resends only on a connection that it has used before.
				script := bidetest.NewScript(replyOf(200), bidetest.Reply{Drop: true}, replyOf(200))
				s := serve(t, script)
				client := s.client(&bidehttp.Transport{})
				getFrom(t, client, s.url).wantBody(t, "OK")

				got := postTo(t, client, s.url, header...)
				got.want(t, 0, bide.UnsafeToResend, 1)
				wantEqual(t, "the error says what to do", strings.Contains(got.report.Detail, "Idempotency-Key"), true)
				wantEqual(t, "sends", len(script.Requests()), 2)
				wantEqual(t, "keys sent", len(script.Requests()[1].Header["Idempotency-Key"]), len(header)/2)
			})
		})
	}
}

func TestAPostThatTimedOutIsSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, turns(staySilent, sayOK))
		postTo(t, s.client(&bidehttp.Transport{Policy: briskly(bide.AttemptTimeout(time.Second))}), s.url).want(t, 0, bide.UnsafeToResend, 1)
	})
}

func TestAPostIsResentAfterARefusedDial(t *testing.T) {
	onSockets(t, func(t *testing.T, serve network) {
		script := bidetest.NewScript(replyOf(200))
		s, closed := serve(t, script), closedPort(t)
		var dials atomic.Int64
		s.base.DialContext = func(ctx context.Context, kind, addr string) (net.Conn, error) {
			if dials.Add(1) < 3 {
				addr = closed
			}
			return new(net.Dialer).DialContext(ctx, kind, addr)
		}
		bodies := new(ledger)
		req := requestOf(t.Context(), "POST", s.url, bodies.track(strings.NewReader("charge")))
		complete(s.client(&bidehttp.Transport{Base: bodies.over(s.base)}), req).want(t, 200, "", 3)
		wantEqual(t, "sends", len(script.Requests()), 1)
		wantEqual(t, "body", script.Requests()[0].Body, "charge")
		bodies.wantSettled(t)
	})
}

// closedPort returns an address that refuses connections. It is the near end of
// an open connection, so that no other test can be given the port meanwhile.
func closedPort(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func TestAPostIsResentAfterADialThatTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(200)))
		dial, dials := s.base.DialContext, new(atomic.Int64)
		s.base.DialContext = func(ctx context.Context, kind, addr string) (net.Conn, error) {
			if dials.Add(1) == 1 {
				<-t.Context().Done()
				return nil, t.Context().Err()
			}
			return dial(ctx, kind, addr)
		}
		postTo(t, s.client(&bidehttp.Transport{Policy: briskly(bide.AttemptTimeout(time.Second))}), s.url).want(t, 200, "", 2)
	})
}

func TestADialErrorAloneIsNoProof(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	inBubble(t, "from a base that does not trace", func(t *testing.T) {
		base := baseFunc(func(*http.Request) (*http.Response, error) { return nil, refused })
		postTo(t, site{}.client(&bidehttp.Transport{Base: base}), "http://api.test").want(t, 0, bide.UnsafeToResend, 1)
	})
	inBubble(t, "after a send that we did not see", func(t *testing.T) {
		s, down := inMemory(t, bidetest.NewScript(bidetest.Reply{Drop: true})), bidetest.NewMemoryServer(nil)
		down.Close()
		failover := baseFunc(func(req *http.Request) (*http.Response, error) {
			if resp, err := s.base.RoundTrip(req); err == nil {
				return resp, nil
			}
			return down.Transport.RoundTrip(req)
		})
		got := complete(s.client(&bidehttp.Transport{Base: failover}), requestOf(t.Context(), "POST", s.url, nil))
		got.want(t, 0, bide.UnsafeToResend, 1)
		wantEqual(t, "refused", errors.Is(got.err, syscall.ECONNREFUSED), true)
	})
}

func TestAServersOwnWordsAreNoProof(t *testing.T) {
	for _, reply := range []string{
		"REFUSED_STREAM\r\n",
		"HTTP/1.1 200 OK\r\nstream error; REFUSED_STREAM\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: http2: client conn not usable\r\n\r\n",
	} {
		inBubble(t, reply, func(t *testing.T) {
			s := inMemory(t, sayRaw(reply))
			postTo(t, s.client(&bidehttp.Transport{}), s.url).want(t, 0, bide.NotRetryable, 1)
		})
	}
}

func TestARedirectAndA429DeliverTheWholeBodyEachTime(t *testing.T) {
	for _, status := range []int{307, 308} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			everywhere(t, func(t *testing.T, serve network) {
				script, body := bidetest.NewScript(replyOf(429), replyOf(status, "Location", "/moved"), replyOf(429), replyOf(200)), numbered(100<<10)
				s := serve(t, script)
				client := s.client(&bidehttp.Transport{DisableGate: true})
				complete(client, requestOf(t.Context(), "POST", s.url, strings.NewReader(body))).want(t, 200, "", 2)
				for i, path := range []string{"/", "/", "/moved", "/moved"} {
					r := script.Requests()[i]
					wantEqual(t, "request", r.Method+" "+r.URL+" "+r.Body, "POST "+path+" "+body)
				}
			})
		})
	}
}

func TestA307IsNotFollowedWithoutGetBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(307, "Location", "/moved"), replyOf(200)))
		req := requestOf(t.Context(), "POST", s.url, new(ledger).track(strings.NewReader("charge")))
		complete(s.client(&bidehttp.Transport{}), req).want(t, 307, "", 1)
	})
}
