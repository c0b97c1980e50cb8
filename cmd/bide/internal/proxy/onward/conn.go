package onward

import (
	"bufio"
	"io"
	"net"
	"sync"
)

// A Conn is a connection whose next bytes can be looked at before they are read.
type Conn struct {
	net.Conn
	Reader *bufio.Reader
}

// Buffer returns c as a Conn.
func Buffer(c net.Conn) *Conn { return &Conn{c, bufio.NewReader(c)} }

func (c *Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// CloseWrite tells the peer that nothing more will come.
func (c *Conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error {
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
		_ = closeWrite(to) // if it is broken, the other direction finds out
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(a, b) })
	pump(b, a)
	pumps.Wait()
}
