// Package onward reaches servers as this machine's programs do: through the proxy that
// its environment names, if it names one.
package onward

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/bide-go/bide/internal/wire"
)

const dialTimeout = 30 * time.Second

var dialer = net.Dialer{Timeout: dialTimeout}

// Setting returns a variable such as no_proxy, in whichever letter case it is set.
func Setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))))
}

// HasProxy reports whether the environment names a proxy.
func HasProxy() bool {
	return Setting("http_proxy")+Setting("https_proxy")+Setting("all_proxy") != ""
}

var proxyFor = sync.OnceValue(func() func(*url.URL) (*url.URL, error) {
	all := Setting("all_proxy")
	c := httpproxy.Config{HTTPProxy: cmp.Or(Setting("http_proxy"), all), HTTPSProxy: cmp.Or(Setting("https_proxy"), all), NoProxy: Setting("no_proxy")}
	return c.ProxyFunc()
})

// Transport returns a new transport that verifies servers with secure, which may be nil.
func Transport(secure *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               func(req *http.Request) (*url.URL, error) { return proxyFor()(req.URL) },
		DialContext:         dialer.DialContext,
		TLSClientConfig:     secure.Clone(),
		TLSHandshakeTimeout: 10 * time.Second,
		// The encoding is for the client and the upstream to agree on.
		DisableCompression: true,
		// A herd keeps its connections while it waits.
		MaxIdleConnsPerHost:   256,
		IdleConnTimeout:       90 * time.Second,
		ExpectContinueTimeout: time.Second,
		ForceAttemptHTTP2:     true,
		// A dead HTTP/2 connection would otherwise take every client's requests.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
	}
}

// Basic returns the Authorization for a name and a password.
func Basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

// AsSent gives a request back what ReverseProxy has taken from it, or would respell.
func AsSent(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	wire.KeepEscapes(r.Out.URL)
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

// Dial connects to HOST:PORT as for HTTPS, but without the handshake. roots verifies a
// proxy that itself speaks TLS.
func Dial(ctx context.Context, address string, roots *x509.CertPool) (net.Conn, error) {
	via, err := proxyFor()(&url.URL{Scheme: "https", Host: address})
	switch {
	case err != nil:
		return nil, errors.New("the machine's HTTPS_PROXY is malformed")
	case via == nil:
		return dialer.DialContext(ctx, "tcp", address)
	case via.Scheme == "http" || via.Scheme == "https":
		return tunnel(ctx, via, address, roots)
	}
	socks, err := proxy.FromURL(via, &dialer)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

// tunnel asks an HTTP proxy for a connection.
func tunnel(ctx context.Context, via *url.URL, address string, roots *x509.CertPool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), wire.Port(via)))
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn := Replay(raw, nil)
	if via.Scheme == "https" {
		conn = Replay(tls.Client(raw, &tls.Config{ServerName: via.Hostname(), RootCAs: roots}), nil)
	}

	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		req.Header.Set("Proxy-Authorization", Basic(via.User.Username(), password))
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(conn.Reader, req)
	if err != nil {
		return nil, fmt.Errorf("the machine's proxy: %w", cmp.Or(ctx.Err(), err))
	}
	if resp.StatusCode/100 != 2 {
		return nil, &wire.ProxyError{Status: resp.StatusCode}
	}
	inTime := keep()
	if !inTime {
		return nil, ctx.Err()
	}
	return conn, nil
}
