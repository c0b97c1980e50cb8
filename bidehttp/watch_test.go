package bidehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/wire"
)

func TestAnAttemptThatTimesOutIsRetried(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		s := serve(t, turns(staySilent, sayOK))
		policy := briskly(bide.AttemptTimeout(100*time.Millisecond), bide.MaxAttempts(100)) // to spare, for a busy machine
		getFrom(t, s.client(&bidehttp.Transport{Policy: policy}), s.url).wantBody(t, "OK")
	})
}

func TestTimeoutsEndACallAsTimeouts(t *testing.T) {
	for name, c := range map[string]struct {
		option   bide.Option
		reason   bide.Reason
		attempts int
		took     time.Duration
	}{
		"AttemptTimeout": {bide.AttemptTimeout(time.Second), bide.AttemptsSpent, 3, 3600 * time.Millisecond},
		"TotalTimeout":   {bide.TotalTimeout(time.Second), bide.Deadline, 1, time.Second},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, http.HandlerFunc(staySilent))
			got := getFrom(t, s.client(&bidehttp.Transport{Policy: policyOf(c.option, bide.Jitter(0))}), s.url)
			got.want(t, 0, c.reason, c.attempts)
			wantEqual(t, "took", got.took, c.took)
			e, _ := errors.AsType[*url.Error](got.err)
			wantEqual(t, "is a timeout", e.Timeout() && errors.Is(e, context.DeadlineExceeded), true)
		})
	}
}

func TestNoTimeoutCutsOrBuffersALiveStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("ETag", `"v1"`)
			for _, event := range []string{"a", "b", "c"} {
				flushed(w, event)
				time.Sleep(59 * time.Second)
			}
		}))
		policy, start := policyOf(bide.AttemptTimeout(time.Second), bide.TotalTimeout(time.Second)), time.Now()
		resp, err := s.client(&bidehttp.Transport{Policy: policy, IdleTimeout: time.Minute}).Get(s.url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		wantEqual(t, "arrivals", arrivals(resp.Body, start), "a at 0s; b at 59s; c at 1m58s; EOF")
	})
}

func TestEachEventArrivesBeforeTheNextIsSent(t *testing.T) {
	onSockets(t, func(t *testing.T, serve network) {
		const event = "data: tick\n\n"
		heard := make(chan struct{}, 5)
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for range cap(heard) {
				flushed(w, event)
				select {
				case <-heard:
				case <-r.Context().Done():
				}
			}
		}))
		resp, err := s.client(&bidehttp.Transport{IdleTimeout: 20 * time.Second}).Get(s.url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		for range cap(heard) {
			got, _ := io.ReadAll(io.LimitReader(resp.Body, int64(len(event))))
			wantEqual(t, "event", string(got), event)
			heard <- struct{}{}
		}
	})
}

func TestASlowReaderIsNotAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		content := numbered(100 << 10)
		handler := turns(serveVersion(`"v1"`, content))
		s := inMemory(t, handler)
		resp, err := s.client(&bidehttp.Transport{IdleTimeout: time.Second}).Get(s.url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		var got strings.Builder
		for err == nil {
			time.Sleep(time.Hour)
			_, err = io.CopyN(&got, resp.Body, 30<<10)
		}
		wantEqual(t, "body", got.String(), content)
		wantEqual(t, "sends", handler.served.Load(), 1)
	})
}

func TestAStalledBodyIsTakenForCut(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		client := func(s site) *http.Client {
			return s.client(&bidehttp.Transport{IdleTimeout: 100 * time.Millisecond, Policy: briskly(bide.MaxAttempts(100))})
		}
		s := serve(t, stallAfter(4, serveVersion(`"v1"`, ten)))
		getFrom(t, client(s), s.url).wantBody(t, ten)

		// This handler ends its body cleanly once the client has hung up.
		s = serve(t, stalledReply(200))
		if err := getFrom(t, client(s), s.url).readErr; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("without a validator, got %v", err)
		}
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnEOFThatAStallProvokedIsNotTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := baseFunc(func(req *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(readerFunc(func([]byte) (int, error) {
				<-req.Context().Done()
				return 0, io.EOF
			}))}, nil
		})
		getFrom(t, site{}.client(&bidehttp.Transport{Base: base, IdleTimeout: time.Second}), "http://api.test").wantCut(t, "")
	})
}

func TestAnAttemptsContextEndsWithItsBody(t *testing.T) {
	var attempt context.Context
	base := baseFunc(func(req *http.Request) (*http.Response, error) {
		attempt = req.Context()
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("OK"))}, nil
	})
	resp, err := site{}.client(&bidehttp.Transport{Base: base, Policy: briskly(bide.AttemptTimeout(time.Hour))}).Get("http://api.test")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "while open", attempt.Err(), nil)
	resp.Body.Close()
	wantEqual(t, "once closed", attempt.Err(), context.Canceled)
}

func TestABodyUnderMinSpeedIsResumedUntilTheAttemptsAreSpent(t *testing.T) {
	content := numbered(1000)
	serve := func(gap time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var from int
			w.Header().Set("Etag", `"v1"`)
			if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from); err == nil {
				w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-999/1000", from))
				w.WriteHeader(http.StatusPartialContent)
			}
			for i := from; i < len(content) && r.Context().Err() == nil; i++ {
				flushed(w, content[i:i+1])
				time.Sleep(gap)
			}
		}
	}
	trickle, fast := serve(time.Second), serve(50*time.Millisecond)
	get := func(t *testing.T, server *inTurn) result {
		s := inMemory(t, server)
		defer time.Sleep(time.Minute) // for the handlers
		return getFrom(t, s.client(&bidehttp.Transport{MinSpeed: 10, IdleTimeout: 4500 * time.Millisecond}), s.url)
	}
	inBubble(t, "once", func(t *testing.T) { get(t, turns(trickle, fast)).wantBody(t, content) })
	inBubble(t, "always", func(t *testing.T) {
		server := turns(trickle)
		e, ok := errors.AsType[*bide.Error](get(t, server).readErr)
		wantEqual(t, "gave up", ok && e.GaveUp(), true)
		wantEqual(t, "requests", server.served.Load(), 3)
	})
}

func TestALiveStreamMayPauseForLongerThanIdleTimeout(t *testing.T) {
	for live, want := range map[bool]string{true: "ab", false: "a"} {
		inBubble(t, fmt.Sprint(live), func(t *testing.T) {
			s := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				flushed(w, "a")
				time.Sleep(time.Minute)
				flushed(w, "b")
			}))
			defer time.Sleep(time.Minute) // for the handler
			base := &wire.Chain{RoundTripper: s.base, End: s.base, MayPause: func(*http.Request, *http.Response) bool { return live }}
			got := getFrom(t, s.client(&bidehttp.Transport{Base: base, IdleTimeout: time.Second}), s.url)
			wantEqual(t, "body", got.body, want)
			wantEqual(t, "read to its end", got.readErr == nil, live)
		})
	}
}
