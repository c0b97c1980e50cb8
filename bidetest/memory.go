package bidetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
)

// A MemoryServer is a real HTTP/1.1 server whose connections are in memory.
// It uses no sockets, which would stop a synctest bubble's clock. It is safe
// for concurrent use. In a bubble, make it, use it and close it inside.
type MemoryServer struct {
	// URL has the form http://server1.test, with a host of its own.
	URL string

	// Transport is the only way to the server: use it as a client's Transport,
	// or as a retrying one's Base. It takes every http URL there, whatever the
	// host.
	Transport *http.Transport

	server  *http.Server
	cancel  context.CancelFunc
	running sync.WaitGroup // the accept loop, and each connection
}

// servers numbers the hosts, as clients keep state by origin.
var servers atomic.Int64

// NewMemoryServer starts a server for h. The caller must Close it.
func NewMemoryServer(h http.Handler) *MemoryServer {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	s := &MemoryServer{
		URL:       fmt.Sprintf("http://server%d.test", servers.Add(1)),
		Transport: &http.Transport{DialContext: listener.dial},
		cancel:    cancel,
	}
	s.server = &http.Server{
		Handler:     h,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.running.Done()
			}
		},
	}
	s.running.Go(func() { _ = s.server.Serve(listener) }) // ends only by Close
	return s
}

// Client returns a plain client that uses s.Transport.
func (s *MemoryServer) Client() *http.Client {
	return &http.Client{Transport: s.Transport}
}

// Close cuts every connection, cancels the requests in progress and waits for
// their handlers. Later requests fail as with a refused connection.
func (s *MemoryServer) Close() {
	s.server.Close()
	s.cancel()
	s.running.Wait()
	s.Transport.CloseIdleConnections()
}

// A pipeListener accepts the connections that its dial method makes.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return clientConn{client}, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	case <-ctx.Done():
		return nil, &net.OpError{Op: "dial", Net: network, Err: ctx.Err()}
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "pipe"} }

// A clientConn fails as a socket would, so that a client's classifier sees
// the errors that it would see in production.
type clientConn struct{ net.Conn }

func (c clientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, io.ErrClosedPipe) {
		err = &net.OpError{Op: "write", Net: "tcp", Err: syscall.ECONNRESET}
	}
	return n, err
}
