package pipeline_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/pipeline"
)

// A treatment is what a step does with a response.
type treatment = func(*http.Response) (*http.Response, error)

// treating returns pipelines that apply f in each place where a step meets a response.
func treating(base http.RoundTripper, f treatment) map[string]*pipeline.Pipeline {
	wrap := func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		return f(must(next.RoundTrip(req)))
	}
	recovery := pipeline.Recover("f", func(o *pipeline.Outcome) (*http.Response, error) { return f(o.Response) })
	return map[string]*pipeline.Pipeline{
		"per call":       staged(base, pipeline.Retry(nil), pipeline.Wrap(pipeline.PerCall, "f", wrap)),
		"per attempt":    staged(base, pipeline.Retry(nil), pipeline.CheckStatus(), pipeline.Wrap(pipeline.PerAttempt, "f", wrap)),
		"response":       recovering(base, pipeline.Retry(nil), pipeline.OnResponse("f", f), pipeline.Recover("pass", passOn)),
		"inner recovery": recovering(base, recovery, pipeline.Retry(nil)),
		"outer recovery": recovering(base, pipeline.Retry(nil), recovery),
	}
}

// ending runs a call, and puts how it ended into words.
func ending(rt http.RoundTripper, req *http.Request) (text string) {
	defer func() {
		if p := recover(); p != nil {
			text = fmt.Sprint("panic: ", p)
		}
	}()
	got := finish(rt.RoundTrip(req))
	if got.err != nil {
		return got.err.Error()
	}
	return "body: " + got.body
}

func TestAResponseIsClosedExactlyOnce(t *testing.T) {
	for name, c := range map[string]struct {
		f    treatment
		want string
	}{
		"passed on":      {func(r *http.Response) (*http.Response, error) { return r, nil }, "body: first"},
		"failed on":      {func(*http.Response) (*http.Response, error) { return nil, errStep }, errStep.Error()},
		"with an error":  {func(r *http.Response) (*http.Response, error) { return r, errStep }, errStep.Error()},
		"closed, failed": {func(r *http.Response) (*http.Response, error) { r.Body.Close(); return r, errStep }, errStep.Error()},
		"panicked on":    {func(*http.Response) (*http.Response, error) { panic("boom") }, "panic: boom"},
		"lost":           {func(*http.Response) (*http.Response, error) { return nil, nil }, `step "f" returned neither`},
		"dropped":        {func(*http.Response) (*http.Response, error) { return madeUp(200, "other"), nil }, "body: other"},
		"emptied": {func(*http.Response) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusNoContent}, nil
		}, "body: "},
		"closed, dropped": {func(r *http.Response) (*http.Response, error) {
			r.Body.Close()
			return madeUp(200, "other"), nil
		}, "body: other"},
		"wrapped in place": {func(r *http.Response) (*http.Response, error) {
			r.Body = io.NopCloser(io.LimitReader(r.Body, 3))
			return r, nil
		}, "body: fir"},
		"wrapped in a copy": {func(r *http.Response) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: struct{ io.ReadCloser }{r.Body}}, nil
		}, "body: first"},
	} {
		var body *spy
		base := roundTripFunc(func(*http.Request) (*http.Response, error) {
			body = newSpy("first")
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})
		for place, p := range treating(base, c.f) {
			got := ending(p, request(t.Context(), http.MethodGet, nil))
			if !strings.Contains(got, c.want) || body.closes.Load() != 1 {
				t.Errorf("%s, %s: got %q and %d closes, want %q and 1", name, place, got, body.closes.Load(), c.want)
			}
		}
	}
}

func TestEachResponseIsClosedOnceBeforeTheNextSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bodies []*spy
		allClosed := func() {
			for i, b := range bodies {
				equal(t, fmt.Sprint("closes of response ", i), b.closes.Load(), "1")
			}
		}
		base := roundTripFunc(func(*http.Request) (*http.Response, error) {
			allClosed()
			bodies = append(bodies, newSpy("text"))
			return &http.Response{StatusCode: []int{401, 409, 503, 200}[len(bodies)-1], Body: bodies[len(bodies)-1]}, nil
		})
		get(t.Context(), recovering(base, bearerStep(), resendOn409, pipeline.Retry(nil))).want(t, 200)
		allClosed()
	})
}

func TestTheRequestBodyIsClosedOnEveryPath(t *testing.T) {
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req.Body.Close()
		return madeUp(200, "sent"), nil
	})
	noToken := pipeline.Bearer("", func(context.Context) (string, error) { return "", errStep })
	pipelines := map[string]*pipeline.Pipeline{
		"no steps":            staged(base),
		"sent":                recovering(base, pipeline.IdempotencyKey(""), bearerStep(), pipeline.Retry(nil), resendOn409),
		"no token":            staged(base, noToken),
		"no token, and retry": recovering(base, noToken, pipeline.Retry(nil)),
	}
	for how, stop := range map[string]func() (*http.Response, error){
		"fails":   func() (*http.Response, error) { return nil, errStep },
		"panics":  func() (*http.Response, error) { panic("boom") },
		"answers": func() (*http.Response, error) { return madeUp(200, "cached"), nil },
	} {
		for _, stage := range []pipeline.Stage{pipeline.PerCall, pipeline.Auth, pipeline.Logging} {
			pipelines[fmt.Sprint("stage ", stage, " ", how)] = staged(base, pipeline.Retry(nil), pipeline.IdempotencyKey(""),
				pipeline.Wrap(stage, "stop", func(*http.Request, http.RoundTripper) (*http.Response, error) { return stop() }))
		}
		pipelines["request step "+how] = recovering(base, pipeline.Retry(nil), pipeline.IdempotencyKey(""), resendOn409,
			pipeline.OnRequest("stop", func(*http.Request) (*http.Request, error) { _, err := stop(); return nil, err }))
	}

	for name, p := range pipelines {
		for _, change := range []string{"none", "no URL", "cancelled"} {
			ctx, cancel := context.WithCancel(t.Context())
			body := newSpy("payload")
			req := request(ctx, http.MethodPost, body)
			switch change {
			case "no URL":
				req.URL = nil
			case "cancelled":
				cancel()
			}
			if got := ending(p, req); body.closes.Load() != 1 {
				t.Errorf("%s, %s: %d closes after %q", name, change, body.closes.Load(), got)
			}
			cancel()
		}
	}
}

func TestAStepChangesOnlyItsOwnCopyOfTheRequest(t *testing.T) {
	scribble := func(req *http.Request) *http.Request {
		req.Header.Add("Mark", "x")
		req.URL.Path += "/x"
		return req
	}
	wrap := func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		return next.RoundTrip(scribble(req))
	}
	for name, outer := range map[string]pipeline.Step{
		"staged":     pipeline.Wrap(pipeline.PerCall, "outer", wrap),
		"recovering": pipeline.OnRequest("outer", func(req *http.Request) (*http.Request, error) { return scribble(req), nil }),
	} {
		bubble(t, name, func(t *testing.T) {
			server, base := script(t, reply(401), reply(503), reply(200))
			p := styles[name](base, outer, bearerStep(), pipeline.Wrap(pipeline.Auth, "inner", wrap),
				pipeline.IdempotencyKey(""), pipeline.Retry(&bidehttp.Transport{AttemptHeader: "Attempt"}))
			req := request(t.Context(), http.MethodPost, strings.NewReader("payload"))
			body := req.Body
			finish(p.RoundTrip(req)).want(t, 200)

			if len(req.Header) != 0 || req.URL.String() != apiURL || req.Body != body || req.Context() != t.Context() {
				t.Errorf("the caller's request became %+v", req)
			}
			for _, r := range server.Requests() {
				equal(t, "sent", fmt.Sprint(r.URL, r.Header["Mark"]), "/items/x/x[x x]")
			}

			finish(p.RoundTrip(&http.Request{Method: http.MethodPost, URL: req.URL})).want(t, 200) // with a nil Header
		})
	}
}

func TestAnUpgradedConnectionStaysWritable(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		base := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, rw, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			line, _ := rw.ReadString('\n')
			fmt.Fprint(conn, line)
		}))
		resp := must(build(base, bearerStep(), pipeline.CheckStatus(), pipeline.Retry(nil)).RoundTrip(request(t.Context(), http.MethodGet, nil)))
		defer resp.Body.Close()
		fmt.Fprintln(resp.Body.(io.Writer), "hello")
		equal(t, "echo", must(bufio.NewReader(resp.Body).ReadString('\n')), "hello\n")
	})
}

func TestABaseThatReturnsNothingIsAnError(t *testing.T) {
	base := roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, nil })
	got := ending(staged(base, pipeline.CheckStatus()), request(t.Context(), http.MethodGet, nil))
	equal(t, "ending", got, "the base transport returned neither a response nor an error")
}
