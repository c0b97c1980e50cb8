package testserver_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// get returns a response and its body. The header is a list of keys and values.
func get(t *testing.T, url string, header ...string) (*http.Response, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp, string(body)
}

func folder(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "two words")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "digits"), []byte("0123456789"), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestExpressLimitsInEachHeaderMode(t *testing.T) {
	t.Parallel()
	for mode, marker := range map[testserver.HeaderMode][2]string{
		testserver.Legacy:    {"X-RateLimit-Remaining", "0"},
		testserver.Draft6:    {"RateLimit-Remaining", "0"},
		testserver.Draft7:    {"RateLimit", "remaining=0"},
		testserver.Draft8:    {"RateLimit", "r=0"},
		testserver.NoHeaders: {},
	} {
		t.Run(string(mode), func(t *testing.T) {
			if mode != testserver.Legacy {
				testserver.Slow(t) // each starts Node
			}
			t.Parallel()
			server := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 1, Window: time.Hour, Headers: mode})
			server.Log() // costs no quota

			resp, body := get(t, server.URL+"/digits?n=1")
			if body != "ok\n" || !strings.Contains(resp.Header.Get(marker[0]), marker[1]) {
				t.Errorf("got %q with %v, want ok with %q", body, resp.Header, marker)
			}
			quotas := hint.Quotas(resp, time.Now())
			if mode == testserver.NoHeaders {
				if quotas != nil {
					t.Errorf("got quotas %+v, want none", quotas)
				}
			} else if len(quotas) != 1 || quotas[0].Limit != 1 || quotas[0].Remaining != 0 || quotas[0].Reset.Round(10*time.Minute) != time.Hour {
				t.Errorf("got quotas %+v, want 0 of 1 for an hour", quotas)
			}

			resp, _ = get(t, server.URL+"/digits?n=2")
			if _, ok := hint.RetryAfter(resp, time.Now()); resp.StatusCode != http.StatusTooManyRequests || ok == (mode == testserver.NoHeaders) {
				t.Errorf("second request: %s with %v", resp.Status, resp.Header)
			}
			if log := server.Log(); log.Accepted != 1 || log.Refused != 1 || !slices.Equal(log.Paths, []string{"/digits?n=1"}) {
				t.Errorf("log is %+v", log)
			}
		})
	}
}

func TestExpressForwardsWhatItAccepts(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript(bidetest.Reply{Status: http.StatusCreated, Body: "made"})
	upstream := httptest.NewServer(script)
	defer upstream.Close()
	server := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 1, Window: time.Hour, Upstream: upstream.URL + "/api/"})

	for _, want := range []int{http.StatusCreated, http.StatusTooManyRequests} {
		resp, err := http.Post(server.URL+"/items?a=b", "text/plain", strings.NewReader("item"))
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != want || resp.Header.Get("X-RateLimit-Limit") != "1" {
			t.Errorf("got %s with %v, want %d with the limit", resp.Status, resp.Header, want)
		}
	}
	if got := script.Requests(); len(got) != 1 || got[0].URL != "/api/items?a=b" || got[0].Body != "item" {
		t.Errorf("upstream got %+v", got)
	}
}

func TestExpressTakesAHerd(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	server := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 20, Window: time.Hour})
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	var wg sync.WaitGroup
	for range 250 {
		wg.Go(func() {
			if resp, err := client.Get(server.URL); err != nil {
				t.Error(err)
			} else {
				resp.Body.Close()
			}
		})
	}
	wg.Wait()
	if log := server.Log(); log.Accepted != 20 || log.Refused != 230 {
		t.Errorf("accepted %d and refused %d, want 20 and 230", log.Accepted, log.Refused)
	}
}

func TestLockFileNamesNoRegistry(t *testing.T) {
	lock, err := os.ReadFile("express/package-lock.json")
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(lock), `"resolved"`) {
		t.Error("the lock has download addresses: make it with --omit-lockfile-registry-resolved")
	}
}
