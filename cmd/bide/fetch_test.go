package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func echoPath(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }

// deadURL returns a URL whose server hangs up on every request.
func deadURL(t *testing.T) string {
	url, _ := scripted(t, bidetest.Reply{Drop: true})
	return url
}

func TestFetchWaitsAsLongAsTheServerAsks(t *testing.T) {
	t.Parallel()
	url, script := scripted(t, refusal("0.3"), bidetest.Reply{Body: "done"})
	newShell(t).fetch(0, "--jitter=0", "--attempt-header", "X-Attempt", url).prints("done").hides("\x1b").
		says("bide: " + strings.TrimPrefix(url, "http://") + ": 429 Too Many Requests; waiting 300ms before attempt 2 (the server asked)\n")

	got := script.Requests()
	if gap := got[1].Time.Sub(got[0].Time); gap < 300*time.Millisecond {
		t.Errorf("the retry came after %v", gap)
	}
	if n := got[1].Header.Get("X-Attempt"); n != "2" {
		t.Errorf("the retry's X-Attempt is %q", n)
	}
}

func TestFetchExitCodeTellsTheKindOfFailure(t *testing.T) {
	t.Parallel()
	status := func(code int) bidetest.Reply { return bidetest.Reply{Status: code} }
	noCredit := bidetest.Reply{
		Status: 429, Header: http.Header{"Content-Type": {"application/json"}}, Body: `{"error":{"code":"insufficient_quota"}}`,
	}
	for _, c := range []struct {
		name     string
		reply    bidetest.Reply
		flags    []string
		code     int
		requests int
		says     string
	}{
		{"not found", status(404), nil, 22, 1, ": 404 Not Found\n"},
		{"forbidden", status(403), nil, 22, 1, "403 Forbidden"},
		{"outage", status(503), nil, 22, 3, "gave up after 3 attempts"},
		{"bare 429", status(429), []string{"--no-gate"}, 75, 3, "gave up after 3 attempts"},
		{"declared throttle", status(503), []string{"--throttle-status=503", "--max-attempts=1"}, 75, 1, "503"},
		{"long hint", refusal("3600"), nil, 75, 1, "over --max-wait 5m0s; try again in"},
		{"hint past the timeout", refusal("100"), []string{"--total-timeout=50s"}, 75, 1, "deadline"},
		{"capped hint", refusal("3600"), []string{"--cap-hints", "--max-delay=5ms"}, 75, 3, "after 3 attempts"},
		{"no credit", noCredit, nil, 22, 1, "used up"},
		{"hang-up", bidetest.Reply{Drop: true}, nil, 7, 3, "EOF"},
		{"cut body", bidetest.Reply{Body: "abcdef", CutAt: 3}, nil, 7, 1, "the body is incomplete"},
		{"unsafe POST", status(500), []string{"-d", "a"}, 22, 1, "--resend allows it"},
		{"POST with consent", status(500), []string{"-d", "a", "--resend"}, 22, 3, "after 3 attempts"},
		{"POST with a key", status(500), []string{"-d", "a", "-H", "idempotency-key: 1"}, 22, 3, "after 3 attempts"},
		{"POST with its key removed", status(500), []string{"-d", "a", "-H", "Idempotency-Key:"}, 22, 1, "unsafe"},
		{"forbidden retry", bidetest.Reply{Status: 503, Header: http.Header{"X-Should-Retry": {"no"}}}, []string{"--server-override"}, 22, 1, "503"},
		{"forced retry", bidetest.Reply{Status: 409, Header: http.Header{"Again": {"yes"}}}, []string{"--override-header=again"}, 22, 3, "409"},
		{"redirect loop", bidetest.Reply{Status: 302, Header: http.Header{"Location": {"/"}}}, nil, 22, 21, "20 redirects"},
		{"redirect to a file", bidetest.Reply{Status: 302, Header: http.Header{"Location": {"file:///x"}}}, nil, 22, 1, "not an http"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			url, script := scripted(t, c.reply)
			newShell(t).fetch(c.code, append(c.flags, "--max-failures=3", url)...).says(c.says)
			if n := len(script.Requests()); n != c.requests {
				t.Errorf("%d requests, want %d", n, c.requests)
			}
		})
	}
}

func TestFetchTriesEveryURLAndExitsWithTheGravestFailure(t *testing.T) {
	t.Parallel()
	limited, _ := scripted(t, refusal("3600"))
	missing, _ := scripted(t, bidetest.Reply{Status: 404})
	dead, fine := deadURL(t), host(t, echoPath)+"/fine"

	sh := newShell(t)
	sh.fetch(75, "-f", limited, fine).prints("/fine").says("1 of 2 URLs failed")
	sh.fetch(7, "-f", limited, dead, fine).prints("/fine")
	sh.fetch(22, "-f", missing, dead, limited, fine).prints("/fine").says("3 of 4 URLs failed")
}

func TestFetchGivesABadCertificateOneAttempt(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoPath))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	newShell(t).fetch(7, server.URL).says("after 1 attempt", "certificate")
}

func TestFetchSilenceIsCurls(t *testing.T) {
	t.Parallel()
	url, _ := scripted(t, bidetest.Reply{Status: 500, Body: "oops"})
	sh := newShell(t)
	sh.fetch(22, "-s", url).prints("oops").says()
	sh.fetch(22, "-fsSL", url).prints("").says("500 Internal Server Error").hides("waiting")
}

func TestFetchRefusesMisuseBeforeItSendsAnything(t *testing.T) {
	t.Parallel()
	url, script := scripted(t)
	sh := newShell(t)
	sh.write("f", "x")
	for flags, says := range map[string]string{
		"word":                              "must start with http://",
		"-x ftp://me:SECRET@127.0.0.1":      "-x takes",
		"-b f":                              "f, line 1: a cookie is",
		"-y 1 --idle-timeout 1s":            "give one of them",
		"--nonsense":                        "unknown flag",
		"--max-attempts 0":                  "--max-attempts(0): must be at least 1",
		"--initial-delay 2s --max-delay 1s": "must not be over --max-delay",
		"--idle-timeout -1s":                "negative",
		"--parallel 0":                      "at least 1",
		"--rate fast":                       "such as 20/s",
		"--store redis://:SECRET@[":         "--store: malformed URL",
		"-X G,ET":                           "takes a method",
		"-H SECRET":                         "-H number 1",
		"-H X:SECRET\r\nY:b":                "line break",
		"-d @absent":                        "absent",
		"-d a -T f":                         "give one of them",
		"-d a -F a=b":                       "give one of them",
		"-F SECRET":                         "-F number 1",
		"-F a=b;SECRET":                     "--form-string",
		"-G -d a#SECRET":                    "--data-urlencode",
		"-u SECRET":                         "name:password",
		"-A a\nb":                           "line break",
		"-m soon":                           "number of seconds",
		"--retry 1 --max-attempts 2":        "give one of them",
		"--wait -1s":                        "negative",
		"-C 100":                            "only -C -",
		"-C - -d a":                         "for a GET",
		"-w %{nothing}":                     "it has content_type",
		"-w a --json":                       "needs standard output",
		"-D absent/a":                       "folder does not exist",
		"--sha256 abc":                      "64 hexadecimal digits",
		"--netrc-file absent":               "absent",
		"--cacert f":                        "no certificate",
		"--cert f:SECRET":                   "without a password",
		"--key f":                           "needs --cert",
		"-T f -T f":                         "one file",
		"-T .":                              "is a folder",
		"-d @- --input -":                   "named twice",
		"-o a -o b":                         "its own -o",
		"-o a -o ./a " + url:                "overwrite each other",
		"-o .":                              "use --output-dir",
		"-o absent/a":                       "folder does not exist",
		"-o - --json":                       "needs standard output",
		"--output-dir f":                    "--output-dir",
		"--output-dir=":                     "needs a folder",
		"ftp://127.0.0.1/?token=SECRET":     "argument 2: a URL must start with http://",
		"http://me:SECRET/@127.0.0.1":       "bad host, port or password",
	} {
		sh.fetch(2, append([]string{url}, strings.Split(flags, " ")...)...).says(says).hides("SECRET")
	}
	sh.fetch(2).says("needs a URL")
	sh.holds(map[string]string{"f": "x"})
	if n := len(script.Requests()); n > 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestFetchMessagesHoldNoSecretAndNoControlCode(t *testing.T) {
	t.Parallel()
	redirect := func(to string) string {
		url, _ := scripted(t, bidetest.Reply{Status: 302, Header: http.Header{"Location": {to}}})
		return url
	}
	limited, _ := scripted(t, refusal("0"), refusal("3600"))
	rude := host(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 404 \x1b[2J\r\nContent-Length: 0\r\n\r\n")
	})
	dead := deadURL(t)

	args := []string{"--parallel=5", "-H", "Authorization: SECRET"}
	for _, url := range []string{limited, rude, dead, redirect(dead + "?sig=SECRET"), redirect("/%zz?sig=SECRET")} {
		args = append(args, strings.Replace(url, "//", "//SECRET:SECRET@", 1)+"/f?token=SECRET&SECRET#SECRET")
	}
	sh := newShell(t)
	for _, mode := range []string{"--fail", "--json", "--output-dir=."} {
		sh.fetch(22, append(args, mode)...).says("5 of 5 URLs failed", "/f?token=xxxxx").hides("SECRET").hides("\x1b")
	}
}

func TestFetchResumesACutOrStalledDownload(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("0123456789", 10_000)
	var resumes atomic.Int32
	url := host(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if r.Header.Get("Range") != "" {
			resumes.Add(1)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		fmt.Fprint(w, content[:12_345])
		w.(http.Flusher).Flush()
		if r.URL.Path == "/stall" {
			<-r.Context().Done()
		}
	})

	sh := newShell(t)
	sh.fetch(7, "--no-resume", "-o", "whole", url+"/cut").says("incomplete")
	sh.holds(nil)
	if resumes.Load() > 0 {
		t.Error("--no-resume asked for the rest")
	}
	sh.fetch(0, url+"/cut").prints(content).says("before attempt 2")
	sh.fetch(0, "--idle-timeout=300ms", "-o", "whole", url+"/stall")
	sh.holds(map[string]string{"whole": content})
}
