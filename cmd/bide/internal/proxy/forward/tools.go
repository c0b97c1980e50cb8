package forward

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// rejectionWindow tells a rejection from a spare connection. Node and git check a certificate
// after the handshake, and then hang up at once. A tool that accepts it on another connection
// at about that time has only found that it does not need this one.
const rejectionWindow = 2 * time.Second

// A tool is one kind of client of one host, as far as its handshakes show.
type tool struct {
	tell func() // says once that it has rejected our certificate
	// alwaysObjects is set for Go, whose silence therefore means nothing.
	alwaysObjects bool

	mu                   sync.Mutex
	objected             bool
	hungUpAt, acceptedAt time.Time // zero for never
}

func (f *Proxy) toolOf(target *url.URL, agent string, hello *tls.ClientHelloInfo) *tool {
	key := fmt.Sprint(target, agent, hello.CipherSuites, hello.SupportedProtos)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tools[key] == nil {
		f.tools[key] = &tool{alwaysObjects: isGo(agent), tell: sync.OnceFunc(func() {
			f.log.Warnings.Printf("a tool rejected this run's certificate for %s, so its next try is passed through; "+
				"have it trust the file in $SSL_CERT_FILE, or add --pass-through %s", wire.Host(target), target.Hostname())
		})}
	}
	return f.tools[key]
}

// isGo reads the User-Agent of a CONNECT, which a Go program seldom changes.
func isGo(agent string) bool { return strings.HasPrefix(agent, "Go-http-client/") }

// hasRejected reports whether t is to get its host's own certificate.
func (t *tool) hasRejected() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objected || !t.hungUpAt.IsZero()
}

func (t *tool) noteAccepted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.acceptedAt = time.Now()
	if time.Since(t.hungUpAt) < rejectionWindow {
		t.hungUpAt = time.Time{}
	}
}

// noteFailure takes in why a connection has ended unused, whose client was shown our certificate
// at the given time.
func (t *tool) noteFailure(err error, shownAt time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	atOnce, spare := time.Since(shownAt) < rejectionWindow, time.Since(t.acceptedAt) < rejectionWindow
	switch {
	case !isHangUp(err):
		t.objected = true
		t.tell()
	case atOnce && !spare && !t.alwaysObjects:
		t.hungUpAt = time.Now()
		time.AfterFunc(rejectionWindow, t.tellIfRejected)
	}
}

func (t *tool) tellIfRejected() {
	if t.hasRejected() {
		t.tell()
	}
}

// isHangUp tells a lost connection from an alert.
func isHangUp(err error) bool {
	lost := []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(lost, func(kind error) bool { return errors.Is(err, kind) })
}
