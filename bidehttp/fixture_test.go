package bidehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// A site is a running server, and a plain transport that reaches it.
type site struct {
	url   string
	base  *http.Transport
	conns *atomic.Int64 // accepted so far; on sockets only
}

// A network starts a site that lasts as long as the test.
type network func(*testing.T, http.Handler) site

func inMemory(t *testing.T, h http.Handler) site {
	s := bidetest.NewMemoryServer(h)
	t.Cleanup(s.Close)
	return site{url: s.URL, base: s.Transport}
}

func overHTTP1(t *testing.T, h http.Handler) site { return onLoopback(t, h, false) }
func overHTTP2(t *testing.T, h http.Handler) site { return onLoopback(t, h, true) }

func onLoopback(t *testing.T, h http.Handler, http2 bool) site {
	s, conns := httptest.NewUnstartedServer(h), new(atomic.Int64)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	if s.EnableHTTP2 = http2; http2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return site{s.URL, s.Client().Transport.(*http.Transport), conns}
}

// onSockets runs test over HTTP/1.1 and over HTTP/2, in real time.
func onSockets(t *testing.T, test func(*testing.T, network)) {
	t.Run("HTTP1", func(t *testing.T) { t.Parallel(); test(t, overHTTP1) })
	t.Run("HTTP2", func(t *testing.T) { t.Parallel(); test(t, overHTTP2) })
}

// everywhere runs test in virtual time, and then on sockets.
func everywhere(t *testing.T, test func(*testing.T, network)) {
	inBubble(t, "virtual", func(t *testing.T) { test(t, inMemory) })
	onSockets(t, test)
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// briskly returns a policy whose backoff costs no real time to speak of.
func briskly(options ...bide.Option) *bide.Policy {
	return policyOf(append([]bide.Option{bide.MaxDelay(time.Millisecond)}, options...)...)
}

func policyOf(options ...bide.Option) *bide.Policy {
	policy, err := bide.NewPolicy(options...)
	if err != nil {
		panic(err)
	}
	return policy
}

// client returns a client of s through transport, whose Policy is brisk unless set.
func (s site) client(transport *bidehttp.Transport) *http.Client {
	if transport.Base == nil {
		transport.Base = s.base
	}
	if transport.Policy == nil {
		transport.Policy = briskly()
	}
	return &http.Client{Transport: transport}
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// headerOf takes names and values in turn.
func headerOf(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func replyOf(status int, header ...string) bidetest.Reply {
	return bidetest.Reply{Status: status, Header: headerOf(header...), Body: http.StatusText(status)}
}

// inTurn gives each request to the next handler, and then repeats the last.
type inTurn struct {
	handlers []http.HandlerFunc
	served   atomic.Int64
}

func turns(handlers ...http.HandlerFunc) *inTurn { return &inTurn{handlers: handlers} }

func (h *inTurn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.handlers[min(int(h.served.Add(1)), len(h.handlers))-1](w, r)
}

func sayOK(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "OK") }

func staySilent(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or HTTP/1 would not see the client leave
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

func flushed(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text) // the client may have left
	w.(http.Flusher).Flush()
}

func requestOf(ctx context.Context, method, url string, body io.Reader, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	req.Header = headerOf(header...)
	return req
}

// A result is all that a caller can see of a call.
type result struct {
	resp    *http.Response
	status  int // 0 without a response
	body    string
	report  bidehttp.Report // of the response or the error
	err     error
	readErr error
	took    time.Duration
}

// complete sends req, and reads and closes the response.
func complete(client *http.Client, req *http.Request) (r result) {
	start := time.Now()
	defer func() { r.took = time.Since(start) }()
	if r.resp, r.err = client.Do(req); r.err != nil {
		if e, ok := errors.AsType[*bide.Error](r.err); ok {
			r.report = bidehttp.Report{Attempts: e.Attempts, Waited: e.Waited, Reason: e.Reason, Detail: e.Detail, RetryAt: e.RetryAt}
		}
		return r
	}
	defer r.resp.Body.Close()
	body, err := io.ReadAll(r.resp.Body)
	r.status, r.body, r.readErr = r.resp.StatusCode, string(body), err
	r.report, _ = bidehttp.ReportOf(r.resp)
	return r
}

func getFrom(t *testing.T, client *http.Client, url string, header ...string) result {
	return complete(client, requestOf(t.Context(), http.MethodGet, url, nil, header...))
}

func postTo(t *testing.T, client *http.Client, url string, header ...string) result {
	return complete(client, requestOf(t.Context(), http.MethodPost, url, strings.NewReader("charge"), header...))
}

// want checks the status (0 for an error), the reason, and the reported attempts.
func (r result) want(t *testing.T, status int, reason bide.Reason, attempts int) {
	t.Helper()
	if r.status != status || r.report.Reason != reason || max(r.report.Attempts, 1) != attempts {
		t.Errorf("got status %d, %+v, error %v; want status %d, reason %q, %d attempts", r.status, r.report, r.err, status, reason, attempts)
	}
}

func (r result) wantBody(t *testing.T, body string) {
	t.Helper()
	if r.err != nil || r.readErr != nil || r.body != body {
		t.Errorf("got body %.60q of %d bytes, errors %v and %v; want %.60q of %d", r.body, len(r.body), r.err, r.readErr, body, len(body))
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// soon waits for what net/http does after RoundTrip has returned.
func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// A ledger counts the bodies that are open, and those that were closed twice.
type ledger struct{ open, twice atomic.Int64 }

type ledgerBody struct {
	io.Reader
	ledger *ledger
	closed atomic.Bool
}

// track returns r as a body with no method but Read and Close.
func (l *ledger) track(r io.Reader) io.ReadCloser {
	l.open.Add(1)
	return &ledgerBody{Reader: r, ledger: l}
}

func (b *ledgerBody) Close() error {
	if b.closed.Swap(true) {
		b.ledger.twice.Add(1)
	} else {
		defer b.ledger.open.Add(-1)
	}
	if c, ok := b.Reader.(io.Closer); ok {
		return c.Close()
	}
	return nil
}

// over tracks the response bodies of base.
func (l *ledger) over(base http.RoundTripper) http.RoundTripper {
	return baseFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		if err == nil {
			resp.Body = l.track(resp.Body)
		}
		return resp, err
	})
}

func (l *ledger) wantSettled(t *testing.T) {
	t.Helper()
	soon(t, "every body is closed", func() bool { return l.open.Load() == 0 })
	wantEqual(t, "bodies closed twice", l.twice.Load(), 0)
}

// A journal keeps a policy's events.
type journal struct {
	mu     sync.Mutex
	events []bide.Event
}

func (j *journal) option() bide.Option {
	return bide.OnEvent(func(_ context.Context, e bide.Event) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.events = append(j.events, e)
	})
}

// numbered returns n bytes in which no run of 8 comes twice, so that a piece out
// of place shows.
func numbered(n int) string {
	text := make([]byte, 0, n+8)
	for i := 0; len(text) < n; i++ {
		for shift := 24; shift >= 0; shift -= 4 {
			text = append(text, "0123456789abcdef"[i>>shift&15])
		}
		text = append(text, ' ')
	}
	return string(text[:n])
}
