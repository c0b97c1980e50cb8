package onward

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"sync"
)

// A Conn is a connection whose next bytes can be looked at before they are read.
type Conn struct {
	net.Conn
	Reader *bufio.Reader
}

// Replay returns c as a Conn, with any bytes that were taken from it put back.
func Replay(c net.Conn, taken []byte) *Conn {
	return &Conn{c, bufio.NewReader(io.MultiReader(bytes.NewReader(taken), c))}
}

func (c *Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// CloseWrite tells the peer that nothing more will come.
func (c *Conn) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseWrite closes c's sending half, or all of it if it has no halves.
func CloseWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// Join copies between two connections until both have ended, and closes them.
func Join(a, b net.Conn) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	pump := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil {
			closeBoth()
			return
		}
		_ = CloseWrite(to) // if it is broken, the other direction finds out
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(a, b) })
	pump(b, a)
	pumps.Wait()
}
