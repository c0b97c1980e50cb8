package bidehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func TestTheLastResponseComesBackUnread(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		long := numbered(300 << 10)
		s := serve(t, bidetest.NewScript(bidetest.Reply{Status: 503, Body: long}))
		got := getFrom(t, s.client(&bidehttp.Transport{}), s.url)
		got.want(t, 503, bide.AttemptsSpent, 3)
		got.wantBody(t, long)
	})
}

func TestAttemptHeaderCountsOnACopy(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		script := bidetest.NewScript(replyOf(500))
		s := serve(t, script)
		req := requestOf(t.Context(), "PUT", s.url, strings.NewReader("x"), "X-Attempt", "mine")
		body := req.Body
		complete(s.client(&bidehttp.Transport{AttemptHeader: "x-attempt"}), req).want(t, 500, bide.AttemptsSpent, 3)

		var sent []string
		for _, r := range script.Requests() {
			sent = append(sent, r.Header.Values("X-Attempt")...)
		}
		wantEqual(t, "headers sent", fmt.Sprint(sent), "[1 2 3]")
		wantEqual(t, "the caller's header", fmt.Sprint(req.Header), "map[X-Attempt:[mine]]")
		wantEqual(t, "the caller's body", req.Body, body)
	})
}

func TestBaseRunsOnceAnAttemptAfterItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := inMemory(t, bidetest.NewScript(replyOf(503, "Retry-After", "7"), replyOf(200))), time.Now()
		var signed []time.Duration
		signer := baseFunc(func(req *http.Request) (*http.Response, error) {
			signed = append(signed, time.Since(start))
			return s.base.RoundTrip(req)
		})
		getFrom(t, s.client(&bidehttp.Transport{Base: signer, Policy: briskly(bide.Jitter(0))}), s.url).want(t, 200, "", 2)
		wantEqual(t, "signed at", fmt.Sprint(signed), "[0s 7s]")
	})
}

func TestEventsTellTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, j := inMemory(t, bidetest.NewScript(replyOf(500), replyOf(502, "Retry-After", "2"), replyOf(200))), new(journal)
		getFrom(t, s.client(&bidehttp.Transport{Policy: policyOf(bide.Jitter(0), j.option())}), s.url)
		var told []string
		for _, e := range j.events {
			wantEqual(t, "target", "http://"+e.Target, s.url)
			told = append(told, strings.TrimSpace(fmt.Sprintln(e.Kind, e.Attempt, e.Status, e.Wait, e.Cause)))
		}
		wantEqual(t, "events", strings.Join(told, "; "),
			"attempt 1 0 0s; wait 1 500 200ms backoff; attempt 2 0 0s; wait 2 502 2s hint; attempt 3 0 0s; end 3 200 0s")
	})
}

func TestCallContextReachesBase(t *testing.T) {
	type key struct{}
	mark := bide.CallContext(func(ctx context.Context, _ string) context.Context { return context.WithValue(ctx, key{}, "span") })
	base := baseFunc(func(req *http.Request) (*http.Response, error) {
		wantEqual(t, "value", req.Context().Value(key{}), "span")
		return &http.Response{StatusCode: http.StatusOK}, nil
	})
	getFrom(t, site{}.client(&bidehttp.Transport{Base: base, Policy: briskly(mark)}), "http://api.test").wantBody(t, "")
}

func TestHintReaderCanBeReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		read func(*http.Response, time.Time) (time.Duration, bool)
		wait time.Duration
	}{
		"own hint": {func(*http.Response, time.Time) (time.Duration, bool) { return time.Minute, true }, time.Minute},
		"no hint":  {func(*http.Response, time.Time) (time.Duration, bool) { return time.Minute, false }, 200 * time.Millisecond},
		"negative": {func(*http.Response, time.Time) (time.Duration, bool) { return -time.Minute, true }, 200 * time.Millisecond},
		"panic":    {func(*http.Response, time.Time) (time.Duration, bool) { panic("oops") }, 200 * time.Millisecond},
	} {
		inBubble(t, name, func(t *testing.T) {
			s, j := inMemory(t, bidetest.NewScript(replyOf(500, "Retry-After", "9"), replyOf(200))), new(journal)
			got := getFrom(t, s.client(&bidehttp.Transport{Hint: c.read, Policy: policyOf(bide.Jitter(0), j.option())}), s.url)
			got.want(t, 200, "", 2)
			wantEqual(t, "wait", got.took, c.wait)
			wantEqual(t, "a panic is reported", j.events[1].Kind == bide.EventHintPanic, name == "panic")
		})
	}
}

func TestCancellingEndsTheCallAtOnce(t *testing.T) {
	for name, handler := range map[string]http.Handler{
		"in an attempt": http.HandlerFunc(staySilent),
		"in a wait":     bidetest.NewScript(replyOf(429, "Retry-After", "60")),
		"in a peek":     stalledReply(429),
	} {
		inBubble(t, name, func(t *testing.T) {
			s, bodies, why := inMemory(t, handler), new(ledger), errors.New("the user left")
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(100*time.Millisecond, func() { cancel(why) })
			req := requestOf(ctx, "PUT", s.url, bodies.track(strings.NewReader("x")))

			got := complete(s.client(&bidehttp.Transport{Base: bodies.over(s.base)}), req)
			got.want(t, 0, bide.Cancelled, 1)
			wantEqual(t, "took", got.took, 100*time.Millisecond)
			wantEqual(t, "both errors are reached", errors.Is(got.err, context.Canceled) && errors.Is(got.err, why), true)
			bodies.wantSettled(t)
		})
	}
}

func TestACallThatNeverStartsClosesItsBody(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	bodies := new(ledger)
	transport := &bidehttp.Transport{Base: baseFunc(func(*http.Request) (*http.Response, error) { panic("sent") })}

	stream := requestOf(ended, "PUT", "http://api.test", bodies.track(strings.NewReader("x")))
	rewindable := requestOf(ended, "PUT", "http://api.test", strings.NewReader("x"))
	rewindable.Body = bodies.track(rewindable.Body)
	for _, req := range []*http.Request{stream, rewindable, {Body: bodies.track(strings.NewReader("x"))}} {
		if _, err := transport.RoundTrip(req); err == nil {
			t.Error("got no error")
		}
	}
	bodies.wantSettled(t)
}

func TestABaseThatBreaksTheContractIsContained(t *testing.T) {
	bodies := new(ledger)
	for _, base := range []baseFunc{
		func(*http.Request) (*http.Response, error) { return nil, nil },
		func(*http.Request) (*http.Response, error) {
			return &http.Response{Body: bodies.track(strings.NewReader("x"))}, errors.New("both")
		},
	} {
		getFrom(t, site{}.client(&bidehttp.Transport{Base: base}), "http://api.test").want(t, 0, bide.NotRetryable, 1)
	}
	bodies.wantSettled(t)

	bare := baseFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusTooManyRequests}, nil
	})
	getFrom(t, site{}.client(&bidehttp.Transport{Base: bare, DisableGate: true}), "http://api.test").want(t, 429, bide.AttemptsSpent, 3)
}

func TestClientTimeoutSpansTheCall(t *testing.T) {
	inBubble(t, "a wait that would pass it is not begun", func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(429, "Retry-After", "3")))
		client := s.client(&bidehttp.Transport{Policy: policyOf(bide.Jitter(0))})
		client.Timeout = 5 * time.Second
		got := getFrom(t, client, s.url)
		got.want(t, 429, bide.Deadline, 2)
		got.wantBody(t, "Too Many Requests")
		wantEqual(t, "took", got.took, 3*time.Second)
	})
	t.Run("an attempt that meets it is the last", func(t *testing.T) {
		everywhere(t, func(t *testing.T, serve network) {
			s := serve(t, http.HandlerFunc(staySilent))
			for range 10 { // the context and Request.Cancel race
				j := new(journal)
				client := s.client(&bidehttp.Transport{Policy: policyOf(bide.MaxDelay(0), j.option())})
				client.Timeout = 10 * time.Millisecond
				err, _ := errors.AsType[*url.Error](getFrom(t, client, s.url).err)
				if end := j.events[len(j.events)-1]; err == nil || !err.Timeout() || end.Reason != bide.Deadline || end.Attempt > 1 {
					t.Errorf("got %v, and ended with %+v", err, end)
				}
			}
		})
	})
}

func TestAnUpgradedConnectionStaysWritable(t *testing.T) {
	echo := func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\nETag: \"v1\"\r\n\r\n")
		_, _ = io.Copy(conn, rw) // until the client hangs up
	}
	test := func(t *testing.T, serve network, pause time.Duration) {
		s := serve(t, turns(bidetest.NewScript(replyOf(503)).ServeHTTP, echo))
		client := s.client(&bidehttp.Transport{Policy: briskly(bide.AttemptTimeout(time.Minute)), IdleTimeout: time.Minute})
		resp, err := bidehttp.Go(client, requestOf(t.Context(), "GET", s.url, nil, "Connection", "Upgrade", "Upgrade", "echo")).Wait()
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		time.Sleep(pause)
		fmt.Fprint(resp.Body.(io.Writer), "ping")
		heard, _ := io.ReadAll(io.LimitReader(resp.Body, 4))
		wantEqual(t, "echo", string(heard), "ping")
	}
	inBubble(t, "virtual", func(t *testing.T) { test(t, inMemory, time.Hour) })
	t.Run("HTTP1", func(t *testing.T) { test(t, overHTTP1, 0) })
}

func TestCloseIdleConnectionsReachesBase(t *testing.T) {
	onSockets(t, func(t *testing.T, serve network) {
		s := serve(t, http.HandlerFunc(sayOK))
		client := s.client(&bidehttp.Transport{})
		// A connection is idle only a moment after its body has ended.
		soon(t, "a second connection", func() bool {
			getFrom(t, client, s.url).wantBody(t, "OK")
			client.CloseIdleConnections()
			return s.conns.Load() > 1
		})
	})
	(&bidehttp.Transport{Base: baseFunc(nil)}).CloseIdleConnections() // a base need not have the method
}

func TestWithBaseCarriesEveryExportedField(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[bidehttp.Transport]()) {
		if !field.IsExported() || field.Name == "Base" {
			continue
		}
		original := new(bidehttp.Transport)
		want := reflect.ValueOf(original).Elem().FieldByIndex(field.Index)
		switch kind := field.Type; kind.Kind() {
		case reflect.Bool:
			want.SetBool(true)
		case reflect.Int64:
			want.SetInt(7)
		case reflect.String:
			want.SetString("x")
		case reflect.Pointer:
			want.Set(reflect.New(kind.Elem()))
		case reflect.Slice:
			want.Set(reflect.MakeSlice(kind, 1, 1))
		case reflect.Func:
			want.Set(reflect.MakeFunc(kind, nil))
		default:
			t.Fatalf("this test cannot fill %s", field.Name)
		}
		got := reflect.ValueOf(original.WithBase(nil)).Elem().FieldByIndex(field.Index)
		if got.IsZero() || want.Comparable() && !got.Equal(want) {
			t.Errorf("WithBase loses %s", field.Name)
		}
	}
}

func TestWithBaseSharesTheGate(t *testing.T) {
	original, base := new(bidehttp.Transport), new(http.Transport)
	a, b := original.WithBase(base), original.WithBase(nil)
	wantEqual[http.RoundTripper](t, "base", a.Base, base)
	wantEqual(t, "one gate", a.Gate != nil && a.Gate == b.Gate, true)
	wantEqual(t, "a gate that is off", (&bidehttp.Transport{Gate: new(gate.Gate), DisableGate: true}).WithBase(base).DisableGate, true)
}

func TestImportsNoThirdPartyCodeButHTTPSFV(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "modules", strings.TrimSpace(string(out)), "github.com/dunglas/httpsfv")
}
