package main

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/front"
)

var proxyReady = regexp.MustCompile(`listening on (\S+) for \S+(?: with admin on (\S+))?`)

// startProxy returns a proxy on a free port once it is ready, with its URL and
// that of its admin address.
func startProxy(t *testing.T, upstream string, args ...string) (s *invocation, url, admin string) {
	t.Helper()
	s = newShell(t).prepare(append([]string{"proxy", "--upstream", upstream, "--listen", "0"}, args...)...).begin()
	t.Cleanup(func() { _ = s.Wait() }) // the test's end has killed it, unless it was waited for
	s.stderr.await(t, "listening on")
	found := proxyReady.FindStringSubmatch(s.stderr.String())
	return s, found[1], found[2]
}

// A proxied is what a client of the proxy got.
type proxied struct {
	status int
	header http.Header
	body   string
	err    error
}

func getProxied(url string) proxied {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return proxied{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return proxied{resp.StatusCode, resp.Header, string(body), err}
}

func TestProxyRefusesBadFlags(t *testing.T) {
	t.Parallel()
	const upstream = "--upstream=http://127.0.0.1:1 "
	for args, want := range map[string]string{
		"":                                                      "needs a command to run after --, or an --upstream",
		"http://me:SECRET@127.0.0.1:1":                          "goes after --upstream",
		"--upstream=me:SECRET@127.0.0.1:1":                      "--upstream: the URL must start with http",
		upstream + "--env=GOPROXY":                              "no command",
		upstream + "--env=A=SECRET -- true":                     "must have {url}",
		upstream + "--env=A,B -- true":                          "repeat the flag",
		upstream + "--listen=http://localhost":                  "--listen: needs a port",
		upstream + "--cache-ttl=-1s":                            "--cache-ttl",
		upstream + "--cache-size=lots":                          "such as 64MiB",
		upstream + "--cache-entry-size=2GiB":                    "at most 1.0 GiB",
		upstream + "--max-waiting=0":                            "--max-waiting",
		upstream + upstream:                                     "a name of its own",
		upstream + "--upstream=url=http://127.0.0.1:2":          "stands for the first",
		upstream + "--listen=files=0":                           "no upstream is named files",
		upstream + "--same-content=files":                       "no upstream is named files",
		upstream + "--same-content files -- true":               "--same-content=NAME",
		upstream + "--env=A={files} -- true":                    "must have {url}",
		upstream + "--for=make":                                 "cargo, go, npm, pip, uv",
		upstream + "--for=cargo,uv":                             "name each one's upstream",
		upstream + "--tls-key=key.pem":                          "--tls-key needs --tls-cert",
		upstream + "--upstream-cert=none.pem":                   "none.pem",
		upstream + "--upstream-ca=" + os.DevNull:                "no certificate",
		upstream + "--idle-timeout=-1s":                         "--idle-timeout",
		upstream + "--pass-through=a.test -- true":              "--pass-through is for a command without --upstream",
		upstream + "--client-token=SECRET":                      "at least 16 characters",
		upstream + "--client-token=SECRET-SECRET-SECRET --open": "contradict",
		upstream + "--log-format=xml":                           "text or json",
		upstream + "--credential-command=true":                  "printed nothing",
		"--for=npm":                                             "needs a command",
		"--read-only -- true":                                   "--read-only needs --upstream",
		"--env=A -- true":                                       "--env needs --upstream",
		"--pass-through=https://me:SECRET@a.test -- true":       "no URL",
		"--upstream-ca=none.pem -- true":                        "none.pem",
		"--upstream=http://me:SECRET@127.0.0.1:1 --listen=:0":   "give --client-token, or --open",
		upstream + "--max-attempts=0":                           "--max-attempts",
	} {
		newShell(t).prepare(append([]string{"proxy"}, strings.Fields(args)...)...).begin().exits(2).says(want).hides("SECRET")
	}
}

func TestProxyNamesAnAddressThatIsTaken(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	newShell(t).prepare("proxy", "--upstream=http://127.0.0.1:1", "--listen=0", "--admin", taken.Addr().String()).
		begin().exits(1).says("--admin", taken.Addr().String())
}

func TestProxyLeavesToTheLibraryTheLimitsThatNoFlagGave(t *testing.T) {
	const patient = 9 // failures, as the commands have it
	type limits struct {
		attempts, failures int
		maxWaitIsFirm      bool
	}
	for args, want := range map[string]limits{
		"--store=":       {0, patient, true},
		"--store= --llm": {0, patient, false},
		"--store= --max-attempts=6 --max-wait=1m": {6, 0, true},
	} {
		flags := addProxyFlags(new(cobra.Command))
		noError(t, flags.set.Parse(strings.Fields(args)))
		transport, release, err := flags.transport(io.Discard)
		noError(t, err)
		release()
		rules := front.Rules(transport.Policy)
		if got := (limits{rules.MaxAttempts, rules.MaxFailures, rules.HasMaxWait}); got != want {
			t.Errorf("%s gives %+v", args, got)
		}
	}
}

func TestProxyKeepsItsAdminAddressApart(t *testing.T) {
	t.Parallel()
	upstream, script := scripted(t, bidetest.Reply{Status: http.StatusServiceUnavailable}, bidetest.Reply{Body: "upstream's"}, refusal("3600"))
	s, url, admin := startProxy(t, strings.Replace(upstream, "://", "://me:SECRET@", 1), "--admin=0")
	if !strings.HasPrefix(url, "http://127.0.0.1:") || !strings.HasPrefix(admin, "http://127.0.0.1:") {
		t.Errorf("listens on %s and %s", url, admin)
	}
	for _, source := range []string{"fetched", "hit"} {
		if got := getProxied(url + "/healthz"); got.body != "upstream's" || got.header.Get("Bide-Cache") != source {
			t.Errorf("got %+v, want it %s", got, source)
		}
	}
	getProxied(url + "/limited")

	if got := getProxied(admin + "/healthz"); got.status != http.StatusOK {
		t.Errorf("health: %+v", got)
	}
	if got := getProxied(admin + "/package"); got.status != http.StatusNotFound || len(script.Requests()) != 3 {
		t.Errorf("got %+v, and the upstream got %v", got, script.Requests())
	}
	var limits []struct{ Key string }
	gate := getProxied(admin + "/gate").body
	if err := json.Unmarshal([]byte(gate), &limits); err != nil || len(limits) == 0 ||
		!strings.HasPrefix(limits[0].Key, upstream) {
		t.Errorf("gate: %s, %v", gate, err)
	}
	metrics := getProxied(admin + "/metrics").body
	for _, want := range []string{
		`bide_calls_total{bide_outcome="wait_too_long"} 1`, "bide_attempts_total", "bide_wait_duration_seconds_bucket",
		`bide_proxy_responses_total{bide_source="hit"} 1`, "bide_proxy_waiting 0",
		`",http_response_status_code="503"} 1`, "bide_proxy_upstream_received_bytes_total{bide_upstream=", "bide_proxy_cache_served_bytes_total 10",
		"bide_proxy_cache_size_bytes ", "bide_proxy_cache_faults_total 0",
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
	}
	s.stderr.await(t, "gave up")
	s.says("--for TOOL", "GET /healthz: held", "GET /limited: gave up").hides("SECRET")
}

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
