package bidellm

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math/rand/v2"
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
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/wire"
)

const hello = `{"model":"large","stream":true,"messages":[{"role":"user","content":"Hello"}]}`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// serve returns a client that has t's settings and reaches h in memory, at any URL.
func serve(tb testing.TB, t *bidehttp.Transport, h http.Handler) *http.Client {
	server := bidetest.NewMemoryServer(h)
	tb.Cleanup(server.Close)
	t.Base, t.Policy = server.Transport, seeded(t.Policy)
	return &http.Client{Transport: NewTransport(t)}
}

// seeded returns a policy like the given one, with the same jitter in each run.
func seeded(policy *bide.Policy) *bide.Policy {
	policy = must(policy.With())
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(1, 2))
	front.Rules(policy).Random = func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return dice.Float64()
	}
	return policy
}

func post(ctx context.Context, client *http.Client, path, body string) (*http.Response, error) {
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, "http://models.test"+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	return client.Do(req)
}

func text(t testing.TB, resp *http.Response) string {
	t.Helper()
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Errorf("reading the body: %v", err)
	}
	return string(body)
}

func streamOf(body string, header ...string) bidetest.Reply {
	h := http.Header{"Content-Type": {"text/event-stream; charset=utf-8"}}
	for i := 0; i < len(header); i += 2 {
		h.Set(header[i], header[i+1])
	}
	return bidetest.Reply{Header: h, Body: body}
}

// timed writes each piece of a stream after the gap.
func timed(gap time.Duration, pieces ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for _, piece := range pieces {
			_, _ = io.WriteString(w, piece)
			w.(http.Flusher).Flush()
			select {
			case <-time.After(gap):
			case <-r.Context().Done():
				return
			}
		}
	}
}

func TestOnlyAPassingErrorBeforeContentIsRetried(t *testing.T) {
	for name, c := range openings {
		synctest.Test(t, func(t *testing.T) {
			answer := events(chatRole, chatWord, "[DONE]")
			script := bidetest.NewScript(streamOf(c.stream), streamOf(answer))
			resp := must(post(t.Context(), serve(t, &bidehttp.Transport{}, script), "/", hello))
			want, sends := answer, 2
			if !c.retried {
				want, sends = c.stream, 1
			}
			if got := text(t, resp); got != want || len(script.Requests()) != sends || script.Requests()[sends-1].Body != hello {
				t.Errorf("%s: got %q after %+v", name, got, script.Requests())
			}
		})
	}
}

func TestACallThatGivesUpGetsTheStreamAsItWasSent(t *testing.T) {
	const tooLong = "400000" // seconds
	for name, c := range map[string]struct {
		transport *bidehttp.Transport
		body      string
		reply     bidetest.Reply
		sends     int
	}{
		"out of attempts":       {&bidehttp.Transport{Policy: must(bide.NewPolicy(bide.MaxAttempts(2)))}, hello, streamOf(claudeStart + overloaded + "data: more\n\n"), 2},
		"asked for a long wait": {&bidehttp.Transport{Policy: must(bide.NewPolicy(bide.MaxWait(time.Minute)))}, hello, streamOf(overloaded, "Retry-After", tooLong), 1},
		"told not to retry":     {&bidehttp.Transport{}, hello, streamOf(overloaded, "X-Should-Retry", "false"), 1},
		"by its own predicate":  {&bidehttp.Transport{Retry: bidehttp.OnThrottle}, hello, streamOf(events(chatFault)), 1},
		"a write, not a prompt": {&bidehttp.Transport{}, `{"order":1}`, streamOf(events(chatFault)), 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(c.reply)
			resp := must(post(t.Context(), serve(t, c.transport, script), "/", c.body))
			if got := text(t, resp); got != c.reply.Body || resp.Status != "200 OK" || wire.MediaType(resp.Header) != eventsType {
				t.Errorf("%s: got %s %v %q", name, resp.Status, resp.Header, got)
			}
			if report, _ := bidehttp.ReportOf(resp); report.Attempts != c.sends || len(script.Requests()) != c.sends || report.Reason == "" {
				t.Errorf("%s: %d sends, and the report %+v", name, len(script.Requests()), report)
			}
		})
	}
}

func TestAWaitInAStreamIsKept(t *testing.T) {
	const error429 = `{"error":{"code":429,"details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"40s"}]}}`
	for _, reply := range []bidetest.Reply{
		streamOf(events(error429)),
		streamOf(events(`{"error":{"type":"too_many_requests"}}`), "Retry-After", "40"),
	} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(reply, streamOf(events(chatWord)))
			text(t, must(post(t.Context(), serve(t, &bidehttp.Transport{}, script), "/", hello)))
			if sent := script.Requests(); sent[1].Time.Sub(sent[0].Time) < 40*time.Second {
				t.Errorf("the retry went after %v", sent[1].Time.Sub(sent[0].Time))
			}
		})
	}
}

func TestTheOpeningIsHeldWithinBounds(t *testing.T) {
	ping := ": ping\n\n"
	large := events(`{"type":"response.created","response":{"instructions":"` + strings.Repeat("a", holdBytes) + `"}}`)
	for name, c := range map[string]struct {
		option bide.Option
		gap    time.Duration
		pieces []string
		held   time.Duration
	}{
		"until the first word":    {gap: time.Second, pieces: []string{events(chatRole), ping, events(chatWord), overloaded}, held: 2 * time.Second},
		"in time":                 {gap: 10 * time.Second, pieces: []string{claudeStart, ping, ping, overloaded}, held: holdTime},
		"in the middle of a line": {gap: time.Hour, pieces: []string{overloaded[:30], overloaded[30:]}, held: holdTime},
		"in bytes":                {gap: time.Second, pieces: []string{large, overloaded}},
		"by AttemptTimeout":       {bide.AttemptTimeout(4 * time.Second), time.Minute, []string{claudeStart, events(chatWord)}, 2 * time.Second},
		"by TotalTimeout":         {bide.TotalTimeout(6 * time.Second), time.Minute, []string{claudeStart, events(chatWord)}, 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := serve(t, &bidehttp.Transport{Policy: must(bide.NewPolicy(c.option))}, timed(c.gap, c.pieces...))
			start := time.Now()
			resp := must(post(t.Context(), client, "/", hello))
			if held := time.Since(start); held != c.held {
				t.Errorf("%s: held for %v, want %v", name, held, c.held)
			}
			if got := text(t, resp); got != strings.Join(c.pieces, "") {
				t.Errorf("%s: got %.200q", name, got)
			}
		})
	}
}

func TestTheHoldKeepsToACallsOwnPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, new(bidehttp.Transport), timed(time.Minute, claudeStart, events(chatWord)))
		ctx := bidehttp.WithPolicy(t.Context(), must(bide.NewPolicy(bide.AttemptTimeout(4*time.Second))))
		resp, err := post(ctx, client, "/", hello)
		if err != nil {
			t.Fatal(err)
		}
		if got := text(t, resp); got != claudeStart+events(chatWord) {
			t.Errorf("got %q", got)
		}
	})
}

func TestACallerMayLeaveDuringTheHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		resp, err := post(ctx, serve(t, &bidehttp.Transport{}, timed(time.Hour, claudeStart)), "/", hello)
		if err == nil {
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
		}
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestAStreamThatIsCutIsNotRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reply := streamOf(claudeStart + overloaded)
		reply.CutAt = len(claudeStart)
		script := bidetest.NewScript(reply)
		resp := must(post(t.Context(), serve(t, &bidehttp.Transport{}, script), "/", hello))
		defer resp.Body.Close()
		if got, err := io.ReadAll(resp.Body); string(got) != claudeStart || !errors.Is(err, io.ErrUnexpectedEOF) || len(script.Requests()) != 1 {
			t.Errorf("got %q, %v after %d sends", got, err, len(script.Requests()))
		}
	})
}

func TestAReadThatIsCutIsSentAgain(t *testing.T) {
	for path, sends := range map[string]int{"/v1/messages/count_tokens": 2, messagesPath: 1} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Header: http.Header{"Content-Type": {jsonType}}, Body: `{"input_tokens":9}`, CutAt: 5}, bidetest.Reply{})
			must(post(t.Context(), serve(t, &bidehttp.Transport{}, script), path, hello)).Body.Close()
			if got := len(script.Requests()); got != sends {
				t.Errorf("%s: %d sends, want %d", path, got, sends)
			}
		})
	}
}

// The first stream stays open after its error, and the second until its word is read.
func TestCompressedStreamsOnRealConnections(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var sends atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			_, _ = io.WriteString(z, map[int32]string{1: claudeStart + overloaded, 2: events(chatWord)}[sends.Add(1)])
			_ = z.Flush()
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()

		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(hello)))
		req.Header.Set("Accept-Encoding", "gzip")
		resp := must(NewTransport(&bidehttp.Transport{Base: server.Client().Transport}).RoundTrip(req))
		got := make([]byte, len(events(chatWord)))
		_, err := io.ReadFull(must(gzip.NewReader(resp.Body)), got)
		resp.Body.Close()
		if err != nil || string(got) != events(chatWord) || (resp.ProtoMajor == 2) != http2 {
			t.Errorf("%s: got %q, %v", resp.Proto, got, err)
		}
	}
}
