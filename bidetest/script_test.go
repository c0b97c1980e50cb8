package bidetest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

// post returns a response's body as far as it came, and the error that ended it.
func post(client *http.Client, url, body string) (*http.Response, string, error) {
	resp, err := client.Post(url, "text/plain", strings.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	return resp, string(got), err
}

// everywhere runs test against h's kind in virtual time, and on loopback over
// both protocols.
func everywhere[H http.Handler](t *testing.T, handler func() H, test func(*testing.T, H, *http.Client, string)) {
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			h := handler()
			server := bidetest.NewMemoryServer(h)
			defer server.Close()
			test(t, h, server.Client(), server.URL)
		})
	})
	for _, protocol := range []string{"HTTP1", "HTTP2"} {
		t.Run(protocol, func(t *testing.T) {
			h := handler()
			server := httptest.NewUnstartedServer(h)
			server.EnableHTTP2 = protocol == "HTTP2"
			server.StartTLS()
			defer server.Close()
			test(t, h, server.Client(), server.URL)
		})
	}
}

func TestScriptRepliesInOrderAndRepeatsTheLast(t *testing.T) {
	everywhere(t, func() *bidetest.Script {
		return bidetest.NewScript(
			bidetest.Reply{Status: 429, Header: http.Header{"retry-after": {"41"}}},
			bidetest.Reply{Drop: true},
			bidetest.Reply{Body: "0123456789", CutAt: 4},
			bidetest.Reply{Body: "0123456789", CutAt: -1},
			bidetest.Reply{Body: "whole", CutAt: 99},
		)
	}, func(t *testing.T, script *bidetest.Script, client *http.Client, url string) {
		for i, want := range []struct {
			status           int
			retryAfter, body string
			fails            bool
		}{{429, "41", "", false}, {0, "", "", true}, {200, "", "0123", true}, {200, "", "", true}, {200, "", "whole", false}, {200, "", "whole", false}} {
			resp, body, err := post(client, url+"/items?a=b", "item")
			if resp == nil {
				resp = &http.Response{}
			}
			if resp.StatusCode != want.status || resp.Header.Get("Retry-After") != want.retryAfter || body != want.body || (err != nil) != want.fails {
				t.Errorf("reply %d: got %d %v %q, %v; want %+v", i, resp.StatusCode, resp.Header, body, err, want)
			}
		}
		requests := script.Requests()
		if len(requests) != 6 {
			t.Errorf("recorded %d requests, want 6", len(requests))
		}
		for _, r := range requests {
			if r.Method != http.MethodPost || r.URL != "/items?a=b" || r.Body != "item" || r.Header.Get("Content-Type") != "text/plain" {
				t.Errorf("recorded %+v", r)
			}
		}
	})
}

func TestDelayPassesInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(bidetest.Reply{Delay: time.Hour})
		server := bidetest.NewMemoryServer(script)
		defer server.Close()
		start := time.Now()
		if _, _, err := post(server.Client(), server.URL, ""); err != nil || time.Since(start) != time.Hour {
			t.Errorf("took %v, with error %v", time.Since(start), err)
		}
		if got := script.Requests()[0].Time; !got.Equal(start) {
			t.Errorf("recorded at %v, want %v", got, start)
		}
	})
}

func TestCloseEndsRequestsInProgressAndRefusesMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewMemoryServer(bidetest.NewLimiter(bidetest.Limits{Limit: 1, Window: time.Second, Latency: time.Hour}))
		start := time.Now()
		time.AfterFunc(time.Second, server.Close)
		if _, _, err := post(server.Client(), server.URL, "unread"); err == nil {
			t.Error("a request outlived Close")
		}
		server.Close()
		if _, _, err := post(server.Client(), server.URL, ""); !errors.Is(err, syscall.ECONNREFUSED) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v, want a refused connection after 1s", err, time.Since(start))
		}
	})
}

func TestClientsTimeoutReachesTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		server := bidetest.NewMemoryServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			close(ended)
		}))
		defer server.Close()
		client := server.Client()
		client.Timeout = time.Minute
		if _, _, err := post(client, server.URL, ""); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want a timeout", err)
		}
		<-ended
	})
}

func TestEarlyRefusalOfALargeUploadDoesNotHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewMemoryServer(http.NotFoundHandler())
		defer server.Close()
		if resp, _, err := post(server.Client(), server.URL, strings.Repeat("x", 4<<20)); err != nil || resp.StatusCode != http.StatusNotFound {
			t.Errorf("got %v, %v; want 404", resp, err)
		}
	})
}
