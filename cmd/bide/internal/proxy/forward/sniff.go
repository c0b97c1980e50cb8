package forward

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// greetingWait is how long a client may be silent before we ask whether its server speaks
// first, as in SMTP. Less would cost a slow client's host a connection for nothing.
const greetingWait = time.Second

type dialFunc func(context.Context) (net.Conn, error)

// awaitFirstWord returns nil once the client has spoken or left. If its server speaks
// first, it returns the connection to that.
func (f *Proxy) awaitFirstWord(client *onward.Conn, dial dialFunc) net.Conn {
	silent, spoke := context.WithCancel(f.open)
	defer spoke()
	greeted := make(chan net.Conn, 1)
	timer := time.AfterFunc(greetingWait, func() {
		server := greeting(silent, dial)
		if server != nil {
			_ = client.SetReadDeadline(time.Now()) // which ends the Peek, as a closed connection has
		}
		greeted <- server
	})
	_, _ = client.Reader.Peek(1) // the buffer shows the outcome
	if timer.Stop() {
		return nil
	}
	spoke()
	server := <-greeted
	_ = client.SetReadDeadline(time.Time{})
	return server
}

// greeting returns a connection on which the server has spoken, or nil if ctx ends first.
func greeting(ctx context.Context, dial dialFunc) net.Conn {
	conn, err := dial(ctx)
	if err != nil {
		return nil
	}
	server := onward.Buffer(conn)
	keep := context.AfterFunc(ctx, func() { server.Close() })
	_, err = server.Reader.Peek(1)
	if !keep() || err != nil {
		server.Close()
		return nil
	}
	return server
}

// sofar returns what has come on c, and leaves it to be read.
func sofar(c *onward.Conn) []byte {
	start, _ := c.Reader.Peek(c.Reader.Buffered()) // it has that many
	return start
}

// isHTTP reports whether start is that of a request for a path, or of HTTP/2.
func isHTTP(start []byte) bool {
	afterMethod := bytes.TrimLeft(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	return len(afterMethod) < len(start) && bytes.HasPrefix(afterMethod, []byte(" /")) || bytes.HasPrefix(start, []byte("PRI * HTTP/2"))
}

var errOnlyListening = errors.New("only the client's hello is wanted")

// readHello returns a client's hello, or nil if it has sent none, and the connection as it was.
func readHello(client *onward.Conn) (hello *tls.ClientHelloInfo, _ *onward.Conn) {
	var taken bytes.Buffer
	note := func(h *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = h
		return nil, errOnlyListening
	}
	_ = tls.Server(mute{client, io.TeeReader(client, &taken)}, &tls.Config{GetConfigForClient: note}).Handshake() // it always fails
	return hello, replay(client, taken.Bytes())
}

// A mute is a connection that only listens.
type mute struct {
	net.Conn
	heard io.Reader
}

func (m mute) Read(p []byte) (int, error) { return m.heard.Read(p) }

func (mute) Write(p []byte) (int, error) { return len(p), nil }
