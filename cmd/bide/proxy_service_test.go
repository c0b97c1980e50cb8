//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// ready waits for a proxy that has begun, and returns its URL for each of n upstreams.
func (s *invocation) ready(n int) (urls []string) {
	s.t.Helper()
	s.t.Cleanup(func() { _ = s.Wait() }) // the test's end has killed it, unless it was waited for
	s.stderr.await(s.t, "hint:")
	for _, found := range proxyReady.FindAllStringSubmatch(s.stderr.String(), -1) {
		urls = append(urls, found[1])
	}
	if len(urls) != n {
		s.t.Fatalf("want %d addresses in\n%s", n, &s.stderr)
	}
	return urls
}

func TestProxyGivesACommandEachUpstreamByName(t *testing.T) {
	t.Parallel()
	one, _ := scripted(t, bidetest.Reply{Body: "one "})
	two, _ := scripted(t, bidetest.Reply{Body: "two "})
	sh := confined(t)
	sh.env = append(sh.env, "BIDE="+sh.prepare().Path)
	sh.proxy(`"$BIDE" fetch $URLS`, "--upstream", "one="+one, "--upstream", " two = "+two, "--env", "URLS={two}/a {one}/b {url}/c").prints("two one one ")
}

func TestProxyCountsPortsOnFromTheLastThatIsGiven(t *testing.T) {
	for listen, want := range map[string]string{
		"":             "127.0.0.1:8080 127.0.0.1:8081 127.0.0.1:8082",
		"0":            "127.0.0.1:0 127.0.0.1:0 127.0.0.1:0",
		":9000":        ":9000 :9001 :9002",
		"B=[::1]:70 1": "127.0.0.1:1 [::1]:70 [::1]:71",
	} {
		flags := &proxyFlags{upstreams: []string{"http://a.test", "b=http://b.test", "c=http://c.test"}, listen: strings.Fields(listen)}
		plan := proxyPlan{proxyFlags: flags}
		noError(t, plan.addUpstreams())
		noError(t, plan.addAddresses())
		if got := strings.Join(plan.addresses, " "); got != want {
			t.Errorf("with %q, the addresses are %s", listen, got)
		}
	}
}

func TestProxyTakesFlagsFromTheEnvironment(t *testing.T) {
	t.Parallel()
	upstream, script := scripted(t, bidetest.Reply{Status: http.StatusInternalServerError})
	sh := newShell(t)
	sh.env = []string{"BIDE_UPSTREAM=a=" + upstream + "\r\n b=" + upstream, "BIDE_LISTEN= 0 ", "BIDE_MAX_ATTEMPTS=2", "BIDE_INITIAL_DELAY=1h", "BIDE_CACHE_TTL="}
	urls := sh.prepare("proxy", "--initial-delay=1ms").begin().ready(2)
	if getProxied(urls[1]); len(script.Requests()) != 2 {
		t.Errorf("the upstream got %v", script.Requests())
	}
	sh.env = append(sh.env, "BIDE_CACHE_SIZE=lots")
	sh.prepare("proxy").begin().exits(2).says("BIDE_CACHE_SIZE", "such as 64MiB")
}

func TestProxySpeaksTLSOnBothSides(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "https://"+r.Host+"/b")
		fmt.Fprint(w, len(r.TLS.PeerCertificates), " certificates")
	}))
	upstream.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	upstream.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	upstream.StartTLS()
	defer upstream.Close()
	// The test server's certificate is its own authority, and serves for all three parties.
	key, err := x509.MarshalPKCS8PrivateKey(upstream.TLS.Certificates[0].PrivateKey)
	noError(t, err)
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	sh := newShell(t)
	sh.write("cert.pem", strings.ReplaceAll(certPEM, "\n", "\r\n"))
	sh.write("key.pem", keyPEM)
	sh.write("both.pem", certPEM+keyPEM)

	urls := sh.prepare("proxy", "--listen=0", "--upstream=shown="+upstream.URL, "--upstream=plain="+upstream.URL, "--upstream=untrusted="+upstream.URL+"/other",
		"--tls-cert=both.pem", "--upstream-ca=shown=cert.pem", "--upstream-ca=plain=cert.pem", "--upstream-cert=cert.pem", "--upstream-key=key.pem").begin().ready(3)
	for i, want := range []string{"1 certificates", "0 certificates", "unknown authority"} {
		resp, err := upstream.Client().Get(urls[i] + "/a")
		noError(t, err)
		body, err := io.ReadAll(resp.Body)
		noError(t, err)
		resp.Body.Close()
		if !strings.Contains(string(body), want) || i < 2 && resp.Header.Get("Location") != urls[i]+"/b" {
			t.Errorf("%s gave %q and %v, want %q", urls[i], body, resp.Header, want)
		}
	}
}

func TestProxyServesAndStopsWhileNothingReadsItsLog(t *testing.T) {
	t.Parallel()
	upstream, _ := scripted(t, refusal("3600"))
	s := newShell(t).prepare("proxy", "--listen=0", "--upstream", upstream)
	reader, log := pipe(t)
	s.Stderr = log
	s.begin()
	first, err := bufio.NewReader(reader).ReadString('\n')
	noError(t, err)
	// Each refusal is logged with its path, so these are more than a pipe holds.
	for i := range 40 {
		if got := getProxied(fmt.Sprint(proxyReady.FindStringSubmatch(first)[1], "/", i, strings.Repeat("x", 8<<10))); got.status != http.StatusTooManyRequests {
			t.Fatalf("got %+v", got)
		}
	}
	sendSignal(s, syscall.SIGTERM)
	s.exits(0)
}

func TestProxysFolderIsWholeAfterAKill(t *testing.T) {
	t.Parallel()
	body, dir := strings.Repeat("x", 1<<20), t.TempDir()
	var hung atomic.Bool
	upstream := host(t, func(w http.ResponseWriter, r *http.Request) {
		if fmt.Fprint(w, body); r.URL.Path == "/cut" && !hung.Swap(true) {
			<-r.Context().Done()
		}
	})
	s, url, _ := startProxy(t, upstream, "--cache-dir", dir, "--cache-ttl=1h")
	getProxied(url + "/whole")
	resp, err := http.Get(url + "/cut")
	noError(t, err)
	defer resp.Body.Close()
	_, err = io.CopyN(io.Discard, resp.Body, 512<<10)
	noError(t, err)
	sendSignal(s, syscall.SIGKILL)
	s.exits(-1)

	s, url, _ = startProxy(t, upstream, "--cache-dir", dir, "--cache-ttl=1h")
	for path, source := range map[string]string{"/whole": "hit", "/cut": "fetched"} {
		if got := getProxied(url + path); got.body != body || got.header.Get("Bide-Cache") != source {
			t.Errorf("%s gave %d bytes and %v", path, len(got.body), got.header)
		}
	}
	sendSignal(s, syscall.SIGTERM)
	s.exits(0)
	if left, _ := filepath.Glob(filepath.Join(dir, "*", "writing", "*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestProxyServesWhatItCannotWriteToDisk(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("x", 1<<20)
	upstream, _ := scripted(t, bidetest.Reply{Body: body})
	s := newShell(t).prepare("proxy", "--listen=0", "--upstream", upstream, "--cache-dir=cache")
	// A limit on a file's size fails a write as a full disk does.
	s.Path, s.Args = testserver.Find(t, "sh"), slices.Concat([]string{"sh", "-c", `ulimit -f 200; exec "$@"`, "sh"}, s.Args)
	url := s.begin().ready(1)[0]
	for range 3 {
		if got := getProxied(url); got.body != body || got.header.Get("Bide-Cache") != "fetched" {
			t.Errorf("got %d bytes, %v and %v", len(got.body), got.header, got.err)
		}
	}
	sendSignal(s, syscall.SIGTERM)
	if n := len(regexp.MustCompile("cache: .*too large").FindAllString(s.exits(0).stderr.String(), -1)); n != 1 {
		t.Errorf("the fault is logged %d times:\n%s", n, &s.stderr)
	}
}
