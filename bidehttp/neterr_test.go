package bidehttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// sayRaw answers an HTTP/1 request with the given bytes, and hangs up.
func sayRaw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // an error shows in the reply's fate
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, text)
	}
}

func TestOnlyErrorsKnownToPassAreRetried(t *testing.T) {
	for err, want := range map[error]bool{
		io.EOF: true, io.ErrUnexpectedEOF: true, os.ErrDeadlineExceeded: true,
		&net.DNSError{IsTemporary: true}:                   true,
		&net.DNSError{IsTimeout: true}:                     true,
		&net.DNSError{IsNotFound: true}:                    false,
		&net.DNSError{IsNotFound: true, IsTemporary: true}: false,
		&tls.CertificateVerificationError{Err: io.EOF}:     false,
		syscall.EACCES: false, context.Canceled: false,
		errors.New("no token for the GOAWAY service"): false,
	} {
		for _, err := range []error{err, &net.OpError{Op: "dial", Err: err}, fmt.Errorf("signing: %w", err), errors.Join(err)} {
			wantEqual(t, fmt.Sprintf("%#v", err), bidehttp.OnNetworkError(bidehttp.Outcome{Err: err}) == bidehttp.Retry, want)
		}
	}
}

func TestAResetConnectionIsRetried(t *testing.T) {
	s := overHTTP1(t, turns(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0) // without it the test only sees an EOF
		conn.Close()
	}, sayOK))
	getFrom(t, s.client(&bidehttp.Transport{}), s.url).want(t, 200, "", 2)
}

func TestAResponseCutAnywhereIsMended(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nETag: \"v1\"\r\nContent-Length: 10\r\n\r\n"
	const body = "0123456789"
	for cut := range len(head + body) {
		inBubble(t, strconv.Itoa(cut), func(t *testing.T) {
			s := inMemory(t, turns(sayRaw((head + body)[:cut]), serveVersion(`"v1"`, body)))
			getFrom(t, s.client(&bidehttp.Transport{}), s.url).wantBody(t, body)
		})
	}
}

func TestABadCertificateGetsOneAttempt(t *testing.T) {
	t.Parallel()
	s := overHTTP2(t, http.HandlerFunc(sayOK))
	got := getFrom(t, s.client(&bidehttp.Transport{Base: new(http.Transport)}), s.url)
	got.want(t, 0, bide.NotRetryable, 1)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](got.err); !ok {
		t.Errorf("got %v", got.err)
	}
	wantEqual(t, "connections", s.conns.Load(), 1)
}

func TestHTTPSToAPlainServerIsASchemeMismatch(t *testing.T) {
	s := overHTTP1(t, http.HandlerFunc(sayOK))
	if err := getFrom(t, s.client(&bidehttp.Transport{}), strings.Replace(s.url, "http", "https", 1)).err; !errors.Is(err, http.ErrSchemeMismatch) {
		t.Errorf("got %v", err)
	}
	wantEqual(t, "connections", s.conns.Load(), 1)
}

func TestAMalformedRequestGetsOneAttempt(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		s := serve(t, bidetest.NewScript())
		for _, req := range []*http.Request{
			requestOf(t.Context(), "GET", "gopher://api.test", nil),
			requestOf(t.Context(), "GET", s.url, nil, "X-Bad", "a\nb"),
			requestOf(t.Context(), "GET", "http:///no-host", nil),
		} {
			complete(s.client(&bidehttp.Transport{}), req).want(t, 0, bide.NotRetryable, 1)
		}
	})
}

func TestTheBasesOwnTimeoutIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, turns(staySilent, sayOK))
		s.base.ResponseHeaderTimeout = time.Second
		getFrom(t, s.client(&bidehttp.Transport{}), s.url).want(t, 200, "", 2)
	})
}

func TestAnIdleConnectionThatTheServerClosedIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hangUp := make(chan struct{})
		s := inMemory(t, turns(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			<-hangUp
		}, sayOK))
		j := new(journal)
		client := s.client(&bidehttp.Transport{Policy: briskly(j.option())})
		getFrom(t, client, s.url).want(t, 204, "", 1)

		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if info.Reused {
				close(hangUp)
				synctest.Wait()
			}
		}})
		// The writer is gone before the headers are written, which is proof enough.
		complete(client, requestOf(ctx, "POST", s.url, nil)).want(t, 200, "", 2)
		j.wantError(t, "http: server closed idle connection")
	})
}

func (j *journal) wantError(t *testing.T, text string) {
	t.Helper()
	for _, e := range j.events {
		if e.Err != nil && strings.Contains(e.Err.Error(), text) {
			return
		}
	}
	t.Errorf("no error has %q: %v", text, j.events)
}

// These errors come only from races inside net/http.
func TestErrorsThatCannotBeProvokedAreInGosSource(t *testing.T) {
	t.Parallel()
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	var source []byte
	for _, pattern := range []string{"h2_bundle.go", "transport.go", "internal/http2/transport.go"} {
		files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src/net/http", pattern))
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			source = append(source, text...)
		}
	}
	for text, unprocessed := range map[string]bool{
		"http2: client conn not usable":                              true,
		"http2: client conn could not be established":                true,
		"http2: client conn is closed":                               false,
		"http2: client connection force closed via ClientConn.Close": false,
		"net/http: cannot rewind body after connection loss":         false,
	} {
		wantEqual(t, text+" is in the source", strings.Contains(string(source), "errors.New("+strconv.Quote(text)+")"), true)
		base := baseFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New(text) })
		client := site{}.client(&bidehttp.Transport{Base: base})
		getFrom(t, client, "http://api.test").want(t, 0, bide.AttemptsSpent, 3)
		wantEqual(t, text+" resends a POST", postTo(t, client, "http://api.test").report.Attempts > 1, unprocessed)
	}
}
