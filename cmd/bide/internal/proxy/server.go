package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
)

// No timeout covers a whole exchange, since a hold or a download may take any time.
const (
	headerTimeout = 10 * time.Second // for a request's headers
	stallTimeout  = time.Minute      // for one read of a request's body, or one write
	idleTimeout   = 2 * time.Minute  // between requests; longer than clients keep a connection
)

// A Server serves a handler with timeouts for slow clients.
type Server struct{ server *http.Server }

// Serve starts to serve h on l, with TLS unless secure is nil, and logs to p's log.
// The error that stops it from accepting connections goes to failed, if that has room.
func (p *Proxy) Serve(l net.Listener, h http.Handler, secure *tls.Config, failed chan<- error) *Server {
	server := &http.Server{
		Handler: h, ConnContext: access.WithPeer, ErrorLog: p.config.Log.Warnings,
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
	if l = (timedListener{l}); secure != nil {
		// Only HTTP/1.1 is offered, as a stalled HTTP/2 stream would escape the timeouts.
		l = tls.NewListener(l, secure)
	}
	go func() {
		select {
		case failed <- server.Serve(l):
		default:
		}
	}()
	return &Server{server}
}

// Drain closes the listener and waits for the requests in flight. It cuts those
// that are left when ctx ends, and then returns ctx's error.
func (s *Server) Drain(ctx context.Context) error {
	defer s.Close()
	return s.server.Shutdown(ctx)
}

// Close cuts every connection.
func (s *Server) Close() { s.server.Close() }

type timedListener struct{ net.Listener }

func (l timedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return timedConn{conn}, nil
}

// A timedConn gives each write a deadline of its own.
type timedConn struct{ net.Conn }

func (c timedConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// ReadFrom keeps the kernel's way of sending a file. Each part has its own deadline.
func (c timedConn) ReadFrom(r io.Reader) (sent int64, err error) {
	const part = 256 << 10
	// The kernel is asked only for a file under one limit, so the caller's is taken off.
	left := int64(math.MaxInt64)
	if limited, ok := r.(*io.LimitedReader); ok {
		r, left = limited.R, limited.N
		defer func() { limited.N -= sent }()
	}
	for n := int64(part); n == part && err == nil; sent += n {
		if err = c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
			break
		}
		n, err = io.Copy(c.Conn, io.LimitReader(r, min(part, left-sent)))
	}
	return sent, err
}

// CloseWrite lets net/http deliver a response before it drops an unread request.
func (c timedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
