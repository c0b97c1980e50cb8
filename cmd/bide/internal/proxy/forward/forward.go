// Package forward is a forward proxy for one command. It reads the command's HTTPS, hands
// each request to a [proxy.Proxy], and passes on untouched what that cannot serve faithfully.
package forward

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/wire"
)

// headerTimeout drops a connection that sends no request, as a stranger's may.
const headerTimeout = time.Minute

// A Config describes a [Proxy].
type Config struct {
	Authority *Authority
	// Roots verify every host that is not an upstream.
	Roots *x509.CertPool
	// Excluded lists the hosts to pass through, as NO_PROXY would.
	Excluded []string
	// Agents start the User-Agent of each package tool that the user has named.
	Agents []string
	Log    *proxy.Log
}

// A Proxy serves the clients that have its password. It is safe for concurrent use.
type Proxy struct {
	Config
	password string
	isListed func(*url.URL) bool
	served   *proxy.Proxy
	relay    *httputil.ReverseProxy
	direct   *http.Transport

	outer, inner *http.Server // for what comes to the port, and for what comes in a tunnel
	tunnels      *handoff
	open         context.Context
	close        context.CancelFunc

	mu    sync.Mutex
	hosts map[string]*host
	tools map[string]*tool
}

// New returns a Proxy with a new password. The caller must close it once it serves.
func New(c Config) *Proxy {
	f := &Proxy{Config: c, password: rand.Text(), isListed: matcher(c.Excluded), hosts: map[string]*host{}, tools: map[string]*tool{}}
	f.open, f.close = context.WithCancel(context.Background())
	f.direct = onward.Transport(&tls.Config{RootCAs: c.Roots})
	f.direct.ForceAttemptHTTP2, f.direct.HTTP2 = false, nil // which could not be upgraded
	f.relay = &httputil.ReverseProxy{
		Rewrite: onward.AsSent, Transport: f.direct, FlushInterval: -1, ErrorLog: c.Log.Logger,
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) {
			if req.Context().Err() == nil && !f.hostOf(req.URL).local() {
				f.Log.Printf("%s: %v", wire.Host(req.URL), err)
			}
			f.fail(w, req, err)
		},
	}
	return f
}

// Forwarding returns the settings of the proxy that is to answer f's requests.
func (f *Proxy) Forwarding(sameContent bool) *proxy.Forwarding {
	return &proxy.Forwarding{TLS: f.secure(), SameContent: sameContent, FromTool: f.fromTool, Reaches: func(u *url.URL) bool { return f.serves(u, false) }}
}

// Serve starts to serve on l, with served answering the requests. It returns the login
// that a client must have.
func (f *Proxy) Serve(l net.Listener, served *proxy.Proxy) *url.Userinfo {
	f.served, f.tunnels = served, newHandoff(l.Addr())
	f.outer = &http.Server{Handler: http.HandlerFunc(f.admit), ReadHeaderTimeout: headerTimeout, ErrorLog: f.Log.Logger}
	f.inner = &http.Server{Handler: http.HandlerFunc(f.serveTunnelled), ConnContext: withTunnel, Protocols: new(http.Protocols), ErrorLog: f.Log.Logger}
	// A tunnel's TLS has been taken off by the time that it gets here.
	f.inner.Protocols.SetHTTP1(true)
	f.inner.Protocols.SetUnencryptedHTTP2(true)
	go f.outer.Serve(l)         //nolint:errcheck // it ends with Close
	go f.inner.Serve(f.tunnels) //nolint:errcheck // likewise
	return url.UserPassword("bide", f.password)
}

// Close cuts every connection.
func (f *Proxy) Close() {
	f.mu.Lock()
	for _, t := range f.tools {
		t.tellIfRejected()
	}
	f.mu.Unlock()
	f.close()
	f.outer.Close()
	f.inner.Close()
	f.direct.CloseIdleConnections()
}

func (f *Proxy) admit(w http.ResponseWriter, req *http.Request) {
	login := http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}
	_, password, _ := login.BasicAuth()
	switch {
	case subtle.ConstantTimeCompare([]byte(password), []byte(f.password)) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="bide"`)
		http.Error(w, "bide proxy: this proxy serves only its own command, which has the password in HTTPS_PROXY", http.StatusProxyAuthRequired)
	case req.Method == http.MethodConnect && req.URL.Port() != "":
		f.connect(w, req)
	case req.URL.Host != "" && (req.URL.Scheme == "http" || req.URL.Scheme == "https"):
		f.serve(w, req)
	default:
		http.Error(w, "bide proxy: this is a forward proxy, so it needs an absolute URL or CONNECT", http.StatusBadRequest)
	}
}

// serveTunnelled sends a request where its tunnel leads, whatever host it names itself.
func (f *Proxy) serveTunnelled(w http.ResponseWriter, req *http.Request) {
	origin := tunnelOf(req.Context()).origin
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host = origin.Scheme, origin.Host
	if origin.Scheme == "https" && f.isPassed(origin) {
		// We have learned that since this tunnel was opened. The client must open another.
		tunnelOf(req.Context()).Close()
		return
	}
	f.serve(w, req)
}

// serve answers a request whose URL is absolute.
func (f *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	f.Log.Requests(http.HandlerFunc(f.answer)).ServeHTTP(w, req)
}

func (f *Proxy) answer(w http.ResponseWriter, req *http.Request) {
	req.URL.User = nil
	if req.ContentLength < 0 {
		// A stream may be answered while it is still being sent.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	}
	if !f.serves(req.URL, f.fromTool(req)) || !isPlain(req) {
		f.served.Passed(req.URL)
		w.Header()["Content-Type"] = nil // or net/http would guess one that the host left out
		f.relay.ServeHTTP(w, req)
		return
	}
	if err := f.served.Forward(w, req); err != nil {
		f.fail(w, req, err)
	}
}

// isPlain reports whether req is an exchange with the host of its URL, and nothing more.
func isPlain(req *http.Request) bool {
	upgrade := req.Header.Get("Upgrade")
	named := &url.URL{Scheme: req.URL.Scheme, Host: req.Host}
	return (upgrade == "" || strings.EqualFold(upgrade, "h2c")) && wire.SameOrigin(named, req.URL)
}

func (f *Proxy) fromTool(req *http.Request) bool {
	return slices.ContainsFunc(f.Agents, func(agent string) bool { return strings.HasPrefix(req.UserAgent(), agent) })
}

// fail answers for a host that has given no response. The 502 lets a tool retry as it would
// have. Its body is cut, or else curl would exit with 0, as if the host were up.
func (f *Proxy) fail(w http.ResponseWriter, req *http.Request, err error) {
	f.learn(req.URL, err)
	if req.Method != http.MethodHead {
		w.Header().Set("Content-Length", "1")
		w.WriteHeader(http.StatusBadGateway)
		_ = http.NewResponseController(w).Flush() // the client may have left
	}
	panic(http.ErrAbortHandler)
}
