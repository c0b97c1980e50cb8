//go:build unix

package main

import (
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// sameAsCurl are lines of the kind found in install and API scripts. $U is a site,
// $S the same over TLS, and $AWAY another origin. A line that starts with ! must fail.
var sameAsCurl = []string{
	// Installers.
	`curl -fsSL $U/install.sh | sh`,
	`curl --proto '=https' --tlsv1.2 --cacert ca.pem -sSf $S/install.sh | sh -s -- -y`,
	`curl -o- $U/install.sh | sh`,
	`curl -sfL $U/latest -o tool.tgz`,
	`curl -LO $U/dl/tool.tgz?arch=amd64`,
	`curl -O $U/dl/a%20b.txt -o second $U/dl/b -O $U/dl/c.txt`,
	`curl -fsSLO --output-dir old $U/latest`,
	`curl -#fLo bin/x/tool --create-dirs $U/dl/tool`,
	`curl --fail --location --progress-bar --output tool --url $U/latest`,
	`curl -s $U/dl/1 --url $U/dl/2 $U/dl/3`,
	`curl -OJL "$U/attachment?as=%22report%202.pdf%22"`,
	`curl -OJ "$U/attachment?as=%22../../up.txt%22"`,
	`curl -OJ "$U/attachment?as=bare+name.txt"`,
	`curl -OJ $U/dl/unnamed`,
	`! curl -OJ "$U/attachment?as=notes.txt"`,
	`! curl -O $U/`,
	`printf 'the con' > tool; curl -C - -fO $U/dl/tool`,
	`curl -O $U/dl/tool && curl -C - -O $U/dl/tool`,
	`curl -C - -o new $U/dl/tool`,
	`! curl -fsSL $U/status/404 -o tool`,
	`! curl --proto =https -sSf $U/install.sh`,
	`! curl --proto-redir =https -L $U/latest`,
	`! curl -L --max-redirs 0 $U/latest`,
	`curl -qgNL --no-progress-meter --max-redirs 1 $U/latest`,
	`curl -Ls -o /dev/null -w '%{url_effective} %{num_redirects}' $U/latest`,
	`curl -s -o /dev/null -w '%{http_code} %{redirect_url}' $U/latest`,
	`curl -Ls -o /dev/null -w '%{http_code} %{redirect_url}' $U/latest`,
	`curl --no-location $U/latest`,
	`curl -O ${U#http://}/dl/a`,
	`curl -4 $U/dl/a`,
	`! curl -6 -m 2 $U/dl/a`,
	`curl -x $AWAY $U/echo | grep -v Proxy-Connection`,
	`export http_proxy=$AWAY; curl -x '' $U/echo`,
	`export NO_PROXY=127.0.0.1; curl -x ${AWAY#http://} $U/echo`,

	// Retries and time.
	`curl -fsS --retry 3 --retry-connrefused --retry-max-time 60 $U/flaky/503`,
	`curl -fs --retry 2 --retry-delay 1 --retry-all-errors -o out $U/flaky/404`,
	`! curl -fs --retry 0 $U/flaky/503`,
	`curl -fsS --connect-timeout 30 --max-time 50.5 $U/dl/tool`,
	`! curl -s -m 0.3 -o /dev/null $U/drip`,
	`! curl -s -m 0.3 $U/hang`,

	// APIs.
	`curl -s -H 'Authorization: Bearer abc' -H 'Accept: application/json' $U/echo`,
	`curl -X POST -H 'Content-Type: application/json' -d '{"a": 1}' $U/echo`,
	`curl --request PATCH --url $U/echo --header 'X-Id: 1' --data @notes.txt`,
	`echo '{}' | curl -sS --data-binary @- $U/echo`,
	`curl -XDELETE -u 'me:p:w' $U/echo`,
	`curl -u sk_test: -d amount=2000 -d currency=usd $U/echo`,
	`curl -L -u me:pw "$U/to?$AWAY/echo"`,
	`curl -n $U/echo`,
	`curl -b 'a=1; b={"c": 2}' $U/echo`,
	`printf '# jar\n#HttpOnly_127.0.0.1\tFALSE\t/echo\tFALSE\t0\ta\t1\r\n127.0.0.1\tFALSE\t/\tFALSE\t9\told\t2\nexample.com\tTRUE\t/\tFALSE\t0\tc\t3\n' >jar; curl -b jar $U/echo`,
	`curl -L -b '' $U/login`,
	`curl --no-fail -o reply -w '%{http_code}' $U/status/404`,
	`! curl --no-fail -f $U/status/404`,
	`curl -k --http1.1 -w '%{http_version}' $S/dl/a`,
	`AUTH=; curl -H "$AUTH" -H ' ' $U/echo`,
	`curl "$U/echo/v1/../v2/./a%2Fb//c?x=../y" "$U/echo?"`,
	`curl --path-as-is $U/echo/v1/../v2`,
	`curl --netrc-file .netrc -u other:pw $U/echo`,
	`curl --netrc-optional $AWAY/echo`,
	`curl -A 'Mozilla/5.0 (X11)' $U/agent; curl -A '' $U/agent`,
	`curl -G -d limit=3 --data-urlencode 'q=a b&c' "$U/echo?x=1"`,
	`curl --data-urlencode 'é ~*' --data-urlencode '=a=b' --data-urlencode text@notes.txt --data-urlencode @notes.txt $U/echo`,
	`curl -F model=small -F file=@notes.txt -F 'text=<notes.txt' -F key=@key.pem $U/echo`,
	`curl -H 'Content-Type: multipart/form-data' -F 'f=@notes.txt;type=text/x-a;charset=utf-8;filename="a;\"b.bin"' $U/echo`,
	`echo piped | curl -F 'meta={"a":1};type=application/json' -F 'c="a; b"' --form-string 'at=@me;x' -F f=@- $U/echo`,
	`curl -T notes.txt $U/echo/`,
	`! curl -sS --fail-with-body $U/status/422`,
	`! curl --fail-with-body -o reply $U/status/400`,
	`curl -s -o /dev/null -w '%{http_code}\n' $U/status/204`,
	`! curl -sf -w '%{http_code} %{exitcode}%{onerror} failed' $U/status/404`,
	`curl -so out -d abc -w '%{method} %{size_upload} %{size_download}\t%{content_type} %{filename_effective} 100%% %header{x-id}' $U/echo`,
	`curl -skw '%{http_version} %{remote_ip}:%{remote_port} %{urlnum} %{url}\n' $S/dl/a $S/dl/b`,
	`curl -so /dev/null -w '%{time_namelookup} %{time_connect} %{time_starttransfer} %{time_total}' $U/dl/a | tr 0-9 n | tr -s n`,
	`curl -sL -D headers -o body $U/latest`,
	`curl -sD - -o /dev/null $U/status/200`,
	`curl -sI $U/status/200`,
	`curl -si $U/status/201`,
	`curl -v $U/dl/a`,
	`curl --compressed $U/packed/gzip`,
	`for e in gzip deflate br zstd; do curl --compressed -H "Accept-Encoding: gzip, deflate, br, zstd" $U/packed/$e || exit; done`,

	// TLS.
	`! curl $S/dl/a`,
	`export CURL_CA_BUNDLE=ca.pem; curl --ssl-no-revoke --tcp-nodelay $S/dl/a`,
	`export CURL_CA_BUNDLE=missing.pem; curl $U/dl/a`,
	`curl -k --tlsv1.3 $S/dl/a`,
	`curl --cacert ca.pem --cert ca.pem --key key.pem $S/peer`,
	`cat ca.pem key.pem > both.pem; curl -kE both.pem $S/peer`,
}

// unlikeCurl has a line for each row of the table in docs/command.md, under the
// row's first cell.
var unlikeCurl = map[string]string{
	"A redirect, without `-L`":                    `curl $U/latest`,
	"A status of 400 or more, without `-f`":       `curl -o reply -w '%{http_code}' $U/status/404`,
	"A passing fault, without `--retry`":          `curl -f $U/flaky/503`,
	"`--retry` and a POST that may have run":      `curl -f --retry 1 -d a $U/flaky/500`,
	"`-X POST` and a 301, 302 or 303":             `curl -L -X POST "$U/to?/echo"`,
	"`-H` and a redirect to another origin":       `curl -L -H 'X-Id: 1' "$U/to?$AWAY/echo"`,
	"A download that fails halfway":               `curl --retry 0 -o tool $U/cut`,
	"`-C -` and a server without ranges":          `printf x > out; curl -C - -o out $U/status/200`,
	"Headers in `-i`, `-I` and `-D`":              `curl -I $U/unsorted`,
	"`{}` or `[]` in a URL":                       `curl "$U/dl/[1-2]"`,
	"More URLs than `-o` and `-O`":                `curl -O $U/dl/a $U/dl/b`,
	"`-T` and several URLs":                       `curl -T notes.txt $U/echo $U/echo`,
	"`--output-dir` alone":                        `curl --output-dir old $U/dl/a`,
	"A rare `-w` variable, such as `size_header`": `curl -w '%{size_header}' $U/dl/a`,
	"`--json`":     `curl --json '{}' $U/echo`,
	"`--parallel`": `curl --parallel $U/dl/a`,
}

func TestFetchDoesWhatCurlDoes(t *testing.T) {
	t.Parallel()
	testserver.Find(t, "curl")
	for i, line := range sameAsCurl {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			line, fails := strings.CutPrefix(line, "! ")
			curl, bide, stderr := runBoth(t, line)
			if !reflect.DeepEqual(curl, bide) || curl.failed != fails {
				t.Errorf("%s\ncurl: %+v\nbide: %+v\n%s", line, curl, bide, stderr)
			}
		})
	}
	for row, line := range unlikeCurl {
		t.Run(row, func(t *testing.T) {
			t.Parallel()
			if curl, bide, _ := runBoth(t, line); reflect.DeepEqual(curl, bide) {
				t.Errorf("%s\nis listed as different, but both give %+v", line, curl)
			}
		})
	}
}

func TestFetchDocsListExactlyWhatDiffersFromCurl(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/command.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| curl | bide fetch |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	var rows []string
	for _, m := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(table, -1) {
		rows = append(rows, m[1])
	}
	slices.Sort(rows)
	if want := slices.Sorted(maps.Keys(unlikeCurl)); !slices.Equal(rows, want) {
		t.Errorf("the page lists %q, want %q", rows, want)
	}
}

func TestFetchNamesItsOwnWayForACurlFlagThatItLacks(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.fetch(2, "-seSECRET").says("unknown flag: -e", "-H 'Referer:").hides("SECRET")
	sh.fetch(2, "--proxy-user=SECRET").says("unknown flag: --proxy-user", "use -x").hides("SECRET")
	sh.fetch(2, "--parallel", "http://127.0.0.1/SECRET").says("--parallel needs a number").hides("SECRET")
	sh.fetch(2, "--json", `{"a":1}`, "http://127.0.0.1/").says("Content-Type: application/json")
}

// An effect is what a script can see of a line.
type effect struct {
	failed bool
	stdout string
	files  map[string]string // those that are new or changed
}

// runBoth runs a line in a shell, with curl and then with "bide fetch" in its place.
func runBoth(t *testing.T, line string) (curl, bide effect, stderr string) {
	var site site
	secure := httptest.NewUnstartedServer(&site)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.EnableHTTP2, secure.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	given := map[string]string{
		"notes.txt": "one & two\r\nthree\n",
		".netrc":    "# mine\nmachine example.com login a password b\nmachine 127.0.0.1\n  login me\n  password \"p w\\\"\"\n",
		"ca.pem":    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})),
		"key.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	env := []string{"U=" + host(t, site.ServeHTTP), "AWAY=" + host(t, site.ServeHTTP), "S=" + secure.URL, "NO_PROXY=*", "no_proxy=*"}

	run := func(prelude string) (effect, string) {
		site.requests.Store(0)
		sh := newShell(t)
		for name, content := range given {
			sh.write(name, content)
		}
		sh.env = append([]string{"HOME=" + sh.dir, "CURL_HOME=" + sh.dir}, env...)
		s := sh.prepare()
		s.Args = []string{"sh", "-c", "mkdir old; " + prelude + line, s.Path}
		if s.Path, err = exec.LookPath("sh"); err != nil {
			t.Fatal(err)
		}
		failed := s.Run() != nil
		files := filesUnder(t, sh.dir)
		maps.DeleteFunc(files, func(name, content string) bool { return content != "" && given[name] == content })
		return effect{failed, s.stdout.String(), files}, s.stderr.String()
	}
	curl, curlSaid := run("")
	bide, bideSaid := run(`curl() { "$0" fetch "$@"; }; `)
	return curl, bide, curlSaid + bideSaid
}

// A site answers the lines. Its headers are in sorted order and the same each time.
type site struct{ requests atomic.Int32 }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Date", "Thu, 01 Jan 2026 00:00:00 GMT")
	h.Set("Content-Type", "text/plain")
	reply := func(status int, body string) {
		h.Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
	route, rest, _ := strings.Cut(r.URL.Path[1:], "/")
	status, _ := strconv.Atoi(rest)
	switch route {
	case "install.sh":
		reply(200, `echo "installed $*" | tee receipt`)
	case "dl":
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("the content of "+rest))
	case "latest":
		h.Set("Location", "/status/200")
		reply(302, "moved")
	case "to":
		h.Set("Location", r.URL.RawQuery)
		reply(302, "moved")
	case "login":
		h.Set("Set-Cookie", "session=1")
		h.Set("Location", "/echo")
		reply(302, "")
	case "attachment":
		h.Set("Content-Disposition", "attachment; filename="+r.URL.Query().Get("as"))
		reply(200, "attached")
	case "flaky":
		if s.requests.Add(1) > 1 {
			status = 200
		}
		fallthrough
	case "status":
		reply(status, http.StatusText(status))
	case "unsorted":
		h["a-lower"] = []string{"case"}
		reply(200, "")
	case "cut":
		h.Set("Content-Length", "10")
		fmt.Fprint(w, "half")
	case "drip":
		drip(w, r)
	case "hang":
		<-r.Context().Done()
	case "agent":
		reply(200, fmt.Sprintf("%q", r.Header["User-Agent"]))
	case "peer":
		reply(200, fmt.Sprint(len(r.TLS.PeerCertificates), " certificates"))
	case "packed":
		h.Set("Content-Encoding", rest)
		packer := packers[rest](w)
		fmt.Fprint(packer, "unpacked ", rest)
		packer.Close()
	default:
		h.Set("X-Id", "7")
		reply(200, describe(r))
	}
}

var packers = map[string]func(io.Writer) io.WriteCloser{
	"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
	"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
}

// describe returns a request, less what is each client's own choice.
func describe(r *http.Request) string {
	var text strings.Builder
	fmt.Fprintln(&text, r.Method, r.RequestURI)
	r.Header.WriteSubset(&text, map[string]bool{"User-Agent": true, "Expect": true, "Content-Length": true}) //nolint:errcheck // A Builder takes every write.
	io.Copy(&text, r.Body)                                                                                   //nolint:errcheck // The test compares what arrives.
	if _, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); parameters["boundary"] != "" {
		return strings.ReplaceAll(text.String(), parameters["boundary"], "BOUNDARY")
	}
	return text.String()
}
