package bidehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

const chaosSeed, chaosCalls = 1, 10_000

// chaos is a server that picks a fault for each send by the seed, the call and
// the number of the send. What a fault does to other calls is up to the scheduler.
type chaos struct {
	t           *testing.T
	text        string
	virtual     bool // it runs on pipes, in a bubble
	sends, runs [chaosCalls]atomic.Uint32
	// A refusal says nothing if its body is cut, as by another call's fault on its connection.
	unrecognised atomic.Int64
	// keyedAt is the target that a POST with a key has run at.
	keyedAt [chaosCalls]atomic.Value
}

var endedByRefusal = regexp.MustCompile(`the rest got 40[03]: .*not retryable`)

type connKey struct{}

// refusals all show that the request did not run.
var refusals = []struct {
	status     int
	kind, body string
}{
	{400, "application/x-amz-json-1.1", `{"__type": "ThrottlingException"}`},
	{400, "application/xml", `<Error><Code>RequestTimeout</Code></Error>`},
	{503, "application/xml", `<Error><Code>SlowDown</Code></Error>`},
	{403, "application/json", `{"error": {"errors": [{"reason": "rateLimitExceeded"}]}}`},
	{420, "text/plain", "calm down"},
	{200, "application/json", `{"errors": [{"type": "RATE_LIMITED"}]}`},
}

// content is what a call uploads, or one version of what it downloads.
func (c *chaos) content(call, version int) string {
	return c.text[call+version*9:][:500+call%3000]
}

func (c *chaos) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, _ := strconv.Atoi(path.Base(r.URL.Path))
	send := c.sends[call].Add(1)
	dice := rand.New(rand.NewPCG(chaosSeed, uint64(call)<<32|uint64(send)))
	reset := func() {
		conn := r.Context().Value(connKey{}).(net.Conn)
		if socket, ok := conn.(*net.TCPConn); ok {
			_ = socket.SetLinger(0) // it may be closed already
		}
		conn.Close()
		panic(http.ErrAbortHandler)
	}

	switch fault := dice.IntN(200); { // before the request runs
	case fault < 1:
		reset()
	case fault < 7:
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case fault < 15:
		refusal := refusals[dice.IntN(len(refusals))]
		if refusal.status == http.StatusOK && r.Method == http.MethodGet {
			break // only the other methods go to a GraphQL path
		}
		w.Header().Set("Retry-After", "0")
		w.Header().Set("Content-Type", refusal.kind)
		w.WriteHeader(refusal.status)
		fmt.Fprint(w, refusal.body)
		return
	case fault < 45 && send > 1 && r.Header.Get("Idempotency-Key") != "":
		w.WriteHeader(http.StatusConflict)
		return
	}

	c.runs[call].Add(1)
	if at := r.Host + r.Header.Get("Authorization"); r.Header.Get("Idempotency-Key") != "" {
		if before := c.keyedAt[call].Swap(at); before != nil && before != at {
			c.t.Errorf("call %d: a POST with a key ran at %s and at %s", call, before, at)
		}
	}
	if body, err := io.ReadAll(r.Body); err != nil {
		panic(http.ErrAbortHandler)
	} else if r.Method != http.MethodGet && string(body) != c.content(call, 0) {
		c.t.Errorf("call %d: the server got a wrong body, of %d bytes", call, len(body))
	}
	version := 0
	if call%20 == 0 {
		version = int(send) // it changes between sends
	}
	etag, content := fmt.Sprintf(`"%d"`, version), c.content(call, version)
	if r.Method == http.MethodGet {
		switch call % 7 { // the kinds of server that a download meets
		case 1:
			etag = strconv.Itoa(version)
		case 2:
			r.Header.Del("Range")
		case 3:
			w.Header().Set("Content-Encoding", "gzip")
			content = gzipped(content)
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		}
	}
	reply := serveVersion(etag, content)

	switch fault, at := dice.IntN(200), dice.IntN(500); { // after it has run
	case fault < 1:
		reset()
	case fault < 2:
		reply(&cutter{w, at, reset}, r)
	case fault < 4:
		staySilent(w, r)
	case fault < 6:
		stallAfter(at, reply)(w, r)
	case fault < 12:
		panic(http.ErrAbortHandler)
	case fault < 30:
		cutAfter(at, reply)(w, r)
	case fault < 34:
		w.Header().Set("Connection", "close") // GOAWAY, in HTTP/2
		reply(w, r)
	case fault < 38:
		w.Header().Set("Retry-After", "0") // as Varnish does when its backend is slow
		http.Error(w, "chaos", http.StatusServiceUnavailable)
	case fault < 50:
		http.Error(w, "chaos", []int{500, 502, 503, 504, 520, 522, 524}[at%7])
	default:
		reply(w, r)
	}
}

// start serves HTTP/2 without TLS, as thousands of handshakes would take long.
func (c *chaos) start(http2 bool) site {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	server := &http.Server{Handler: c, Protocols: protocols, ErrorLog: log.New(io.Discard, "", 0)}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	base := &http.Transport{Protocols: protocols, MaxIdleConnsPerHost: 100}
	var l net.Listener
	if c.virtual {
		p := make(pipes)
		l, base.DialContext = p, p.dial
	} else {
		l = must(net.Listen("tcp", "127.0.0.1:0"))
	}
	go server.Serve(l) //nolint:errcheck // It ends with Close.
	c.t.Cleanup(func() { server.Close() })
	return site{url: "http://" + l.Addr().String(), base: base}
}

// pipes is a listener in memory. Its dial method reaches it at any address.
type pipes chan net.Conn

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p <- server
	return client, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) Addr() net.Addr { return &net.UnixAddr{Name: fmt.Sprintf("pipes%p.test", p)} }

// call makes one call, checks it, and reports whether it succeeded.
func (c *chaos) call(client *http.Client, url string, call int, bodies *ledger) bool {
	method, body := []string{"GET", "GET", "PUT", "POST", "POST"}[call%5], io.Reader(nil)
	if method != "GET" {
		url += "/graphql"
		if body = strings.NewReader(c.content(call, 0)); call%2 == 0 {
			body = bodies.track(body)
		}
	}
	// A key of its own keeps the gate from slowing the test.
	ctx := bidehttp.WithGateKey(context.Background(), strconv.Itoa(call))
	req := requestOf(ctx, method, url+"/"+strconv.Itoa(call), body)
	if call%5 == 3 {
		req.Header.Set("Idempotency-Key", strconv.Itoa(call))
	}

	got := complete(client, req)
	switch {
	case got.report.GaveUp():
		return false
	case got.status == 400 || got.status == 403 || got.status == 200 && got.resp.Header.Get("ETag") == "",
		got.readErr != nil && endedByRefusal.MatchString(got.readErr.Error()):
		c.unrecognised.Add(1)
		return false
	case got.status != 200:
		c.t.Errorf("call %d: a passing fault ended it with %d, %+v, %v", call, got.status, got.report, got.err)
		return false
	}
	version, _ := strconv.Atoi(strings.Trim(got.resp.Header.Get("ETag"), `"`))
	want := c.content(call, version)
	if !strings.HasPrefix(want, got.body) || got.body != want && got.readErr == nil {
		c.t.Errorf("call %d: a wrong body, of %d bytes, with error %v", call, len(got.body), got.readErr)
	}
	if e, _ := errors.AsType[*bide.Error](got.readErr); got.readErr != nil && method == "GET" && version == 0 && (e == nil || !e.GaveUp()) {
		c.t.Errorf("call %d: a cut was not resumed: %v", call, got.readErr)
	}
	return got.readErr == nil
}

func TestChaosRepeatsNoWriteAndCorruptsNoBody(t *testing.T) {
	testserver.Slow(t)
	t.Run("sockets", func(t *testing.T) { (&chaos{t: t}).run() })
	inBubble(t, "virtual", func(t *testing.T) {
		(&chaos{t: t, virtual: true}).run()
		time.Sleep(time.Minute) // for the handlers
	})
}

// run sends a quarter of the calls over each protocol plainly, and a quarter hedged through a
// pool. On sockets a busy machine adds timeouts, so only virtual time shows how many succeed.
func (c *chaos) run() {
	const calls = chaosCalls / 4
	t := c.t
	c.text = numbered(2 * chaosCalls)
	for part := range 4 {
		http2, pooled := part%2 == 1, part >= 2
		s, bodies := c.start(http2), new(ledger)
		transport := &bidehttp.Transport{
			Policy:      briskly(bide.MaxAttempts(6), bide.AttemptTimeout(300*time.Millisecond)),
			IdleTimeout: 300 * time.Millisecond,
		}
		var hedges, failovers atomic.Int64
		if pooled {
			transport.Pool = must(bidehttp.NewPool(s.url, token("a"), token("b"), bidehttp.Target{URL: c.start(http2).url}))
			transport.Policy = must(transport.Policy.With(bide.Hedge(5*time.Millisecond), bide.OnEvent(func(_ context.Context, e bide.Event) {
				switch e.Kind {
				case bide.EventHedge:
					hedges.Add(1)
				case bide.EventFailover:
					failovers.Add(1)
				}
			})))
		}
		check := s.base.CloseIdleConnections // a bubble finds leaks by itself
		if !c.virtual {
			check = watchLeaks(t, s.base)
		}
		client := s.client(transport)
		var succeeded atomic.Int64
		inPool(32, calls, func(i int) {
			if c.call(client, s.url, part*calls+i, bodies) {
				succeeded.Add(1)
			}
		})
		bodies.wantSettled(t)
		check()

		t.Logf("HTTP/2 %v: %d of %d calls succeeded, with %d hedges and %d failovers", http2, succeeded.Load(), calls, hedges.Load(), failovers.Load())
		if pooled && (hedges.Load() == 0 || failovers.Load() == 0) {
			t.Error("hedging or failover went untested")
		}
		if c.virtual && succeeded.Load() < calls*3/4 {
			t.Error("too few calls succeeded")
		}
	}
	// Each kind of refusal is sent some 70 times or more.
	if n := c.unrecognised.Load(); c.virtual && n > 30 {
		t.Errorf("%d refusals ended their calls", n)
	} else {
		t.Logf("%d refusals ended their calls", n)
	}
	for call := 4; call < chaosCalls; call += 5 {
		if runs := c.runs[call].Load(); runs > 1 {
			t.Errorf("call %d: a POST without a key ran %d times", call, runs)
		}
	}
}
