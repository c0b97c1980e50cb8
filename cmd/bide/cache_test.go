package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

func TestCacheShowsDropsAndPrunes(t *testing.T) {
	limits := share.DefaultLimits()
	limits.Dir = t.TempDir()
	c, err := share.NewCache(limits, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	group := c.Group(share.Upstream{Send: func(*http.Request, time.Time) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}, nil
	}})
	for _, url := range []string{"a.test/1", "a.test/1?key=secret", "a.test/T0k3nT0k3nT0k3n/2", "a.test/p/3", "a.test/p/4", "b.test/5", "b.test/%1b6"} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+url, nil)
		resp, _, err := group.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = resp.Body.Read(make([]byte, 1))
		resp.Body.Close()
	}

	for _, step := range []struct{ args, want string }{
		{"", "a.test  5 entries, 20 KiB\nb.test  2 entries, 8.0 KiB\ntotal   7 entries, 28 KiB\n"},
		{"list", "4.0 KiB  https://a.test/1?*\n"},
		{"list", "4.0 KiB  https://a.test/*/2\n"},
		{"drop https://A.test:443/1", "dropped 2 entries"},
		{"drop https://a.test/1", "nothing is cached"},
		{"drop a.test/1", "not a URL"},
		{"drop https://a.test/p/* https://a.test/T0k3nT0k3nT0k3n/2", "dropped 3 entries"},
		{"prune --unused 1h", "dropped 0 entries"},
		{"prune --cache-size 5KiB", "dropped 1 entry, 4.0 KiB; kept 1 entry"},
		{"prune --cache-size 0", "kept 0 entries"},
		{"--cache-dir " + t.TempDir(), "holds no cache"},
	} {
		var out strings.Builder
		cmd := newCacheCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(append([]string{"--cache-dir=" + limits.Dir}, strings.Fields(step.args)...))
		_ = cmd.Execute() // it prints its error
		if !strings.Contains(out.String(), step.want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("bide cache %s printed %q, want %q", step.args, out.String(), step.want)
		}
	}
}
