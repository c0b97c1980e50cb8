package forward

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/wire"
)

const (
	// probeWait is how long a client waits to learn whether a host can be verified. After
	// that it is served, so that the cache can stand in for a host that is silent.
	probeWait    = 5 * time.Second
	probeTimeout = 30 * time.Second

	// lookupTimeout is plenty for the hosts file, which is where a name for loopback is.
	lookupTimeout = 250 * time.Millisecond
)

var bothProtocols = []string{"h2", "http/1.1"}

var errWantsCertificate = errors.New("it asks for a client certificate")

// A host is what is known of one origin.
type host struct {
	local  func() bool
	passed atomic.Bool // its TLS is not one that we can speak for the client
	onlyH1 atomic.Bool

	// probed is done once the latest handshake of our own has ended or is late. It is nil if the
	// next client is to start one. The Proxy's lock covers it.
	probed context.Context
}

// protocols are those to offer a client.
func (h *host) protocols() []string {
	if h.onlyH1.Load() {
		return []string{"http/1.1"}
	}
	return bothProtocols
}

func (f *Proxy) hostOf(u *url.URL) *host {
	f.mu.Lock()
	defer f.mu.Unlock()
	origin, name := wire.Origin(u), u.Hostname()
	if f.hosts[origin] == nil {
		f.hosts[origin] = &host{local: sync.OnceValue(func() bool { return isLocal(name) })}
	}
	return f.hosts[origin]
}

// serves reports whether requests for u get the gate and the cache. This machine's own servers
// do not, unless one is an upstream or a named tool's registry.
func (f *Proxy) serves(u *url.URL, forTool bool) bool {
	switch {
	case f.served.UpstreamAt(u) != nil:
		return true
	case f.hostOf(u).local():
		return forTool
	}
	return !f.isListed(u)
}

// Covers reports whether a tool might take an entry of NO_PROXY to include u.
func Covers(entry string, u *url.URL) bool {
	return matcher([]string{entry})(u) && (!isLocal(u.Hostname()) || isLocalEntry(entry))
}

func isLocalEntry(entry string) bool {
	return strings.HasPrefix(entry, "127.") || strings.Contains(entry, "::1") || strings.Contains(entry, "localhost") || entry == "*"
}

// matcher returns a test for the hosts in a list of NO_PROXY's form. Loopback is in every list.
func matcher(list []string) func(*url.URL) bool {
	const some = "http://proxy"
	proxyFor := (&httpproxy.Config{HTTPProxy: some, HTTPSProxy: some, NoProxy: strings.Join(list, ",")}).ProxyFunc()
	return func(u *url.URL) bool {
		via, _ := proxyFor(u) // it fails only under CGI
		return via == nil
	}
}

// isLocal reports whether a name stands for this machine, or for its cloud's metadata service.
func isLocal(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		return isLocalAddress(ip)
	}
	if onward.HasProxy() {
		return false // only that proxy knows where the name leads
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // a request will report the error
	return slices.ContainsFunc(ips, isLocalAddress)
}

func isLocalAddress(ip netip.Addr) bool {
	ip = ip.Unmap()
	return ip.IsLoopback() || ip.IsUnspecified() || ip.IsLinkLocalUnicast()
}

// secure verifies a host, and fails if that asks who we are: only the client could say.
func (f *Proxy) secure() *tls.Config {
	return &tls.Config{
		RootCAs:              f.Roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, errWantsCertificate },
	}
}

// probe finds out, with a handshake of its own, whether the proxy can speak TLS to u's host in
// the client's place. The context is done when the host's fields say so, or a client should go on.
func (f *Proxy) probe(u *url.URL) context.Context {
	h := f.hostOf(u)
	f.mu.Lock()
	defer f.mu.Unlock()
	if h.probed != nil {
		return h.probed
	}
	probed, ended := context.WithTimeout(f.open, probeWait)
	h.probed = probed
	go func() {
		defer ended()
		if f.served.UpstreamAt(u) == nil {
			f.shakeHands(u, h)
		}
	}()
	return probed
}

func (f *Proxy) shakeHands(u *url.URL, h *host) {
	ctx, cancel := context.WithTimeout(f.open, probeTimeout)
	defer cancel()
	conn, err := f.dialTLS(ctx, u, bothProtocols)
	if err == nil {
		h.onlyH1.Store(conn.ConnectionState().NegotiatedProtocol != "h2")
		go conn.Close()
		return
	}
	f.learn(u, err)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !h.passed.Load() {
		h.probed = nil
	}
}

func (f *Proxy) dialTLS(ctx context.Context, u *url.URL, protocols []string) (*tls.Conn, error) {
	raw, err := onward.Dial(ctx, u.Host, f.Roots)
	if err != nil {
		return nil, err
	}
	secure := f.secure()
	secure.ServerName, secure.NextProtos = u.Hostname(), protocols
	conn := tls.Client(raw, secure)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

// learn passes u's host through from now on, if err shows that we cannot speak its TLS.
func (f *Proxy) learn(u *url.URL, err error) {
	why := tlsFault(err)
	if why == "" || f.served.UpstreamAt(u) != nil {
		return
	}
	known := f.hostOf(u).passed.Swap(true)
	if !known {
		f.log.Printf("%s is passed through, without retries or the cache: %s", wire.Host(u), why)
	}
}

// tlsFault words an error in which a host's TLS and ours disagree. It is empty for any other.
func tlsFault(err error) string {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return e.Err.Error() + "; name its CA with --upstream-ca"
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, errWantsCertificate):
		return errWantsCertificate.Error()
	}
	// crypto/tls has no type for the rest, such as an old version or a renegotiation.
	_, fault, isTLS := strings.Cut(err.Error(), "tls: ")
	passing := bidehttp.OnNetworkError(bidehttp.Outcome{Err: err}) == bidehttp.Retry
	if !isTLS || passing {
		return ""
	}
	return fault
}

// ServesGo reports whether the go command would reach u through a Proxy, and trust that.
func ServesGo(u *url.URL) bool { return !goIgnoresOurAuthority && !isLocal(u.Hostname()) }
