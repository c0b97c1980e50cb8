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
	// SameContent says that every credential gets the same content from a host.
	SameContent bool
}

// A Proxy serves the clients that have its password. It is safe for concurrent use.
type Proxy struct {
	Config
	Password string

	log        *proxy.Log
	served     *proxy.Proxy
	forwarding proxy.Forwarding
	isListed   func(*url.URL) bool
	relay      *httputil.ReverseProxy
	server     *http.Server
	open       context.Context
	close      context.CancelFunc

	mu    sync.Mutex
	hosts map[string]*host
	tools map[string]*tool
}

// Serve starts a Proxy with a new password on l, whose requests served answers. The caller
// must close it.
func Serve(l net.Listener, c Config, served *proxy.Proxy, log *proxy.Log) *Proxy {
	f := &Proxy{
		Config: c, Password: rand.Text(), log: log, served: served, isListed: matcher(c.Excluded),
		hosts: map[string]*host{}, tools: map[string]*tool{},
	}
	f.open, f.close = context.WithCancel(context.Background())
	f.forwarding = proxy.Forwarding{TLS: f.secure(), SameContent: c.SameContent, Reaches: func(u *url.URL) bool { return f.serves(u, false) }}

	direct := onward.Transport(&tls.Config{RootCAs: c.Roots})
	direct.ForceAttemptHTTP2, direct.HTTP2 = false, nil // which could not be upgraded
	f.relay = &httputil.ReverseProxy{
		Rewrite: onward.AsSent, Transport: direct, FlushInterval: -1, ErrorLog: log.Logger,
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) {
			if req.Context().Err() == nil && !f.hostOf(req.URL).local() {
				log.Printf("%s: %v", wire.Host(req.URL), err)
			}
			f.fail(w, req, err)
		},
	}
	f.server = &http.Server{Handler: http.HandlerFunc(f.admit), ReadHeaderTimeout: headerTimeout, ErrorLog: log.Logger}
	go f.server.Serve(l) //nolint:errcheck // it ends with Close
	return f
}

// Close ends every request.
func (f *Proxy) Close() {
	f.close()
	f.server.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.tools {
		t.tellIfRejected()
	}
}

func (f *Proxy) admit(w http.ResponseWriter, req *http.Request) {
	login := http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}
	_, password, _ := login.BasicAuth()
	switch {
	case subtle.ConstantTimeCompare([]byte(password), []byte(f.Password)) != 1:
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

// serve answers a request whose URL is absolute.
func (f *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	f.log.Requests(http.HandlerFunc(f.answer)).ServeHTTP(w, req)
}

func (f *Proxy) answer(w http.ResponseWriter, req *http.Request) {
	req.URL.User = nil
	if req.ContentLength < 0 {
		// A stream may be answered while it is still being sent.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	}
	fromTool := slices.ContainsFunc(f.Agents, func(agent string) bool { return strings.HasPrefix(req.UserAgent(), agent) })
	if !f.serves(req.URL, fromTool) || !isPlain(req) {
		f.served.Passed(req.URL)
		w.Header()["Content-Type"] = nil // or net/http would guess one that the host left out
		f.relay.ServeHTTP(w, req)
		return
	}
	if err := f.served.Forward(w, req, &f.forwarding, fromTool); err != nil {
		f.fail(w, req, err)
	}
}

// isPlain reports whether req is an exchange with the host of its URL, and nothing more.
func isPlain(req *http.Request) bool {
	upgrade := req.Header.Get("Upgrade")
	named := &url.URL{Scheme: req.URL.Scheme, Host: req.Host}
	return (upgrade == "" || strings.EqualFold(upgrade, "h2c")) && wire.SameOrigin(named, req.URL)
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
