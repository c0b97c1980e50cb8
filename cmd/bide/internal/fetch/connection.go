package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpproxy"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// curlProxyPort is the port that curl gives a proxy which names none.
const curlProxyPort = "1080"

// base is what the Transport copies for its connections. Given one as its Base, it could
// not replace a silent HTTP/2 connection.
var base = http.DefaultTransport.(*http.Transport)

// planConnections applies the flags for dialling.
func (b *batch) planConnections() error {
	f := b.flags
	base.DisableCompression = true // --compressed does its own asking and unpacking
	if f.connectTimeout > 0 {
		base.DialContext = (&net.Dialer{Timeout: f.connectTimeout}).DialContext
		base.TLSHandshakeTimeout = f.connectTimeout
	}
	switch {
	case f.ipv4:
		dialOnly("tcp4")
	case f.ipv6:
		dialOnly("tcp6")
	}
	if f.http1 {
		base.Protocols = new(http.Protocols)
		base.Protocols.SetHTTP1(true)
	}
	if f.set.Changed("proxy") {
		return useProxy(strings.TrimSpace(f.proxy))
	}
	return nil
}

func dialOnly(network string) {
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, network, address) }
}

// useProxy sends every request through -x's proxy, but for the hosts in NO_PROXY. An empty
// text means no proxy. Its error quotes no password.
func useProxy(text string) error {
	if text == "" {
		base.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
		return nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return exit.Usagef("-x takes [http://, https:// or socks5://][user:password@]host[:port]")
	}
	if proxy.Port() == "" && proxy.Scheme != "https" {
		proxy.Host = net.JoinHostPort(proxy.Hostname(), curlProxyPort)
	}
	config := httpproxy.Config{HTTPProxy: proxy.String(), HTTPSProxy: proxy.String(), NoProxy: httpproxy.FromEnvironment().NoProxy}
	choose := config.ProxyFunc()
	exempt := strings.Split(strings.ReplaceAll(config.NoProxy, " ", ""), ",")
	base.Proxy = func(req *http.Request) (*url.URL, error) {
		// The library exempts this machine unasked, which a proxy named by a flag overrules.
		host := req.URL.Hostname()
		isLocal := host == "localhost" || net.ParseIP(host).IsLoopback()
		if isLocal && !slices.Contains(exempt, host) && !slices.Contains(exempt, "*") {
			return proxy, nil
		}
		return choose(req.URL)
	}
	return nil
}

// planTLS applies the flags for certificates.
func (b *batch) planTLS() error {
	f := b.flags
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: f.insecure}
	base.TLSClientConfig = config
	if f.tls13 {
		config.MinVersion = tls.VersionTLS13
	}
	if f.cert != "" {
		pair, err := b.readKeyPair()
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err // the name may end in curl's ":password"
		}
		if err != nil {
			return exit.Usagef("--cert and --key take PEM files without a password: %w", err)
		}
		// Given in Certificates, it would be withheld from a server that names other issuers.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if f.cacert == "" {
		b.trustWhenNeeded(os.Getenv("CURL_CA_BUNDLE"))
		return nil
	}
	pem, err := b.readText(f.cacert)
	config.RootCAs = x509.NewCertPool()
	if err == nil && !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
		return exit.Usagef("--cacert: %s holds no certificate in PEM form", f.cacert)
	}
	return err
}

func (b *batch) readKeyPair() (tls.Certificate, error) {
	cert, err := b.readText(b.flags.cert)
	key := cert
	if err == nil && b.flags.key != "" {
		key, err = b.readText(b.flags.key)
	}
	pair, pairErr := tls.X509KeyPair([]byte(cert), []byte(key))
	return pair, cmp.Or(err, pairErr)
}

// trustWhenNeeded adds a bundle, if one is named, to the system's roots before the first use
// of TLS, since loading them takes longer than all the rest of a small fetch. Choosing a proxy
// is the one step that net/http takes before each connection.
func (b *batch) trustWhenNeeded(bundle string) {
	if bundle == "" {
		return
	}
	roots, chooseProxy := x509.NewCertPool(), base.Proxy
	load := sync.OnceFunc(func() {
		if system, err := x509.SystemCertPool(); err == nil {
			*roots = *system
		}
		pem, _ := b.readText(bundle) // a stale value must not stop a fetch that has no need of it
		roots.AppendCertsFromPEM([]byte(pem))
	})
	base.TLSClientConfig.RootCAs = roots
	base.Proxy = func(req *http.Request) (*url.URL, error) {
		proxy, err := chooseProxy(req)
		if req.URL.Scheme == "https" || proxy != nil && proxy.Scheme == "https" {
			load()
		}
		return proxy, err
	}
}
