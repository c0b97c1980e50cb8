package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/pipeline"
)

// herd makes n calls at once.
func herd(n int, call func(i int) result) []result {
	results := make([]result, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { results[i] = call(i) })
	}
	wg.Wait()
	return results
}

// expiredT1 refuses the token t1, each time 100ms later than the last, so that
// its 401s arrive before, during and after a refresh that takes a second.
func expiredT1(accept int) (h http.HandlerFunc, sends *atomic.Int32) {
	sends = new(atomic.Int32)
	return func(w http.ResponseWriter, r *http.Request) {
		n := sends.Add(1)
		if r.Header.Get("Authorization") != "Bearer t1" {
			w.WriteHeader(accept)
			return
		}
		time.Sleep(time.Duration(n) * 100 * time.Millisecond)
		w.WriteHeader(http.StatusUnauthorized)
	}, sends
}

// slow is [counter.token] after a second.
func (c *counter) slow(ctx context.Context) (string, error) {
	token, _ := c.token(ctx)
	select {
	case <-time.After(time.Second):
		return token, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func TestFiftyCallersCauseOneRefreshAndASecond401IsFinal(t *testing.T) {
	for _, status := range []int{200, 401} {
		inBothStyles(t, func(t *testing.T, build style) {
			var tokens counter
			handler, sends := expiredT1(status)
			p := build(serve(t, handler), pipeline.Retry(nil), pipeline.Bearer("", tokens.slow))
			for _, got := range herd(50, func(int) result { return get(t.Context(), p) }) {
				got.want(t, status)
			}
			equal(t, "tokens, with the first", tokens.calls.Load(), "2")
			equal(t, "sends", sends.Load(), "100")
		})
	}
}

func TestFiftyCallersCauseOneRefreshOverRealConnections(t *testing.T) {
	for name, build := range styles {
		for _, http2 := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/HTTP2=", http2), func(t *testing.T) {
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Authorization") != "Bearer t2" || r.ProtoAtLeast(2, 0) != http2 {
						http.Error(w, "expired", http.StatusUnauthorized)
						return
					}
					fmt.Fprintf(w, "%s", must(io.ReadAll(r.Body)))
				}))
				server.EnableHTTP2 = http2
				server.StartTLS()
				defer server.Close()
				// With one connection, a 401 that is left open would block everyone.
				base := server.Client().Transport.(*http.Transport)
				base.MaxConnsPerHost = 1

				var tokens counter
				p := build(base, pipeline.Retry(nil), pipeline.CheckStatus(), pipeline.Bearer("", tokens.token))
				for i, got := range herd(50, func(i int) result {
					return do(p, must(http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, newSpy(fmt.Sprint(i)))))
				}) {
					equal(t, "result", got, fmt.Sprintf("{200 %d <nil>}", i))
				}
				equal(t, "tokens, with the first", tokens.calls.Load(), "2")
			})
		}
	}
}

func TestTheResendAfterARefreshSpendsNoAttemptAndHasTheWholeBody(t *testing.T) {
	for kind, body := range bodies {
		t.Run(kind, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, build style) {
				server, base := script(t, reply(401), reply(429), reply(429), reply(200))
				p := build(base, pipeline.Retry(&bidehttp.Transport{AttemptHeader: "Attempt"}), pipeline.CheckStatus(), bearerStep())
				do(p, request(t.Context(), http.MethodPost, body(t))).want(t, 200)
				equal(t, "attempts", sent(server, "Attempt"), "[1 1 2 3]")
				equal(t, "bodies", payloads(server), "[payload payload payload payload]")
			})
		})
	}
}

func TestASecond401IsFinalOnALaterAttemptToo(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		server, base := script(t, reply(401), reply(503), reply(401), reply(401), reply(200))
		p := build(base, pipeline.Retry(nil), bearerStep())
		get(t.Context(), p).want(t, 401)
		get(t.Context(), p).want(t, 200)
		equal(t, "tokens", sent(server, "Authorization"), "[Bearer t1 Bearer t2 Bearer t2 Bearer t2 Bearer t3]")
	})
}

func TestA401ThatBecameAnErrorCausesARefreshToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, base := script(t, reply(401), reply(200))
		get(t.Context(), staged(staged(base, pipeline.CheckStatus()), bearerStep())).want(t, 200)
	})
}

func TestA401IsReturnedIfTheBodyCannotBeSentAgain(t *testing.T) {
	for _, steps := range [][]pipeline.Step{nil, {pipeline.Retry(&bidehttp.Transport{ReplayBuffer: 3, DisableGate: true})}} {
		inBothStyles(t, func(t *testing.T, build style) {
			server, base := script(t, reply(401), reply(200))
			p := build(base, append(steps, bearerStep())...)
			equal(t, "result", do(p, request(t.Context(), http.MethodPost, newSpy("payload"))), "{401 body of 401 <nil>}")
			get(t.Context(), p).want(t, 200)
			equal(t, "tokens", sent(server, "Authorization"), "[Bearer t1 Bearer t2]")
		})
	}
}

func TestAFailedRefreshEndsItsCallersAndNoLaterOnes(t *testing.T) {
	for want, fail := range map[string]func() (string, error){
		"unexpected EOF":  func() (string, error) { return "", io.ErrUnexpectedEOF },
		"panicked: boom":  func() (string, error) { panic("boom") },
		"did not return":  func() (string, error) { runtime.Goexit(); return "", nil },
		"token is empty":  func() (string, error) { return " \n", nil },
		"holds a space":   func() (string, error) { return "secret\r\nInjected: 1", nil },
		"/token?key=xxxx": func() (string, error) { return "", errors.New("POST https://id.test/token?key=secret failed") },
	} {
		t.Run(want, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, build style) {
				var tokens counter
				handler, _ := expiredT1(200)
				p := build(serve(t, handler), pipeline.Retry(nil), pipeline.Bearer("", func(ctx context.Context) (string, error) {
					if token, _ := tokens.slow(ctx); token != "t2" {
						return token, nil
					}
					return fail()
				}))
				for _, got := range herd(20, func(int) result { return get(t.Context(), p) }) {
					_, ok := errors.AsType[*pipeline.TokenError](got.err)
					if !ok || !strings.Contains(got.err.Error(), want) || strings.Contains(got.err.Error(), "secret") {
						t.Fatalf("got %v, want a TokenError with %q", got.err, want)
					}
				}
				equal(t, "tokens", tokens.calls.Load(), "2")
				get(t.Context(), p).want(t, 200)
			})
		})
	}
}

func TestTheTokenServersStatusDoesNotPassForTheAPIs(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		cause := bidehttp.CheckResponse(madeUp(429, ""))
		_, base := script(t)
		got := get(t.Context(), build(base, pipeline.Retry(nil), pipeline.Bearer("", func(context.Context) (string, error) { return "", cause })))
		got.wantErr(t, cause)
		if _, ok := errors.AsType[*bidehttp.StatusError](got.err); ok {
			t.Error("the error shows as a StatusError")
		}
		if end, _ := errors.AsType[*bide.Error](got.err); end.Attempts != 1 {
			t.Errorf("got %v, want one attempt", got.err)
		}
	})
}

func getWithin(t *testing.T, timeout time.Duration, rt http.RoundTripper) result {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return get(ctx, rt)
}

func TestAFetchOutlivesTheCallerWhoBeganIt(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		var tokens counter
		_, base := script(t)
		p := build(base, pipeline.Retry(nil), pipeline.Bearer("", tokens.slow))
		start := time.Now()
		go func() {
			getWithin(t, 500*time.Millisecond, p).wantErr(t, context.DeadlineExceeded)
			equal(t, "the leader's time", time.Since(start), "500ms")
		}()
		synctest.Wait()
		get(t.Context(), p).want(t, 200)
		equal(t, "tokens", tokens.calls.Load(), "1")
	})
}

func TestAStreamOfCallersDoesNotKeepAHungFetch(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		var calls int // not atomic, as calls never overlap
		_, base := script(t)
		p := build(base, pipeline.Retry(nil), pipeline.Bearer("", func(ctx context.Context) (string, error) {
			if calls++; calls > 1 {
				return "good", nil
			}
			<-ctx.Done()
			return "", ctx.Err()
		}))
		// Callers 0, 1 and 2 come before the first leaves, and the fetch ends with them.
		for i, got := range herd(10, func(i int) result {
			time.Sleep(time.Duration(i) * time.Second)
			return getWithin(t, 2500*time.Millisecond, p)
		}) {
			if i < 3 {
				got.wantErr(t, context.DeadlineExceeded)
			} else {
				got.want(t, 200)
			}
		}
		equal(t, "fetches", calls, "2")
	})
}

func TestATokenFunctionThatUsesItsOwnPipelineFailsAtOnce(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		_, base := script(t)
		var p *pipeline.Pipeline
		p = build(base, pipeline.Retry(nil), pipeline.Bearer("", func(ctx context.Context) (string, error) { return "t", get(ctx, p).err }))
		if err := get(t.Context(), p).err; err == nil || !strings.Contains(err.Error(), "its own Bearer step") {
			t.Errorf("got %v", err)
		}
	})
}

func TestATokenAsReadFromAFileIsTrimmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, base := script(t)
		get(t.Context(), staged(base, pipeline.Bearer("", func(context.Context) (string, error) { return "\ufeff abc\r\n", nil }))).want(t, 200)
		equal(t, "tokens", sent(server, "Authorization"), "[Bearer abc]")
	})
}
