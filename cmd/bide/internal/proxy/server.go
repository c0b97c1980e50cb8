package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// No timeout covers a whole exchange, since a hold or a download may take any time.
const (
	headerTimeout = 10 * time.Second // for a request's headers
	stallTimeout  = time.Minute      // for one read of a request's body, or one write
	idleTimeout   = 2 * time.Minute  // between requests; longer than clients keep a connection
)

// stopPoll trades the delay of a stop for wake-ups.
const stopPoll = 10 * time.Millisecond

// Serve starts to serve h on l behind the rules, with TLS unless secure is nil. Like the other
// methods that start and stop servers, it is for one goroutine.
func (p *Proxy) Serve(l net.Listener, h http.Handler, secure *tls.Config, rules access.Rules) {
	log, refusalLog := p.config.Log, onceAMinute()
	h = rules.Guard(h, func(req *http.Request, why string) {
		p.tally.add(allHosts, func(c *Counts) { c.Refused++ })
		refusalLog.Do(func() { log.Warnings.Printf("refused %s: %s", req.RemoteAddr, why) })
	})
	l = timedListener{l}
	if secure != nil {
		// Only HTTP/1.1 is offered, as a stalled HTTP/2 stream would escape the timeouts.
		l = tls.NewListener(l, secure)
	}
	p.servers = append(p.servers, p.start(l, log.Requests(h)))
}

// ServeAdmin starts to serve /healthz, /gate and /metrics on l, until p is closed.
func (p *Proxy) ServeAdmin(l net.Listener, rules access.Rules) {
	p.adminServer = p.start(timedListener{l}, rules.Guard(p.admin, func(*http.Request, string) {}))
}

func (p *Proxy) start(l net.Listener, h http.Handler) *http.Server {
	server := &http.Server{
		Handler: h, ConnContext: access.WithPeer, ErrorLog: p.config.Log.Warnings,
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
	go func() {
		select {
		case p.failed <- server.Serve(l):
		default:
		}
	}()
	return server
}

// Failed gives the error that has stopped a server from accepting connections.
func (p *Proxy) Failed() <-chan error { return p.failed }

// Drain waits for the requests in flight, or fails when ctx ends. The ports stay open meanwhile,
// as no other process can take them before this one ends. Later requests are hardly held.
func (p *Proxy) Drain(ctx context.Context) error {
	p.stopping.Store(true)
	p.config.Log.Print("stopping once the requests in flight have finished; a second signal cuts them")
	for p.early.Load() > 0 && ctx.Err() == nil {
		time.Sleep(stopPoll)
	}
	var servers errgroup.Group
	for _, server := range p.servers {
		servers.Go(func() error { return server.Shutdown(ctx) })
	}
	return servers.Wait()
}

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
	_ = c.SetWriteDeadline(time.Now().Add(stallTimeout)) // if the connection is closed, so says the write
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
		_ = c.SetWriteDeadline(time.Now().Add(stallTimeout))
		n, err = io.Copy(c.Conn, io.LimitReader(r, min(part, left-sent)))
	}
	return sent, err
}

// CloseWrite lets net/http deliver a response before it drops an unread request.
func (c timedConn) CloseWrite() error { return onward.CloseWrite(c.Conn) }
