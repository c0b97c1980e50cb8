package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
)

// oneConn is a listener with a single connection in memory.
type oneConn struct {
	conns chan net.Conn
	once  sync.Once
}

func (l *oneConn) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

func (l *oneConn) Addr() net.Addr { return &net.UnixAddr{} }

// dial sends text to a Server for h.
func (r *rig) dial(h http.Handler, text string) net.Conn {
	client, server := net.Pipe()
	l := &oneConn{conns: make(chan net.Conn, 1)}
	l.conns <- server
	r.Serve(l, h, nil, access.Rules{})
	must(io.WriteString(client, text))
	return client
}

func TestAStalledClientIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		sent, answer string
		after        time.Duration
	}{
		"in its headers":     {"GET /a HTTP/1.1\r\nHost: p\r\n", "", 10 * time.Second},
		"in a short body":    {"PUT /a HTTP/1.1\r\nHost: p\r\nContent-Length: 9\r\n\r\nhalf", "HTTP/1.1 408", time.Minute},
		"in a streamed body": {"PUT /a HTTP/1.1\r\nHost: p\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", "", time.Minute},
		"between requests":   {"GET /a HTTP/1.1\r\nHost: p\r\n\r\n", "HTTP/1.1 200", 2 * time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(io.Discard, req.Body) }))
			began := time.Now()
			got := string(must(io.ReadAll(r.dial(r, c.sent))))
			if took := time.Since(began); !strings.HasPrefix(got, c.answer) || took < c.after || took > c.after+time.Second {
				t.Errorf("dropped after %v, with %q", took, got)
			}
		})
	}
}

func TestAWriteTimesOutOnlyWhenTheClientStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		conn := newRig(t, bidetest.NewScript()).dial(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer close(ended)
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 32<<10))
			}
		}), "GET /a HTTP/1.1\r\nHost: p\r\n\r\n")
		for range 100 {
			time.Sleep(30 * time.Second)
			must(io.CopyN(io.Discard, conn, 64<<10))
		}
		stopped := time.Now()
		if <-ended; time.Since(stopped) > time.Minute {
			t.Errorf("the client was dropped after %v", time.Since(stopped))
		}
	})
}

func TestNoTimeoutCutsALongHoldOrASteadyUpload(t *testing.T) {
	for name, c := range map[string]struct {
		framing, part, end string
		parts              int
	}{
		"sized":   {"Content-Length: 8", "part", "", 2},
		"chunked": {"Transfer-Encoding: chunked", "4\r\npart\r\n", "0\r\n\r\n", 20},
	} {
		bubble(t, name, func(t *testing.T) {
			script := bidetest.NewScript(refusal(200), bidetest.Reply{Status: http.StatusCreated})
			r := newRig(t, script)
			conn := r.dial(r, "POST /a HTTP/1.1\r\nHost: p\r\n"+c.framing+"\r\n\r\n")
			for range c.parts {
				time.Sleep(50 * time.Second)
				fmt.Fprint(conn, c.part)
			}
			if c.end != "" {
				fmt.Fprint(conn, c.end)
			}
			resp := must(http.ReadResponse(bufio.NewReader(conn), nil))
			if got := script.Requests(); resp.StatusCode != http.StatusCreated || got[len(got)-1].Body != strings.Repeat("part", c.parts) {
				t.Errorf("got %s; the upstream got %v", resp.Status, got)
			}
		})
	}
}
