//go:build unix

package main

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestProxyRunsACommandAsAShellWould(t *testing.T) {
	t.Parallel()
	testserver.Find(t, "sh")
	testserver.Find(t, "cat")
	testserver.Find(t, "true")
	sh := newShell(t)
	sh.env, sh.stdin = []string{"A=old"}, strings.NewReader("input\n")
	run := func(args ...string) *invocation {
		return sh.prepare(append([]string{"proxy", "--upstream", host(t, echoPath)}, args...)...).begin()
	}
	s := run("--env=A", "--env=B={url}/simple,direct", "--", "sh", "-c", `cat; echo "$A $B"; "$0" fetch "$A/a" "$A/a"; exit 42`, sh.prepare().Path).exits(42)
	url := proxyReady.FindStringSubmatch(s.stderr.String())[1]
	s.prints("input\n" + url + " " + url + "/simple,direct\n/a/a")
	if summary := regexp.MustCompile(`2 responses \(1 fetched, .*\) for 1 upstream request\n$`); !summary.MatchString(s.stderr.String()) {
		t.Errorf("stderr does not end with the summary:\n%s", &s.stderr)
	}

	run("--env=npm_config_registry", "--", "true").exits(0).says("--replace-registry-host=127.0.0.1:")
	run("--", "sh", "-c", "kill -KILL $$").exits(128 + 9).says("--env NAME")
	run("--", "no-such-program").exits(127).says("no-such-program")
	run("--", sh.dir).exits(126)
}

func TestProxyPassesSignalsOnAndServesUntilItsCommandEnds(t *testing.T) {
	t.Parallel()
	testserver.Find(t, "sh")
	testserver.Find(t, "seq")
	testserver.Find(t, "sleep")
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1} {
		sh := newShell(t)
		s := sh.prepare("proxy", "--upstream", host(t, echoPath), "--env=URL", "--", "sh", "-c",
			`trap '"$0" fetch "$URL/last"; exit 3' INT TERM QUIT USR1; echo ready; for i in $(seq 600); do sleep 0.1; done`, sh.prepare().Path)
		s.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal of whoever runs the tests
		s.begin().stdout.await(t, "ready")
		sendSignal(s, sig)
		s.exits(3).prints("ready\n/last")
	}
}

func TestProxyDiesOfSIGINTOnlyIfItsCommandDid(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{"kill -INT $$": "signal: interrupt", "exit 130": "exit status 130"} {
		s := newShell(t).prepare("proxy", "--", testserver.Find(t, "sh"), "-c", script).begin()
		if err := s.Wait(); err == nil || err.Error() != want {
			t.Errorf("%s: %v, want %s", script, err, want)
		}
		s.says("sent nothing")
	}
}

func TestProxyDoesNotRepeatTheKeyboardsSignalsToItsCommand(t *testing.T) {
	t.Parallel()
	testserver.Find(t, "sleep")
	s := newShell(t).prepare("proxy", "--upstream", host(t, echoPath), "--", testserver.Find(t, "sh"), "-c",
		`trap 'echo interrupted' INT; trap 'stop=1' TERM; echo ready; until [ "$stop" ]; do sleep 0.05; done; echo over; exit 6`)
	inTerminal(s)
	s.stdout.await(t, "ready")
	// Only the proxy gets this one, so the command must get none. Two could merge into one.
	sendSignal(s, syscall.SIGINT)
	sendSignal(s, syscall.SIGTERM)
	s.exits(6).stdout.await(t, "over")
	s.hides("interrupted")
}

func TestProxyOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	testserver.Find(t, "sh")
	sh := newShell(t)
	// The last status shows that the command itself can still die of SIGPIPE.
	s := sh.prepare("proxy", "--upstream", host(t, echoPath), "--env=URL", "--", "sh", "-c",
		`"$0" fetch "$URL/a"; kill -PIPE $$`, sh.prepare().Path)
	reader, log := pipe(t)
	reader.Close()
	s.Stderr = log
	s.begin().exits(128 + int(syscall.SIGPIPE)).prints("/a")
}

func sendSignal(s *invocation, sig syscall.Signal) {
	s.t.Helper()
	if err := s.Process.Signal(sig); err != nil {
		s.t.Fatal(err)
	}
}

// stopInMidRequest sends SIGTERM to a proxy whose upstream answers once release is closed.
func stopInMidRequest(t *testing.T, release <-chan struct{}, args ...string) (s *invocation, admin string, got <-chan proxied) {
	t.Helper()
	arrived, done := make(chan struct{}), make(chan proxied, 1)
	s, url, admin := startProxy(t, host(t, func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-release:
			_, _ = io.WriteString(w, "whole")
		case <-r.Context().Done():
		}
	}), args...)
	go func() { done <- getProxied(url) }()
	<-arrived
	sendSignal(s, syscall.SIGTERM)
	s.stderr.await(t, "stopping")
	return s, admin, done
}

func TestProxyLetsRequestsFinishOnSIGTERM(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s, admin, done := stopInMidRequest(t, release, "--admin=0")
	if got := getProxied(admin + "/healthz"); got.status != http.StatusServiceUnavailable {
		t.Errorf("health while stopping: %+v", got)
	}
	if conn, err := net.Dial("tcp", strings.TrimPrefix(proxyReady.FindStringSubmatch(s.stderr.String())[1], "http://")); err != nil {
		t.Errorf("the port is shut while the process stays: %v", err)
	} else {
		conn.Close()
	}
	close(release)
	if got := <-done; got.body != "whole" {
		t.Errorf("got %+v", got)
	}
	s.exits(0).says("1 fetched")
}

func TestProxyDoesNotWaitForEverToStop(t *testing.T) {
	t.Parallel()
	timedOut, _, first := stopInMidRequest(t, nil, "--drain-timeout=10ms")
	signalled, _, second := stopInMidRequest(t, nil)
	sendSignal(signalled, syscall.SIGTERM)
	timedOut.exits(1).says("still in flight")
	signalled.exits(1).says("still in flight")
	if a, b := <-first, <-second; a.err == nil || b.err == nil {
		t.Errorf("the clients got %+v and %+v", a, b)
	}
}
