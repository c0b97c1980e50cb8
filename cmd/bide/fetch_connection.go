package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

// connectionFlags are curl's flags for dialling and TLS.
type connectionFlags struct {
	timeout           seconds
	network           string // tcp4 or tcp6; empty for either
	proxy             *string
	http1             bool
	insecure, tls13   bool
	cacert, cert, key string
}

func (c *connectionFlags) add(set *pflag.FlagSet) {
	only := func(network string) func(string) error {
		return func(string) error {
			c.network = network
			return nil
		}
	}
	set.Var(&c.timeout, "connect-timeout", "limit connecting, and the TLS handshake, to `SECONDS` each")
	set.BoolFuncP("ipv4", "4", "connect only over IPv4", only("tcp4"))
	set.BoolFuncP("ipv6", "6", "connect only over IPv6", only("tcp6"))
	set.FuncP("proxy", "x", "go through the proxy at `URL`; '' is none (default $HTTPS_PROXY, $HTTP_PROXY)", func(text string) error {
		c.proxy = &text // checked later, since pflag quotes the values that it refuses
		return nil
	})
	set.BoolVar(&c.http1, "http1.1", false, "do not use HTTP/2")
	set.BoolVarP(&c.insecure, "insecure", "k", false, "do not check the server's certificate")
	set.StringVar(&c.cacert, "cacert", "", "trust only the certificates in this PEM `FILE`")
	set.StringVarP(&c.cert, "cert", "E", "", "present the certificate in this PEM `FILE`")
	set.StringVar(&c.key, "key", "", "take its private key from this PEM `FILE`")
	set.Bool("tlsv1.2", false, "require TLS 1.2 or later, which is the default")
	set.BoolVar(&c.tls13, "tlsv1.3", false, "require TLS 1.3 or later")
}

func (c *connectionFlags) apply(t *http.Transport) (err error) {
	t.DisableCompression = true // --compressed does its own asking and unpacking
	if limit := time.Duration(c.timeout); limit > 0 {
		t.DialContext, t.TLSHandshakeTimeout = (&net.Dialer{Timeout: limit}).DialContext, limit
	}
	if dial := t.DialContext; c.network != "" {
		t.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, c.network, address) }
	}
	if c.http1 {
		t.Protocols = new(http.Protocols)
		t.Protocols.SetHTTP1(true)
	}
	if c.proxy != nil {
		if t.Proxy, err = namedProxy(strings.TrimSpace(*c.proxy)); err != nil {
			return err
		}
	}
	if t.TLSClientConfig, err = c.tlsConfig(); err != nil {
		return err
	}
	if bundle := os.Getenv("CURL_CA_BUNDLE"); bundle != "" && c.cacert == "" {
		trustWhenNeeded(t, bundle)
	}
	return nil
}

func (c *connectionFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.insecure}
	if c.tls13 {
		config.MinVersion = tls.VersionTLS13
	}
	if c.cacert != "" {
		config.RootCAs = x509.NewCertPool()
		if err := trust(config, c.cacert); err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
	}
	switch {
	case c.cert != "":
		pair, err := c.keyPair()
		if err != nil {
			return nil, fmt.Errorf("--cert and --key take PEM files without a password: %w", err)
		}
		// Given in Certificates, it would be withheld from a server that names other issuers.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	case c.key != "":
		return nil, errors.New("--key needs --cert")
	}
	return config, nil
}

func (c *connectionFlags) keyPair() (tls.Certificate, error) {
	cert, err := readPEM(c.cert)
	key := cert
	if err == nil && c.key != "" {
		key, err = readPEM(c.key)
	}
	if err != nil {
		return tls.Certificate{}, errors.Unwrap(err) // the name may end in curl's ":password"
	}
	return tls.X509KeyPair(cert, key)
}

// trustWhenNeeded adds a bundle to the system's roots before the first use of TLS, since
// loading them takes longer than all the rest of a small fetch. Choosing a proxy is the
// one step that net/http takes before each connection.
func trustWhenNeeded(t *http.Transport, bundle string) {
	roots, chooseProxy := x509.NewCertPool(), t.Proxy
	load := sync.OnceFunc(func() {
		if system, err := x509.SystemCertPool(); err == nil {
			*roots = *system
		}
		_ = trust(&tls.Config{RootCAs: roots}, bundle) // a stale value must not stop a fetch that has no need of it
	})
	t.TLSClientConfig.RootCAs = roots
	t.Proxy = func(req *http.Request) (proxy *url.URL, err error) {
		if chooseProxy != nil {
			proxy, err = chooseProxy(req)
		}
		if req.URL.Scheme == "https" || proxy != nil && proxy.Scheme == "https" {
			load()
		}
		return proxy, err
	}
}
