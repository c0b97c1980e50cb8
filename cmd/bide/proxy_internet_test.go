//go:build unix

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// An internet is a machine's own proxy, which leads names under example.test to servers on
// loopback. A request for any other host fails the test.
type internet struct {
	t      *testing.T
	proxy  string
	ca     string // the file of the authority that vouches for its sites
	secure *tls.Config

	mu        sync.Mutex
	addresses map[string]string // by HOST:PORT; empty while that is down
}

func newInternet(t *testing.T) *internet {
	n := &internet{t: t, addresses: map[string]string{}}
	n.ca, n.secure = newAuthority(t)
	n.proxy = host(t, n.serve)
	return n
}

// newAuthority returns an authority's file, and the settings of a server that it vouches for.
func newAuthority(t *testing.T) (string, *tls.Config) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	noError(t, err)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "site"}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		DNSNames: []string{"*.example.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	noError(t, err)
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
	noError(t, err)
	file := filepath.Join(t.TempDir(), "ca.pem")
	noError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER}), 0o600))
	return file, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leafDER}, PrivateKey: key}}}
}

func (n *internet) serve(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	address, known := n.addresses[r.URL.Host]
	n.mu.Unlock()
	switch {
	case !known || r.Header.Get("Proxy-Authorization") != "":
		n.t.Errorf("the machine's proxy was asked for %s %s with %v", r.Method, r.RequestURI, r.Header)
		w.WriteHeader(http.StatusForbidden)
	case address == "":
		w.WriteHeader(http.StatusBadGateway)
	case r.Method != http.MethodConnect:
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}).ServeHTTP(w, r)
	default:
		server, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		onward.Join(client, server)
	}
}

func (n *internet) route(name, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses[name] = address
}

// site serves h at https://NAME.example.test.
func (n *internet) site(name string, h http.HandlerFunc) { n.siteWith(name, n.secure, h) }

func (n *internet) siteWith(name string, secure *tls.Config, h http.HandlerFunc) {
	server := httptest.NewUnstartedServer(h)
	server.TLS, server.EnableHTTP2 = secure.Clone(), true
	server.TLS.NextProtos = []string{"h2", "http/1.1"}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	server.StartTLS()
	n.t.Cleanup(server.Close)
	n.route(name+".example.test:443", server.Listener.Addr().String())
}

func (n *internet) goDown() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name := range n.addresses {
		n.addresses[name] = ""
	}
}

// shell returns one that is on n, and trusts it through SSL_CERT_FILE alone.
func (n *internet) shell(programs ...string) confinement {
	sh := confined(n.t, programs...)
	sh.env = append(sh.env, "http_proxy="+n.proxy, "https_proxy="+n.proxy, "HTTP_PROXY="+n.proxy, "HTTPS_PROXY="+n.proxy,
		"no_proxy=", "NO_PROXY=", "SSL_CERT_FILE="+n.ca)
	return sh
}
