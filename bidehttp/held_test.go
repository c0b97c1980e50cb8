package bidehttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

const (
	secondaryLimit = `{"message": "You have exceeded a secondary rate limit."}`
	retryInfo      = `{"error": {"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7s"}]}}`
	spentCredit    = `{"error": {"code": "insufficient_quota"}}`
)

func jsonReply(status int, body string, header ...string) bidetest.Reply {
	return bidetest.Reply{Status: status, Body: body, Header: headerOf(append(header, "Content-Type", "application/json")...)}
}

func stalledReply(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // an error shows in the reply's fate
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		flushed(w, "{")
		<-r.Context().Done()
	}
}

func endlessReply(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		for r.Context().Err() == nil {
			flushed(w, strings.Repeat(" ", 4<<10))
		}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	w.Close()
	return packed.String()
}

func TestAnEndlessOrStalledErrorBodyDoesNotHangARetry(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"endless 503": endlessReply(503), "endless 429": endlessReply(429),
		"stalled 503": stalledReply(503), "stalled 429": stalledReply(429),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			everywhere(t, func(t *testing.T, serve network) {
				s, bodies := serve(t, turns(handler, sayOK)), new(ledger)
				getFrom(t, s.client(&bidehttp.Transport{Base: bodies.over(s.base), DisableGate: true}), s.url).want(t, 200, "", 2)
				bodies.wantSettled(t)
			})
		})
	}
}

func TestADrainRunsInsideTheWaitAndClosesBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, bodies := inMemory(t, turns(stalledReply(502), sayOK)), new(ledger)
		time.AfterFunc(time.Second, func() { wantEqual(t, "bodies open in the wait", bodies.open.Load(), 0) })
		policy := policyOf(bide.InitialDelay(5*time.Second), bide.Jitter(0))
		wantEqual(t, "took", getFrom(t, s.client(&bidehttp.Transport{Base: bodies.over(s.base), Policy: policy}), s.url).took, 5*time.Second)
	})
}

func TestADrainedConnectionIsUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(bidetest.Reply{Status: 429, Body: numbered(20 << 10)}, replyOf(200)))
		dial, dials := s.base.DialContext, 0
		s.base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			dials++
			return dial(ctx, network, address)
		}
		getFrom(t, s.client(&bidehttp.Transport{}), s.url).want(t, 200, "", 2)
		wantEqual(t, "connections", dials, 1)
	})
}

func TestADiscardedResponseCanStillBeReturned(t *testing.T) {
	for size, fits := range map[int]bool{0: true, 100: true, 64 << 10: true, 65 << 10: false} {
		inBubble(t, fmt.Sprint(size), func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(bidetest.Reply{Status: 503, Body: numbered(size)}))
			// A slow hook uses up the call's time after the response was discarded.
			dawdle := bide.OnEvent(func(_ context.Context, e bide.Event) {
				if e.Kind == bide.EventWait {
					time.Sleep(time.Minute)
				}
			})
			got := getFrom(t, s.client(&bidehttp.Transport{Policy: policyOf(bide.TotalTimeout(time.Second), dawdle)}), s.url)
			got.want(t, 503, bide.Deadline, 1)
			wantEqual(t, "truncated", got.report.Truncated, !fits)
			if fits {
				got.wantBody(t, numbered(size))
			} else if got.readErr == nil || !strings.HasPrefix(numbered(size), got.body) {
				t.Errorf("got %d bytes and error %v, want the start and an error", len(got.body), got.readErr)
			}
		})
	}
}

func TestARefusalsBodyCanHoldTheHint(t *testing.T) {
	for name, c := range map[string]struct {
		reply bidetest.Reply
		wait  time.Duration // 0 for no retry
	}{
		"GitHub":            {jsonReply(403, secondaryLimit), time.Minute},
		"Google":            {jsonReply(429, retryInfo), 7 * time.Second},
		"a header wins":     {jsonReply(403, secondaryLimit, "Retry-After", "3"), 3 * time.Second},
		"gzip":              {jsonReply(429, gzipped(retryInfo), "Content-Encoding", "gzip"), 7 * time.Second},
		"bad gzip":          {jsonReply(403, secondaryLimit, "Content-Encoding", "gzip"), 0},
		"final, and a hint": {jsonReply(429, spentCredit, "Retry-After", "1", "X-Should-Retry", "true"), 0},
		"another status":    {jsonReply(400, secondaryLimit), 0},
		"another type":      {bidetest.Reply{Status: 403, Body: secondaryLimit, Header: headerOf("Content-Type", "text/html")}, 0},
		"too long":          {jsonReply(403, strings.Repeat(" ", 1<<20)+secondaryLimit), 0},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(c.reply, replyOf(200)))
			client := s.client(&bidehttp.Transport{Policy: policyOf(bide.Jitter(0)), Retry: bidehttp.ServerOverride("", nil)})
			got := postTo(t, client, s.url, "Accept-Encoding", "gzip")
			wantEqual(t, "wait", got.took, c.wait)
			if c.wait == 0 {
				got.want(t, c.reply.Status, bide.NotRetryable, 1)
				got.wantBody(t, c.reply.Body)
				wantEqual(t, "the next call's wait", getFrom(t, client, s.url).took, 0)
			}

			e := statusErrorOf(t, c.reply)
			wantEqual(t, "a StatusError agrees", e.Retryable(), c.wait > 0)
			if wait, _ := e.RetryAfter(); wait != c.wait {
				t.Errorf("a StatusError has the hint %v", wait)
			}
		})
	}
}

func TestAPeekedBodyStaysWhole(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		for _, size := range []int{1, 64 << 10, 64<<10 + 1, 64<<10 + 2, 300 << 10} {
			s := serve(t, bidetest.NewScript(jsonReply(403, numbered(size))))
			getFrom(t, s.client(&bidehttp.Transport{}), s.url).wantBody(t, numbered(size))
		}
		cut := jsonReply(403, secondaryLimit)
		cut.CutAt = 9
		s := serve(t, bidetest.NewScript(cut))
		if got := getFrom(t, s.client(&bidehttp.Transport{}), s.url); got.readErr == nil || got.body != secondaryLimit[:9] {
			t.Errorf("a cut body gave %q and %v", got.body, got.readErr)
		}
	})
}

func TestASlowRefusalIsHandedOverAndKeepsArriving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			for _, part := range []string{"a", "b", "c"} {
				flushed(w, part)
				time.Sleep(time.Minute)
			}
		}))
		start := time.Now()
		resp, err := s.client(&bidehttp.Transport{}).Get(s.url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		wantEqual(t, "arrivals", arrivals(resp.Body, start), "a at 500ms; b at 1m0s; c at 2m0s; EOF")
	})
}

// arrivals tells what each Read of body gave, and when.
func arrivals(body io.Reader, start time.Time) (told string) {
	for p := make([]byte, 100); ; {
		n, err := body.Read(p)
		if n > 0 {
			told += fmt.Sprintf("%s at %v; ", p[:n], time.Since(start))
		}
		if err != nil {
			return told + err.Error()
		}
	}
}

func TestClosingAPeekedBodyEndsItsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, bodies := inMemory(t, stalledReply(403)), new(ledger)
		resp, err := s.client(&bidehttp.Transport{Base: bodies.over(s.base)}).Get(s.url)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Second, func() { resp.Body.Close() })
		if _, err := io.ReadAll(resp.Body); err == nil {
			t.Error("got no error")
		}
		resp.Body.Close()
		bodies.wantSettled(t)
	})
}
