package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/status"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func (sh *shell) status(code int, args ...string) *invocation {
	sh.t.Helper()
	return sh.prepare(append([]string{"status"}, args...)...).begin().exits(code)
}

func (sh *shell) limits(args ...string) (limits []status.Limit) {
	sh.t.Helper()
	output := sh.status(0, append(args, "--json")...).hides("SECRET").stdout.String()
	if err := json.Unmarshal([]byte(output), &limits); err != nil || limits == nil {
		sh.t.Fatalf("the output is %q: %v", output, err)
	}
	return limits
}

func TestStatusShowsWhoWaitsAndForgetsALimit(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(*testing.T) string{
		"folder": (*testing.T).TempDir,
		"redis": func(t *testing.T) string {
			return "redis://" + testserver.StartRedis(t, testserver.RedisConfig{}).Addr()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.env = []string{"BIDE_STORE=" + store(t)}
			sh.status(0).prints("No limit is known.\n")

			const quota = 6
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				left := quota - 1 - (requests.Add(1)-1)%quota
				w.Header().Set("RateLimit", fmt.Sprintf(`"core";r=%d;t=3600`, left))
			}))
			defer server.Close()
			args := []string{"fetch", "--parallel=1", "--max-wait=2h", "-H", "Authorization: Bearer SECRET"}
			for range quota + 1 {
				args = append(args, server.URL+"/items?token=SECRET")
			}
			fetch := sh.prepare(args...).begin()

			var limits []status.Limit
			for deadline := time.Now().Add(30 * time.Second); len(limits) == 0 || limits[0].Waiting == 0 || limits[0].Open; limits = sh.limits() {
				if time.Now().After(deadline) {
					t.Fatalf("nobody waits: %+v", limits)
				}
			}
			l := limits[0]
			if l.Waiters[0].PID != fetch.Process.Pid || l.Quotas[0].Room != 0 || time.Until(l.Until).Round(time.Hour) != time.Hour {
				t.Errorf("the limit is %+v", l)
			}
			if text := sh.status(0).hides("SECRET").stdout.String(); !strings.Contains(text, `held by quota "core"`) || !strings.Contains(text, l.ID) {
				t.Errorf("the output is:\n%s", text)
			}

			sh.status(1, "--forget", "other.test").says("no limit has that")
			sh.status(0, "--forget", server.Listener.Addr().String()).prints("Forgot 1 limit.\n")
			fetch.exits(0)
		})
	}
}

func TestStatusAsksAProxy(t *testing.T) {
	t.Parallel()
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gate" {
			fmt.Fprint(w, `[{"key":"https://api.test\u001b[2J","open":true,"pace":19.5,"waiting":3,"limit":"pace"}]`)
		}
	}))
	defer admin.Close()
	sh := newShell(t)
	port := admin.URL[strings.LastIndex(admin.URL, ":")+1:]
	for _, address := range []string{port, ":" + port, "127.0.0.1:" + port, admin.URL + "/gate/"} {
		text := sh.status(0, "--proxy", address).hides("\x1b").stdout.String()
		if !strings.HasSuffix(text, "\n  open\n  pace: 19.5 a second\n  3 calls wait for pace\n") {
			t.Errorf("%s gave:\n%s", address, text)
		}
	}
	sh.status(1, "--proxy", admin.URL+"/other").says("is that the proxy's --admin address?")
	sh.status(2, "--proxy", port, "--forget", "all").says("cannot go with")
	sh.status(2).says("BIDE_STORE is empty")
}

func TestCommandsOnOneMachineShareARateWithNoFlag(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript()
	server := httptest.NewServer(script)
	defer server.Close()
	sh := newShell(t)
	began := time.Now()
	var jobs []*invocation
	for range 4 {
		job := sh.prepare("fetch", "--rate=4/s", server.URL)
		job.Env = []string{asCommand + "=1", "HOME=" + sh.dir, "LocalAppData=" + sh.dir}
		jobs = append(jobs, job.begin())
	}
	for _, job := range jobs {
		job.exits(0)
	}
	// A busy machine can only make a request later.
	for i, r := range script.Requests() {
		if after := r.Time.Sub(began); after < time.Duration(i)*time.Second/4 {
			t.Errorf("request %d came after %v", i+1, after)
		}
	}
}
