package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/pipeline"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errStep = errors.New("the step failed")

const apiURL = "http://api.test/items"

// A style makes a pipeline of one style, from steps that are known to be right.
type style func(base http.RoundTripper, steps ...pipeline.Step) *pipeline.Pipeline

func staged(base http.RoundTripper, steps ...pipeline.Step) *pipeline.Pipeline {
	return must(pipeline.NewStaged(base, steps...))
}

func recovering(base http.RoundTripper, steps ...pipeline.Step) *pipeline.Pipeline {
	return must(pipeline.NewRecovering(base, steps...))
}

var styles = map[string]style{"staged": staged, "recovering": recovering}

// inBothStyles runs test once for each style, in a bubble.
func inBothStyles(t *testing.T, test func(*testing.T, style)) {
	for name, build := range styles {
		bubble(t, name, func(t *testing.T) { test(t, build) })
	}
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func policy(options ...bide.Option) *bide.Policy { return must(bide.NewPolicy(options...)) }

func serve(t *testing.T, h http.Handler) http.RoundTripper {
	server := bidetest.NewMemoryServer(h)
	t.Cleanup(server.Close)
	return server.Transport
}

func script(t *testing.T, replies ...bidetest.Reply) (*bidetest.Script, http.RoundTripper) {
	s := bidetest.NewScript(replies...)
	return s, serve(t, s)
}

// reply takes the names and values of headers in turn.
func reply(status int, header ...string) bidetest.Reply {
	r := bidetest.Reply{Status: status, Header: http.Header{}, Body: fmt.Sprint("body of ", status)}
	for i := 0; i < len(header); i += 2 {
		r.Header.Add(header[i], header[i+1])
	}
	return r
}

// sent returns one header of each request that s received.
func sent(s *bidetest.Script, header string) (values []string) {
	for _, r := range s.Requests() {
		values = append(values, r.Header.Get(header))
	}
	return values
}

func request(ctx context.Context, method string, body io.Reader) *http.Request {
	return must(http.NewRequestWithContext(ctx, method, apiURL, body))
}

// A result is a call that has been read to its end.
type result struct {
	status int
	body   string
	err    error
}

func finish(resp *http.Response, err error) result {
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, string(body), err}
}

func do(rt http.RoundTripper, req *http.Request) result {
	return finish((&http.Client{Transport: rt}).Do(req))
}

func get(ctx context.Context, rt http.RoundTripper) result {
	return do(rt, request(ctx, http.MethodGet, nil))
}

func (r result) want(t *testing.T, status int) {
	t.Helper()
	if r.status != status || r.err != nil {
		t.Errorf("got status %d and error %v, want %d", r.status, r.err, status)
	}
}

func (r result) wantErr(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(r.err, err) {
		t.Errorf("got status %d and error %v, want %v", r.status, r.err, err)
	}
}

// equal compares got as it prints.
func equal[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A spy is a stream that counts how often it is closed.
type spy struct {
	io.Reader
	closes atomic.Int32
}

func newSpy(text string) *spy { return &spy{Reader: strings.NewReader(text)} }

func (s *spy) Read(p []byte) (int, error) {
	if s.closes.Load() > 0 {
		return 0, http.ErrBodyReadAfterClose
	}
	return s.Reader.Read(p)
}

func (s *spy) Close() error {
	s.closes.Add(1)
	return nil
}

func madeUp(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}
}

// counter is a token function that gives t1, t2, t3…
type counter struct{ calls atomic.Int32 }

func (c *counter) token(context.Context) (string, error) {
	return fmt.Sprint("t", c.calls.Add(1)), nil
}

func pass(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	return next.RoundTrip(req)
}

func passOn(o *pipeline.Outcome) (*http.Response, error) { return o.Response, o.Err }
