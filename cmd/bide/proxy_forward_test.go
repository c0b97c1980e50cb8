//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func lasting(body string) bidetest.Reply {
	return bidetest.Reply{Body: body, Header: http.Header{"Cache-Control": {"max-age=600"}}}
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func TestProxyServesACommandsHTTPSAndHTTP(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	secure, plain := bidetest.NewScript(refusal("0"), lasting("s")), bidetest.NewScript(refusal("0"), lasting("p"))
	n.site("secure", secure.ServeHTTP)
	n.route("plain.example.test", strings.TrimPrefix(host(t, plain.ServeHTTP), "http://"))
	sh := n.shell("curl")
	const get = `curl -q -fsS -H 'Authorization: Bearer SECRET' -H 'X-Forwarded-For: me' `
	sh.proxy(get+`--http1.1 'https://secure.example.test/SECRET/a%2Fb?key=SECRET;x' && `+get+`--http2 'https://secure.example.test/SECRET/a%2Fb?key=SECRET;x' && `+
		get+`http://plain.example.test/ http://plain.example.test/`, "--access-log").
		prints("sspp").hides("SECRET").says("secure.example.test: 2 requests, 1 hit, 1 refusal, held ", "plain.example.test: 2 requests, 1 hit, 1 refusal, held ")
	got := secure.Requests()[1]
	if h := got.Header; got.URL != "/SECRET/a%2Fb?key=SECRET;x" || h.Get("Authorization") != "Bearer SECRET" || h.Get("X-Forwarded-For") != "me" || h.Get("Proxy-Authorization") != "" {
		t.Errorf("the host got %+v", got)
	}
	sh.holds(nil)
}

func TestProxyDoesNotShowInTheHeadersThatCurlPrints(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.site("a", http.NotFound)
	sh := n.shell("curl")
	sh.env = append(sh.env, "HOME="+sh.dir, "XDG_CONFIG_HOME=")
	const status = `curl -sI --http1.1 https://a.example.test | grep '^HTTP/\|^mine'`
	sh.proxy(status).prints("HTTP/1.1 404 Not Found\r\n")
	sh.write(".curlrc", "write-out = mine")
	sh.proxy(status).prints("HTTP/1.1 404 Not Found\r\nmine\n")
}

func TestProxyRunsUnderAnother(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.site("a", says("ok"))
	sh := confined(t, "curl")
	binary := sh.prepare().Path
	sh.env = n.shell().env
	sh.env = append(sh.env, "BIDE="+binary)
	sh.proxy(`"$BIDE" proxy -q -- curl -q -fsS https://a.example.test`).prints("ok").says("a.example.test: 1 request").hides("rejected")
}

func TestProxyGivesNothingWithoutItsPassword(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.site("a", func(http.ResponseWriter, *http.Request) { t.Error("the host was reached") })
	n.shell("curl").proxy(`at=${https_proxy#*@}
		for login in "" bide:@ bide:wrong@; do
			curl -q -so /dev/null -w '%{http_connect} ' -x "http://$login$at" https://a.example.test
			curl -q -so /dev/null -w '%{http_code} ' -x "http://$login$at" http://a.example.test
		done
		curl -q -so /dev/null -w '%{http_code}' "http://$at/"`).prints("407 407 407 407 407 407 407").says("sent nothing through the proxy")
}

func TestProxyWritesNoKeyAndKeepsTheTrustThatItsCommandHad(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	sh := n.shell()
	other, _ := newAuthority(t)
	text, err := os.ReadFile(other)
	noError(t, err)
	sh.write("both.pem", strings.ReplaceAll(string(text)+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")})), "\n", "\r\n"))
	sh.env = append(sh.env, "NPM_CONFIG_CAFILE=both.pem", "NODE_EXTRA_CA_CERTS=both.pem", "OTHER="+other, "HAD="+n.ca, "npm_config_fetch_timeout=999999999")
	sh.proxy(`has() { grep -qF "$(sed -n 4p "$2")" "$1"; }
		has $SSL_CERT_FILE $HAD && has $npm_config_cafile $OTHER && has $NODE_EXTRA_CA_CERTS $OTHER && ! grep -r 'PRIVATE KEY' $TMPDIR &&
		echo "$NPM_CONFIG_CAFILE$GIT_SSL_CAINFO$npm_config_fetch_timeout $PIP_TIMEOUT"`).prints("999999999 300\n")
}

func TestProxyPassesThroughWhatItCannotServe(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	privateCA, private := newAuthority(t)
	n.siteWith("private", private, says("private "))
	mutual := n.secure.Clone()
	mutual.ClientAuth = tls.RequestClientCert
	n.siteWith("mutual", mutual, says("mutual "))
	n.site("excluded", says("excluded "))
	n.site("virtual", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) })
	sh := n.shell("curl")
	sh.env = append(sh.env, "REAL="+n.ca, "PRIVATE="+privateCA)
	// Each that trusts only the real authority proves that it saw the real certificate.
	sh.proxy(`curl -q -fs https://private.example.test; echo "unverified: $?"
		curl -q -fsS --cacert $PRIVATE https://private.example.test &&
		curl -q -fsS --cacert $REAL https://mutual.example.test https://excluded.example.test &&
		curl -q -fsS -H 'Host: other.test' https://virtual.example.test`, "--pass-through", "excluded.example.test").
		prints("unverified: 60\nprivate mutual excluded other.test").
		says("private.example.test is passed through", "--upstream-ca", "asks for a client certificate", "excluded.example.test: 1 passed through", " for 0 upstream requests")

	sh.proxy(`curl -q -fsS https://private.example.test`, "--upstream-ca", privateCA).prints("private ").says("for 1 upstream request")

	// The file may be a pipe, which can be read only once.
	text, err := os.ReadFile(privateCA)
	noError(t, err)
	sh.stdin = strings.NewReader(string(text))
	sh.proxy(`curl -q -fsS https://private.example.test`, "--upstream-ca=/dev/stdin").prints("private ").says("for 1 upstream request")
}

// connectThrough starts a proxy, and returns a way to open tunnels through it and the roots that
// its command has.
func connectThrough(t *testing.T, n *internet) (func(address string) net.Conn, *tls.Config) {
	sh := n.shell()
	input, hold := pipe(t)
	sh.stdin = input
	s := sh.prepare("proxy", "--", "sh", "-c", `echo "$https_proxy $SSL_CERT_FILE ."; read line`).begin()
	t.Cleanup(func() {
		hold.Close()
		_ = s.Wait()
	})
	s.stdout.await(t, " .\n")
	said := strings.Fields(s.stdout.String())
	via, err := url.Parse(said[0])
	noError(t, err)
	roots, err := os.ReadFile(said[1])
	noError(t, err)
	secure := &tls.Config{RootCAs: x509.NewCertPool()}
	secure.RootCAs.AppendCertsFromPEM(roots)
	return func(address string) net.Conn {
		raw, err := net.Dial("tcp", via.Host)
		noError(t, err)
		t.Cleanup(func() { raw.Close() })
		password, _ := via.User.Password()
		req := &http.Request{Method: http.MethodConnect, Header: http.Header{}}
		req.SetBasicAuth("bide", password)
		fmt.Fprintf(raw, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: %s\r\n\r\n", address, req.Header.Get("Authorization"))
		conn := onward.Replay(raw, nil)
		if resp, err := http.ReadResponse(conn.Reader, req); err != nil || resp.StatusCode != http.StatusOK {
			t.Fatalf("CONNECT gave %v and %v", resp, err)
		}
		return conn
	}, secure
}

func TestProxyCarriesOtherProtocols(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	connect, secure := connectThrough(t, n)
	// Those whose server speaks first take a second, so all run at once. t.Parallel would have
	// them wait for other tests, until the proxy's time was up.
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, c := range map[string]struct {
		secure    bool
		protocols []string
		greeting  string
	}{
		"ssh": {}, "smtp": {greeting: "220 ready\n"},
		"redis": {secure: true}, "imaps": {secure: true, greeting: "* OK\n"}, "grpc": {secure: true, protocols: []string{"h2"}},
	} {
		test := func(t *testing.T) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			noError(t, err)
			defer l.Close()
			n.route(name+".example.test:1", l.Addr().String())
			if c.secure {
				l = tls.NewListener(l, n.secure)
			}
			go echoEach(l, c.greeting)

			conn := connect(name + ".example.test:1")
			if c.secure {
				conn = tls.Client(conn, &tls.Config{ServerName: name + ".example.test", RootCAs: secure.RootCAs, NextProtos: c.protocols})
			}
			wantLine(t, conn, c.greeting)
			fmt.Fprint(conn, "PING\n")
			wantLine(t, conn, "PING\n")
		}
		cases.Go(func() { t.Run(name, test) })
	}

	n.site("socket", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	})
	conn := tls.Client(connect("socket.example.test:443"), &tls.Config{ServerName: "socket.example.test", RootCAs: secure.RootCAs})
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: socket.example.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("the upgrade gave %v and %v", resp, err)
	}
	fmt.Fprint(conn, "frame")
	wantLine(t, conn, "frame")
}

func echoEach(l net.Listener, greeting string) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go func() {
			defer conn.Close()
			fmt.Fprint(conn, greeting)
			_, _ = io.Copy(conn, conn)
		}()
	}
}

func wantLine(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q with error %v, want %q", got, err, want)
	}
}

func TestProxyLetsAToolThatRejectsItsCertificateThroughNextTime(t *testing.T) {
	t.Parallel()
	for program, line := range map[string]string{
		"curl": `curl -q -fs --cacert $REAL https://a.example.test/a`,                                // objects in the handshake
		"npm":  `npm view --cafile=$REAL --fetch-retries=0 --registry=https://a.example.test a 2>&-`, // hangs up after it
	} {
		t.Run(program, func(t *testing.T) {
			if t.Parallel(); program == "npm" {
				testserver.Slow(t)
			}
			n := newInternet(t)
			n.site("a", says(`{"name":"a","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"a","version":"1.0.0","dist":{}}}}`))
			sh := n.shell(program, "curl")
			sh.env = append(sh.env, "REAL="+n.ca)
			// The proxy hears of the rejection a moment after the tool has ended.
			s := sh.prepareProxy("! "+line+" && until test -e told; do sleep 0.05; done && "+line, "--quiet").begin()
			s.stderr.await(t, "rejected this run's certificate for a.example.test")
			sh.write("told", "")
			s.exits(0).says("$SSL_CERT_FILE", "--pass-through a.example.test").hides("passed through\n")
		})
	}
}

func TestProxyTakesNoTimeoutInTheHandshakeForARejection(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	asked, left := make(chan struct{}, 1), make(chan struct{})
	slow := n.secure.Clone()
	slow.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-left
		return nil, nil
	}
	n.siteWith("slow", slow, says("ok"))
	connect, secure := connectThrough(t, n)
	secure.ServerName = "slow.example.test"

	// The client stops sending while the proxy waits for the host, and the proxy then hangs up.
	first := connect("slow.example.test:443")
	go func() {
		<-asked
		_ = onward.CloseWrite(first)
	}()
	err := tls.Client(first, secure).Handshake()
	close(left)
	if !errors.Is(err, io.EOF) {
		t.Errorf("the first handshake ended with %v", err)
	}

	second := tls.Client(connect("slow.example.test:443"), secure)
	noError(t, second.Handshake())
	if issuer := second.ConnectionState().PeerCertificates[0].Issuer.CommonName; !strings.HasPrefix(issuer, "bide proxy") {
		t.Errorf("the next try was passed through, to a certificate from %s", issuer)
	}
}

func TestProxyLeavesABuildsOwnServersAlone(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--for=npm"}} {
		own, _ := scripted(t, refusal("0"), lasting("1 "), lasting("2 "), lasting("3 "))
		// The last is sent to the proxy whatever NO_PROXY says.
		newInternet(t).shell("curl").proxy(`U=`+own+`; curl -q -s $U $U $U && curl -q -s --noproxy '' $U`, flags...).prints("slow down1 2 3 ")
	}
}

func TestProxyLetsNoToolTakeAHostThatIsDownForUp(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.route("down.example.test:443", "")
	n.shell("curl").proxy(`U=https://down.example.test; ! curl -q -s $U && ! curl -q -s --http1.1 $U && ! curl -q -sIo /dev/null $U && ! curl -q -fs --http1.1 --retry 1 $U`, "--max-attempts=1").
		prints("").says("GET https://down.example.test: ", "5 given up")
}

func TestProxyCachesForAHostThatNobodyNamedOnlyWhatIsSureToLast(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	var asked, fetched atomic.Int64
	n.site("api", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, asked.Add(1)) })
	n.site("mods", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint("https://cdn.example.test/blob?signature=", fetched.Load()), http.StatusFound)
	})
	n.site("cdn", func(w http.ResponseWriter, r *http.Request) {
		if fetched.Add(1); r.Header.Get("Authorization")+r.Header.Get("X-Token") != "" {
			t.Errorf("the CDN got %v", r.Header)
		}
		fmt.Fprint(w, "module m\n")
	})
	const module = ` https://mods.example.test/m/@v/v1.0.0.mod`
	n.shell("curl").proxy(`curl -q -sL https://api.example.test/health https://api.example.test/health && curl -q -sL -u me:SECRET -H 'X-Token: SECRET'` + module + module).
		prints("12module m\nmodule m\n")
	if fetched.Load() != 1 {
		t.Errorf("the file was fetched %d times", fetched.Load())
	}
}

func TestProxyLeavesARedirectToTheClientThatHasItsCookie(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	guarded := func(refusal string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if _, err := r.Cookie("pass"); err != nil {
				fmt.Fprint(w, refusal)
				return
			}
			fmt.Fprint(w, "file ")
		}
	}
	n.site("cdn", guarded("no cookie"))
	n.site("sso", guarded("<html>log in</html>"))
	n.site("files", func(w http.ResponseWriter, r *http.Request) {
		to, _, _ := strings.Cut(r.URL.Path[1:], "-")
		if to == "cdn" {
			http.SetCookie(w, &http.Cookie{Name: "pass", Value: "1", Domain: "example.test"})
		}
		http.Redirect(w, r, "https://"+to+".example.test/blob", http.StatusFound)
	})
	n.shell("curl").proxy(`curl -q -sL -c jar https://files.example.test/cdn-1.0.whl && curl -q -sL -b jar https://files.example.test/sso-1.0.whl`).
		prints("file file ")
}

func TestProxyResendsNoWriteThatMayHaveRun(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	script := bidetest.NewScript(refusal("0"), bidetest.Reply{Status: http.StatusInternalServerError, Body: "failed"})
	n.site("api", script.ServeHTTP)
	n.shell("curl").proxy(`curl -q -s -d order https://api.example.test/orders`).prints("failed")
	if got := script.Requests(); len(got) != 2 || got[1].Body != "order" {
		t.Errorf("the host got %v", got)
	}
}

func TestProxyLogsAsJSON(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	n.site("a", bidetest.NewScript(refusal("0"), lasting("body")).ServeHTTP)
	s := n.shell("curl").proxy(`curl -q -s https://a.example.test/x/-/x-1.0.0.tgz?key=SECRET`, "--log-format=JSON", "--access-log").hides("SECRET")
	type record struct {
		URL, Cache, Host        string
		Status, Bytes, Refusals int
	}
	found := map[record]bool{}
	for line := range strings.Lines(s.stderr.String()) {
		var r record
		noError(t, json.Unmarshal([]byte(line), &r))
		found[r] = true
	}
	if !found[record{URL: "https://a.example.test/…/x-1.0.0.tgz", Cache: "fetched", Status: 200, Bytes: 4}] || !found[record{Host: "a.example.test", Refusals: 1}] {
		t.Errorf("the log is\n%s", &s.stderr)
	}
	n.shell("curl").proxy(`curl -q -s https://a.example.test`, "--quiet").prints("body").says()
}

func TestProxyPacesPromptsToAnyHost(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	var prompts atomic.Int64
	n.site("models", bidetest.NewModelServer(bidetest.Models{
		Limits: map[string]bidetest.ModelLimits{"small": {Requests: 600, Tokens: 10_000}},
		Answer: func(bidetest.Prompt) bidetest.Answer {
			if prompts.Add(1) == 1 {
				return bidetest.Answer{Text: "lost", Fault: bidetest.Overloaded} // inside a stream, under status 200
			}
			return bidetest.Answer{Text: "found"}
		},
	}).ServeHTTP)
	n.shell("curl").proxy(`curl -q -s -H 'Content-Type: application/json' -d '{"model":"small","stream":true,"messages":[{"role":"user","content":"a"}]}' \
		https://models.example.test/v1/chat/completions | grep -q found`, "--llm").says("for 2 upstream requests")
}
