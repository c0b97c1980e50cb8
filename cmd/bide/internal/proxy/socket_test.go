package proxy_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onSockets starts a proxy for upstream, and returns its URL and a way to it.
func onSockets(t *testing.T, upstream *httptest.Server, changes ...func(*proxy.Config)) (string, *http.Transport) {
	t.Cleanup(upstream.Close)
	c := config(t, upstream.URL, t.Output())
	if upstream.TLS != nil {
		c.Upstreams[0].TLS = upstream.Client().Transport.(*http.Transport).TLSClientConfig
	}
	for _, change := range changes {
		change(&c)
	}
	p := must(proxy.New(c))
	t.Cleanup(p.Close)
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	p.Serve(l, p.Handler(0), nil, access.Rules{})
	client := &http.Transport{DisableCompression: true}
	t.Cleanup(client.CloseIdleConnections)
	return "http://" + l.Addr().String(), client
}

func get(url string, lines ...string) *http.Request {
	req := must(http.NewRequest(http.MethodGet, url, nil))
	req.Header = header(lines...)
	return req
}

func TestCompressionIsLeftToTheClientAndTheUpstream(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	fmt.Fprint(z, "plain")
	z.Close()
	url, client := onSockets(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Asked", r.Header.Get("Accept-Encoding"))
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(zipped.Bytes())
	})))
	for _, lines := range [][]string{nil, {"Accept-Encoding: gzip"}, nil} {
		got := exchange(client, get(url, lines...))
		if got.body != zipped.String() || got.header.Get("Content-Encoding") != "gzip" || got.header.Get("Asked") != header(lines...).Get("Accept-Encoding") {
			t.Errorf("with %v, got %v %q", lines, got.header, got.body)
		}
	}
}

func TestALiveStreamIsFlushed(t *testing.T) {
	for _, line := range []string{"Content-Type: text/event-stream", "Content-Type: application/x-ndjson", "Content-Length: 100"} {
		t.Run(line, func(t *testing.T) {
			url, client := onSockets(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				name, value, _ := strings.Cut(line, ": ")
				w.Header().Set(name, value)
				fmt.Fprintln(w, "first")
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			})))
			for range 2 {
				resp := must(client.RoundTrip(get(url)))
				defer resp.Body.Close()
				if got := must(bufio.NewReader(resp.Body).ReadString('\n')); got != "first\n" {
					t.Errorf("read %q", got)
				}
			}
		})
	}
}

func TestACutBodyDoesNotPassForWhole(t *testing.T) {
	url, client := onSockets(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})))
	for range 2 {
		if got := exchange(client, get(url)); got.err == nil {
			t.Errorf("got %q (%s)", got.body, got.source())
		}
	}
}

func TestAnHTTP2UpstreamIsRetriedAndCached(t *testing.T) {
	body := strings.Repeat("x", 200<<10)
	upstream := httptest.NewUnstartedServer(bidetest.NewScript(bidetest.Reply{Drop: true}, bidetest.Reply{Body: body}))
	upstream.EnableHTTP2 = true
	upstream.StartTLS()
	url, client := onSockets(t, upstream)
	for _, source := range []string{"fetched", "hit"} {
		if got := exchange(client, get(url)); got.body != body || got.source() != source {
			t.Errorf("got %d bytes (%s) and error %v, want %s", len(got.body), got.source(), got.err, source)
		}
	}
}

func TestTrailersPassThrough(t *testing.T) {
	url, client := onSockets(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Checksum")
		fmt.Fprint(w, "body")
		w.Header().Set("Checksum", "sum")
	})))
	for range 2 {
		resp := must(client.RoundTrip(get(url)))
		must(io.ReadAll(resp.Body))
		if resp.Body.Close(); resp.Trailer.Get("Checksum") != "sum" {
			t.Errorf("trailers = %v", resp.Trailer)
		}
	}
}

func TestAnUpgradePassesThrough(t *testing.T) {
	url, client := onSockets(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, rw)
	})))
	resp := must(client.RoundTrip(get(url, "Connection: Upgrade", "Upgrade: echo")))
	defer resp.Body.Close()
	fmt.Fprintln(resp.Body.(io.Writer), "hello")
	if got := must(bufio.NewReader(resp.Body).ReadString('\n')); got != "hello\n" {
		t.Errorf("read %q", got)
	}
}

func TestCargosOfferOfHTTP2DoesNotStopSharing(t *testing.T) {
	script := bidetest.NewScript()
	url, client := onSockets(t, httptest.NewServer(script))
	for _, source := range []string{"fetched", "hit"} {
		got := exchange(client, get(url, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"))
		if sent := script.Requests()[0].Header; got.source() != source || len(sent) > 1 {
			t.Errorf("got %v, and the upstream got %v", got.header, sent)
		}
	}
}

func TestAnAttemptThatTimesOutLeavesItsHTTP2Connection(t *testing.T) {
	var dead atomic.Pointer[string] // the first connection, which never answers
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if dead.CompareAndSwap(nil, &r.RemoteAddr); *dead.Load() == r.RemoteAddr {
			<-r.Context().Done()
		}
	}))
	upstream.EnableHTTP2 = true
	upstream.StartTLS()
	url, client := onSockets(t, upstream, func(c *proxy.Config) {
		c.Transport.Policy = must(bide.NewPolicy(bide.AttemptTimeout(500*time.Millisecond), bide.InitialDelay(time.Millisecond), bide.MaxAttempts(8)))
	})
	if got := exchange(client, get(url)); got.status != http.StatusOK {
		t.Errorf("got %d %s", got.status, got.body)
	}
}

func TestALargeHitFromDiskComesWhole(t *testing.T) {
	body := strings.Repeat("0123456789abcdef", 1<<16)
	url, client := onSockets(t, httptest.NewServer(bidetest.NewScript(bidetest.Reply{Body: body})), withDir(t.TempDir()))
	for _, source := range []string{"fetched", "hit", "hit"} {
		if got := exchange(client, get(url)); got.body != body || got.source() != source {
			t.Errorf("got %d bytes (%s) and error %v, want %s", len(got.body), got.source(), got.err, source)
		}
	}
}
