package forward

import (
	"context"
	"net"
	"net/url"
	"sync"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// A handoff is the listener on which an http.Server gets the tunnels that carry HTTP.
type handoff struct {
	addr    net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// A tunnel is a connection whose requests are all for one origin.
type tunnel struct {
	*onward.Conn
	origin *url.URL
}

func newHandoff(addr net.Addr) *handoff {
	return &handoff{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handoff) give(conn *onward.Conn, origin *url.URL) {
	select {
	case h.conns <- tunnel{conn, origin}:
	case <-h.closed:
		conn.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return h.addr }

type tunnelKey struct{}

func withTunnel(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, tunnelKey{}, conn)
}

func tunnelOf(ctx context.Context) tunnel { return ctx.Value(tunnelKey{}).(tunnel) }
