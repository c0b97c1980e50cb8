package forward

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/wire"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// goIgnoresOurAuthority is true where Go asks the system to verify, and reads no SSL_CERT_FILE.
const goIgnoresOurAuthority = runtime.GOOS == "darwin" || runtime.GOOS == "windows"

// A tunnel is a client's connection to one host, before or after its TLS is taken off.
type tunnel struct {
	*Proxy
	target *url.URL
	client *onward.Conn
	dial   func(context.Context) (net.Conn, error)
	server net.Conn // nil until the tunnel is known to be passed on
}

// connect answers CONNECT. It serves the HTTP in the tunnel, and passes on anything else.
func (f *Proxy) connect(w http.ResponseWriter, req *http.Request) {
	t := &tunnel{Proxy: f, target: &url.URL{Scheme: "https", Host: req.URL.Host}}
	t.dial = func(ctx context.Context) (net.Conn, error) { return onward.Dial(ctx, t.target.Host, f.Roots) }

	// A tunnel does not say which tool it is for, so any may be a named one's.
	if !f.serves(t.target, len(f.Agents) > 0) || goIgnoresOurAuthority && isGo(req.UserAgent()) {
		server, err := t.dial(req.Context())
		if err != nil {
			refuseTunnel(w, err)
			return
		}
		defer server.Close()
		t.server = server
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // if it has left, so says the next read
	t.client = onward.Replay(conn, sofar(buffered.Reader))

	if t.server == nil {
		t.awaitFirstWord()
	}
	if t.server == nil && bytes.HasPrefix(sofar(t.client.Reader), []byte{tlsHandshake}) {
		t.readTLS(req.UserAgent())
		return
	}
	t.carry("http")
}

func refuseTunnel(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if e, ok := errors.AsType[*wire.ProxyError](err); ok && e.Status != http.StatusProxyAuthRequired {
		status = e.Status
	}
	http.Error(w, "bide proxy: "+err.Error(), status)
}

// readTLS takes the host's place in the handshake, if both the host and the client allow.
func (t *tunnel) readTLS(agent string) {
	hello := t.readHello()
	if hello == nil || !mayBeHTTP(hello, t.target) {
		t.pass()
		return
	}
	// A client that times out before it has seen our certificate says nothing of that.
	stayed := t.staysUntil(t.probe(t.target))
	if !stayed {
		t.client.Close()
		return
	}
	known, host := t.toolOf(t.target, agent, hello), t.hostOf(t.target)
	if host.passed.Load() || known.hasRejected() {
		t.pass()
		return
	}

	shownAt := time.Now()
	secured := tls.Server(t.client, &tls.Config{
		NextProtos: host.protocols(), SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return t.Authority.certify(t.target.Hostname()) },
	})
	if err := secured.Handshake(); err != nil {
		known.noteFailure(err, shownAt)
		t.client.Close()
		return
	}
	t.client = onward.Replay(secured, nil)
	t.dial = func(ctx context.Context) (net.Conn, error) { return t.dialTLS(ctx, t.target, nil) }
	shookAt := time.Now()
	t.awaitFirstWord()
	if t.client.Reader.Buffered() > 0 {
		known.noteAccepted()
	} else if t.server == nil {
		known.noteFailure(io.EOF, shookAt)
	}
	t.carry("https")
}

// mayBeHTTP reports whether a client may be about to speak plain HTTP to the tunnel's own
// host. One that offers HTTP/2 alone is speaking gRPC.
func mayBeHTTP(hello *tls.ClientHelloInfo, target *url.URL) bool {
	sameHost := hello.ServerName == "" || strings.EqualFold(hello.ServerName, strings.TrimSuffix(target.Hostname(), "."))
	offersHTTP := len(hello.SupportedProtos) == 0 || slices.Contains(hello.SupportedProtos, "http/1.1")
	return sameHost && offersHTTP && slices.Max(append(hello.SupportedVersions, 0)) >= tls.VersionTLS12
}

// carry serves or passes on a tunnel in which one side has spoken, or the client has left.
func (t *tunnel) carry(scheme string) {
	switch said := sofar(t.client.Reader); {
	case t.server == nil && len(said) == 0:
		t.client.Close()
	case t.server == nil && isHTTP(said):
		t.serveHTTP(scheme)
	default:
		t.pass()
	}
}

// pass joins the client to the host.
func (t *tunnel) pass() {
	t.served.Passed(t.target)
	if t.server == nil {
		server, err := t.dial(t.open)
		if err != nil {
			t.log.Printf("%s: %v", wire.Host(t.target), err)
			t.client.Close()
			return
		}
		t.server = server
	}
	onward.Join(t.client, t.server)
}

// serveHTTP sends each request where the tunnel leads, whatever host it names itself.
func (t *tunnel) serveHTTP(scheme string) {
	server := &http.Server{Protocols: new(http.Protocols), ErrorLog: t.log.Logger, BaseContext: func(net.Listener) context.Context { return t.open }}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // as any TLS has been taken off
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if scheme == "https" && t.hostOf(t.target).passed.Load() {
			t.client.Close() // we have learned that since it was opened, so the client must open another
			return
		}
		req = req.Clone(req.Context())
		req.URL.Scheme, req.URL.Host = scheme, t.target.Host
		t.serve(w, req)
	})
	_ = server.Serve(&oneConn{Conn: t.client}) // it fails at the second Accept, and goes on serving the first
}

// A oneConn is a listener that gives one connection.
type oneConn struct {
	net.Conn
	given bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.given {
		return nil, net.ErrClosed
	}
	l.given = true
	return l.Conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.LocalAddr() }
