package main

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

func echoAuthorization(w http.ResponseWriter, r *http.Request) {
	says(r.Header.Get("Authorization"))(w, r)
}

func TestProxyWithACommandServesOnlyItsUser(t *testing.T) {
	t.Parallel()
	curl := testserver.Find(t, "curl")
	if os.Geteuid() != 0 {
		t.Log("only root can start another user's client")
		return
	}
	upstream := host(t, echoAuthorization)
	for flag, want := range map[string]string{"--open=false": "serves only the user", "--open": "Bearer token"} {
		sh := newShell(t)
		input, hold := pipe(t)
		sh.stdin = input
		s := sh.prepare("proxy", flag, "--upstream", upstream, "--credential-command=echo token", "--", "cat").begin()
		url := s.ready(1)[0]
		neighbour := exec.Command(curl, "-q", "-s", "-X", "DELETE", url)
		neighbour.Env, neighbour.SysProcAttr = []string{}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		got, err := neighbour.Output()
		if own := getProxied(url); err != nil || !strings.Contains(string(got), want) || own.body != "Bearer token" {
			t.Errorf("with %s, the neighbour got %q and %v, and the user %+v", flag, got, err, own)
		}
		hold.Close()
		s.exits(0)
	}
}

func TestProxyTakesAClientsTokenAndSendsItsOwnCredential(t *testing.T) {
	t.Parallel()
	const token = "a-clients-own-token"
	s, url, _ := startProxy(t, host(t, echoAuthorization), "--client-token", token, "--credential-command=echo token", "--access-log")
	if got := getProxied(url); got.status != http.StatusUnauthorized {
		t.Errorf("without a token, got %+v", got)
	}
	if got := getProxied(strings.Replace(url, "://", "://ci:"+token+"@", 1) + "/a?key=SECRET"); got.body != "Bearer token" {
		t.Errorf("with a token, got %+v", got)
	}
	s.stderr.await(t, " 200 fetched 12 ")
	s.says("GET / 401 - ").hides(token).hides("SECRET")
}
