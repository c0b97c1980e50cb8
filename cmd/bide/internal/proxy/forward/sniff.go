package forward

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// greetingWait is how long a client may be silent before we ask whether its server speaks
// first, as in SMTP. Less would cost a slow client's host a connection for nothing.
const greetingWait = time.Second

// peek waits until n bytes have come on c, or c or ctx ends. It leaves them to be read.
func peek(ctx context.Context, c *onward.Conn, n int) error {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.SetReadDeadline(time.Now()) // if it is closed, the Peek has ended anyway
		close(interrupted)
	})
	_, err := c.Reader.Peek(n)
	inTime := stop()
	if !inTime {
		<-interrupted
		_ = c.SetReadDeadline(time.Time{})
	}
	return err
}

// awaitFirstWord returns once the client has spoken or left. If its server speaks first, it
// sets t.server.
func (t *tunnel) awaitFirstWord() {
	silent, spoke := context.WithCancel(t.open)
	defer spoke()
	greeted := make(chan net.Conn, 1)
	timer := time.AfterFunc(greetingWait, func() {
		server := t.greeting(silent)
		if server != nil {
			spoke()
		}
		greeted <- server
	})
	_ = peek(silent, t.client, 1) // the buffer shows the outcome
	spoke()
	inTime := timer.Stop()
	if !inTime {
		t.server = <-greeted
	}
}

// greeting returns a connection on which the server has spoken, or nil if ctx ends first.
func (t *tunnel) greeting(ctx context.Context) net.Conn {
	conn, err := t.dial(ctx)
	if err != nil {
		return nil
	}
	server := onward.Replay(conn, nil)
	if err := peek(ctx, server, 1); err != nil {
		server.Close()
		return nil
	}
	return server
}

// staysUntil waits for ctx to end, and reports false if the client leaves before that.
func (t *tunnel) staysUntil(ctx context.Context) bool {
	if ctx.Err() != nil {
		return true
	}
	err := peek(ctx, t.client, t.client.Reader.Size())
	if err == nil { // it has sent much early data
		<-ctx.Done()
	}
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// sofar returns what has come on r, and leaves it to be read.
func sofar(r *bufio.Reader) []byte {
	start, _ := r.Peek(r.Buffered()) // it has that many
	return start
}

// isHTTP reports whether start is that of a request for a path, or of HTTP/2.
func isHTTP(start []byte) bool {
	afterMethod := bytes.TrimLeft(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	return len(afterMethod) < len(start) && bytes.HasPrefix(afterMethod, []byte(" /")) || bytes.HasPrefix(start, []byte("PRI * HTTP/2"))
}

// readHello returns the client's hello, or nil if it has sent none, and leaves it to be read.
func (t *tunnel) readHello() (hello *tls.ClientHelloInfo) {
	var taken bytes.Buffer
	note := func(h *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = h
		return nil, errors.ErrUnsupported
	}
	_ = tls.Server(mute{t.client, io.TeeReader(t.client, &taken)}, &tls.Config{GetConfigForClient: note}).Handshake() // it always fails
	t.client = onward.Replay(t.client, taken.Bytes())
	return hello
}

// A mute is a connection that only listens.
type mute struct {
	net.Conn
	heard io.Reader
}

func (m mute) Read(p []byte) (int, error) { return m.heard.Read(p) }

func (mute) Write(p []byte) (int, error) { return len(p), nil }
