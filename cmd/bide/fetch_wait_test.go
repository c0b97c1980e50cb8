package main

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func TestFetchWaitsThroughAnyErrorUntilAServiceIsHealthy(t *testing.T) {
	t.Parallel()
	noCredit := bidetest.Reply{Status: 429, Body: `{"error":{"code":"insufficient_quota"}}`}
	forbidden := bidetest.Reply{Status: 503, Header: http.Header{"X-Should-Retry": {"false"}}}
	replies := append(slices.Repeat([]bidetest.Reply{{Status: 500, Body: "starting"}, {Drop: true}}, 100),
		bidetest.Reply{Status: 404}, bidetest.Reply{Status: 401}, bidetest.Reply{Status: 302}, noCredit, forbidden,
		refusal("3600"), refusal("0.3"), bidetest.Reply{Body: "healthy"})
	url, script := scripted(t, replies...)
	newShell(t).fetch(0, "--wait=50s", "--max-delay=1ms", "--max-attempts=2", "--max-wait=1ms", "--server-override", url).prints("healthy")

	got := script.Requests()
	if gap := got[len(got)-1].Time.Sub(got[len(got)-2].Time); gap < 300*time.Millisecond {
		t.Errorf("the poll after a hint of 300 ms came in %v", gap)
	}

	url, _ = scripted(t, append(replies[:200:200], bidetest.Reply{Body: "healthy"})...)
	newShell(t).fetch(0, "--wait=50s", "--max-delay=1ms", "--rate=1000/s", url).prints("healthy")
}

func TestFetchWaitEndsByItsOwnTime(t *testing.T) {
	t.Parallel()
	down, _ := scripted(t, bidetest.Reply{Status: 503})
	limited, _ := scripted(t, refusal("3600"))
	silent := host(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{down}, 22, "503 Service Unavailable\n"},
		{[]string{deadURL(t)}, 7, "EOF"},
		{[]string{limited}, 75, "429"},
		{[]string{"--rate=100/s", limited}, 75, "429"},
		{[]string{"--attempt-timeout=1h", silent}, 7, "no response"},
	} {
		t.Run(c.says, func(t *testing.T) {
			t.Parallel()
			var began time.Time
			var wait time.Duration
			s := inTime(t, func(limit time.Duration) *invocation {
				began, wait = time.Now(), limit
				return newShell(t).prepare(append([]string{"fetch", "-sS", "--wait=" + limit.String()}, c.args...)...)
			}, func(s *invocation) bool { return c.says == "no response" || !saying("no re")(s) })
			s.exits(c.code).says(fmt.Sprintf("not healthy after --wait %v: ", wait), c.says)
			if took := time.Since(began); took < wait {
				t.Errorf("it ended after %v", took)
			}
		})
	}
}

func TestFetchWaitRepeatsNoWriteAndCutsNoHealthyBody(t *testing.T) {
	t.Parallel()
	url, script := scripted(t, bidetest.Reply{Status: 500})
	sh := newShell(t)
	sh.fetch(22, "--wait=50s", "-d", "a", url).says("--resend allows it")
	sent(t, script, "POST /")

	slow := host(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		wait, _ := time.ParseDuration(r.URL.RawQuery)
		time.Sleep(wait + 100*time.Millisecond)
		fmt.Fprint(w, "late")
	})
	inTime(t, func(limit time.Duration) *invocation {
		return sh.prepare("fetch", "--wait="+limit.String(), slow+"?"+limit.String())
	}, func(s *invocation) bool { return !saying("no re")(s) }).exits(0).prints("late")
}

func TestFetchMaxTimeBoundsTheBody(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.fetch(7, "-m", "0.3", "-o", "f", host(t, drip)).says("--max-time 300ms is over").hides("attempt 2")
	sh.holds(nil)
	silent := host(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	sh.fetch(7, "-m", "0.3", silent).says(silent + ": --max-time 300ms is over\n")

	var stage atomic.Int32
	url := host(t, func(w http.ResponseWriter, r *http.Request) {
		switch stage.Load() {
		case 0:
			<-r.Context().Done()
		case 1:
			drip(w, r)
		default:
			fmt.Fprint(w, "in time")
		}
	})
	s := sh.prepare("fetch", "-m", "0.2", "--retry=999", "--max-delay=1ms", "--no-gate", "-o", "f", url).begin()
	for _, text := range []string{"no response for 200ms", "--max-time 200ms is over"} {
		s.stderr.await(t, text)
		stage.Add(1)
	}
	s.exits(0)
	sh.holds(map[string]string{"f": "in time"})
}

func TestFetchRetryMakesAsManyAttemptsAsItSays(t *testing.T) {
	t.Parallel()
	url, script := scripted(t, bidetest.Reply{Status: 503})
	newShell(t).prepare("fetch", "--retry", "30", "--retry-delay", "0.002", url).begin().exits(22).
		says("waiting 2ms before attempt 31", "after 31 attempts")
	sent(t, script, strings.Repeat("GET /, ", 30)+"GET /")
}

func TestFetchConnectTimeoutBoundsTheHandshake(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	// Without the flag, the attempt would end by its own timeout, in other words.
	newShell(t).fetch(7, "--connect-timeout=0.1", "--attempt-timeout=9s", "--retry=0", "https://"+silent.Addr().String()).
		says("timeout").hides("no response")
}
