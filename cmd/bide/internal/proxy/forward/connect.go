package forward

import (
	"bufio"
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

// connect answers CONNECT. It serves the HTTP in the tunnel, and passes on anything else.
func (f *Proxy) connect(w http.ResponseWriter, req *http.Request) {
	target := &url.URL{Scheme: "https", Host: req.URL.Host}
	dial := f.dialer(target)

	// A tunnel does not say which tool it is for, so any may be a named one's.
	passed := !f.serves(target, len(f.Agents) > 0) || goIgnoresOurAuthority && isGo(req.UserAgent())
	var server net.Conn
	if passed {
		var err error
		if server, err = dial(req.Context()); err != nil {
			refuseTunnel(w, err)
			return
		}
	}
	client, err := accept(w)
	if err != nil {
		if passed {
			server.Close()
		}
		return
	}
	stop := context.AfterFunc(f.open, func() { client.Close() })
	defer stop()

	if !passed {
		server = f.awaitFirstWord(client, dial)
	}
	switch {
	case server != nil:
		f.served.Passed(target)
		onward.Join(client, server)
	case client.Reader.Buffered() == 0:
		client.Close()
	case bytes.HasPrefix(sofar(client), []byte{tlsHandshake}):
		f.serveTLS(client, target, req.UserAgent())
	case isHTTP(sofar(client)):
		f.tunnels.give(client, &url.URL{Scheme: "http", Host: target.Host})
	default:
		f.pass(client, target, dial)
	}
}

func (f *Proxy) dialer(target *url.URL) dialFunc {
	return func(ctx context.Context) (net.Conn, error) { return onward.Dial(ctx, target.Host, f.Roots) }
}

func refuseTunnel(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if e, ok := errors.AsType[*wire.ProxyError](err); ok && e.Status != http.StatusProxyAuthRequired {
		status = e.Status
	}
	http.Error(w, "bide proxy: "+err.Error(), status)
}

// accept tells the client that its tunnel is open.
func accept(w http.ResponseWriter) (*onward.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		conn.Close()
		return nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // it has that many
	return replay(conn, early), nil
}

// replay returns conn with the bytes that were taken from it put back.
func replay(conn net.Conn, taken []byte) *onward.Conn {
	return &onward.Conn{Conn: conn, Reader: bufio.NewReader(io.MultiReader(bytes.NewReader(taken), conn))}
}

// serveTLS takes the host's place in the handshake, if both the host and the client allow.
func (f *Proxy) serveTLS(client *onward.Conn, target *url.URL, agent string) {
	hello, client := readHello(client)
	helloAt := time.Now()
	var protocols []string
	var known *tool
	readable := hello != nil && mayBeHTTP(hello, target)
	if readable {
		known = f.toolOf(target, agent, hello)
		readable, protocols = f.readable(target)
	}
	if !readable || known.hasRejected() {
		f.pass(client, target, f.dialer(target))
		return
	}

	secured := tls.Server(client, &tls.Config{
		NextProtos: protocols, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.Authority.certify(target.Hostname()) },
	})
	if err := secured.Handshake(); err != nil {
		if objects(err) {
			known.noteObjection()
		} else {
			known.noteHangUp(helloAt)
		}
		client.Close()
		return
	}
	f.serveSecured(onward.Buffer(secured), target, known)
}

// serveSecured serves what the client says once the handshake is over.
func (f *Proxy) serveSecured(inner *onward.Conn, target *url.URL, known *tool) {
	shookAt := time.Now()
	dial := func(ctx context.Context) (net.Conn, error) { return f.dialTLS(ctx, target, nil) }
	if server := f.awaitFirstWord(inner, dial); server != nil {
		f.served.Passed(target)
		onward.Join(inner, server)
		return
	}
	if inner.Reader.Buffered() == 0 {
		known.noteHangUp(shookAt)
		inner.Close()
		return
	}
	known.noteAccepted()
	if isHTTP(sofar(inner)) {
		f.tunnels.give(inner, target)
		return
	}
	f.pass(inner, target, dial)
}

// pass joins client to a new connection.
func (f *Proxy) pass(client net.Conn, target *url.URL, dial dialFunc) {
	f.served.Passed(target)
	server, err := dial(f.open)
	if err != nil {
		f.Log.Printf("%s: %v", wire.Host(target), err)
		client.Close()
		return
	}
	onward.Join(client, server)
}

// mayBeHTTP reports whether a client may be about to speak plain HTTP to the tunnel's own
// host. One that offers HTTP/2 alone is speaking gRPC.
func mayBeHTTP(hello *tls.ClientHelloInfo, target *url.URL) bool {
	sameHost := hello.ServerName == "" || strings.EqualFold(hello.ServerName, strings.TrimSuffix(target.Hostname(), "."))
	offersHTTP := len(hello.SupportedProtos) == 0 || slices.Contains(hello.SupportedProtos, "http/1.1")
	return sameHost && offersHTTP && slices.Max(append(hello.SupportedVersions, 0)) >= tls.VersionTLS12
}
