package access

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
)

var errStranger = errors.New("the client is another user's")

type peerKey struct{}

// WithPeer is an http.Server's ConnContext, which lets [Rules] ask whose client conn is.
func WithPeer(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, sync.OnceValue(func() error {
		client, err1 := netip.ParseAddrPort(conn.RemoteAddr().String())
		server, err2 := netip.ParseAddrPort(conn.LocalAddr().String())
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		return checkOwner(client, server)
	}))
}

// peerOf returns nil if the connection's other end is this user's.
func peerOf(ctx context.Context) error { return ctx.Value(peerKey{}).(func() error)() }
