package forward

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// rejectionWindow tells a rejection from a spare connection. Node and git check a certificate
// after the handshake, and then hang up at once. A tool that has just accepted it on
// another connection has only found that it does not need this one.
const rejectionWindow = 2 * time.Second

// A tool is one kind of client of one host, as far as its handshakes show.
type tool struct {
	rejected   atomic.Bool
	acceptedAt atomic.Pointer[time.Time]
}

func (f *Proxy) toolOf(target *url.URL, agent string, hello *tls.ClientHelloInfo) *tool {
	key := fmt.Sprint(target, agent, hello.CipherSuites, hello.SupportedProtos)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tools[key] == nil {
		f.tools[key] = new(tool)
	}
	return f.tools[key]
}

func (t *tool) hasRejected() bool { return t.rejected.Load() }

func (t *tool) noteAccepted() { t.acceptedAt.Store(new(time.Now())) }

// noteHangUp takes in that a tool has left without a request, and whether it said why. If it
// has rejected our certificate, it gets the host's own from now on.
func (f *Proxy) noteHangUp(t *tool, target *url.URL, objected bool) {
	at := t.acceptedAt.Load()
	spare := !objected && at != nil && time.Since(*at) < rejectionWindow
	if spare || f.open.Err() != nil || t.rejected.Swap(true) {
		return
	}
	f.Log.Warnings.Printf("a tool rejected this run's certificate for %s, so its next try is passed through; "+
		"have it trust the file in $SSL_CERT_FILE, or add --pass-through %s", wire.Host(target), target.Hostname())
}

// objects reports whether a handshake failed for more than a lost connection.
func objects(err error) bool {
	return !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE)
}
