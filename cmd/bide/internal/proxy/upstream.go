package proxy

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/wire"
)

// An Upstream is a server that a proxy reaches. The root of its port stands for its
// URL, path included. It must not be changed once a Proxy has it.
type Upstream struct {
	// Name may be empty for one of a proxy's upstreams.
	Name string
	// Port is where the proxy serves it, for the links that lead there from other upstreams.
	Port string
	// Authorization is sent for the clients that send none.
	Authorization string
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
	// Login, if set, adds its headers to the requests that lack them.
	Login *Login
	// RewriteLinks points the links in its indexes at the proxy.
	RewriteLinks bool
	// SameContent says that every credential gets the same content.
	SameContent bool

	url *url.URL // without userinfo, or a slash at the end
	// unnamed marks a host that only a forward proxy's client has asked for.
	unnamed bool
}

// ParseUpstream reads an upstream's URL. Its errors quote no part of it, since
// in a malformed URL any part may be a password.
func ParseUpstream(raw string) (*Upstream, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil:
		return nil, errors.New("malformed URL: check its scheme and port, and percent-encode any / ? # % or space in a password")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the URL must start with http:// or https://")
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host")
	case u.Fragment != "":
		return nil, errors.New("the URL has a fragment; percent-encode any # in it")
	case strings.Contains(u.Path, ",http") || strings.ContainsAny(u.Host, ",|") || strings.HasSuffix(u.Path, ",direct"):
		return nil, errors.New("needs one URL, not a list")
	}
	if _, err := strconv.ParseUint(wire.Port(u), 10, 16); err != nil {
		return nil, errors.New("the URL's port must be at most 65535")
	}

	up := &Upstream{url: u}
	if u.User != nil {
		password, _ := u.User.Password()
		up.Authorization = onward.Basic(u.User.Username(), password)
		u.User = nil
	}
	wire.KeepEscapes(u)
	setPath(u, strings.TrimRight(u.EscapedPath(), "/"))
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return up, nil
}

// String returns the URL without its secrets.
func (u *Upstream) String() string { return redact.URL(u.url.String()) }

// URL returns a copy of the URL, without its userinfo or its query.
func (u *Upstream) URL() *url.URL {
	bare := *u.url
	bare.RawQuery = ""
	return &bare
}

// Widen makes u stand for its whole host, and returns the escaped path that it had.
func (u *Upstream) Widen() string {
	path := u.url.EscapedPath()
	setPath(u.url, "")
	return path
}

// HasCredential reports whether the proxy adds a credential, which every client then acts with.
func (u *Upstream) HasCredential() bool {
	return u.Authorization != "" || u.url.RawQuery != "" || u.Login != nil || u.identity() != ""
}

// credentials joins all that the proxy adds to prove who it is.
func (u *Upstream) credentials() string {
	all := []string{u.Authorization, u.url.RawQuery}
	if u.TLS != nil && len(u.TLS.Certificates) > 0 {
		key, _ := x509.MarshalPKCS8PrivateKey(u.TLS.Certificates[0].PrivateKey) // it was read in such a form
		all = append(all, string(key))
	}
	if u.Login != nil {
		all = append(all, u.Login.first)
	}
	return strings.Join(all, "\n")
}

// lent reports whether req went with the proxy's credential, and not with its client's.
func (u *Upstream) lent(req *http.Request) bool {
	return u.HasCredential() && req.Header.Get("Authorization") == u.Authorization
}

// identity tells the client certificate from others. It is empty if there is none.
func (u *Upstream) identity() string {
	if u.TLS == nil || len(u.TLS.Certificates) == 0 {
		return ""
	}
	sum := sha256.Sum256(u.TLS.Certificates[0].Certificate[0])
	return string(sum[:])
}

// secrets returns the credentials of all the upstreams, since a redirect may lead to any.
func (p *Proxy) secrets() (secrets []string) {
	for _, u := range p.config.Upstreams {
		if u.HasCredential() {
			secrets = append(secrets, u.credentials())
		}
	}
	return secrets
}

// check refuses a request that aims at anything but the upstream.
func (u *Upstream) check(x *exchange) error {
	switch in := x.in; {
	case strings.EqualFold(in.Method, http.MethodTrace) && u.HasCredential():
		return &refusal{status: http.StatusMethodNotAllowed, why: "TRACE would show the upstream's credential"}
	case x.forwarded():
	case in.Method == http.MethodConnect || in.URL.IsAbs() || !strings.HasPrefix(in.URL.Path, "/"):
		return &refusal{status: http.StatusBadRequest, why: "this is not a forward proxy: give the tool this address as its base URL, not as HTTP_PROXY"}
	case u.url.Path != "" && climbs(in.URL.Path):
		return &refusal{status: http.StatusBadRequest, why: `a path with ".." could leave the upstream's path`}
	}
	return nil
}

// climbs reports whether some server would find a ".." segment in a decoded path.
// Those on Windows split at a backslash, and Java's ignore what follows a semicolon.
func climbs(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}

// aim points a request at the upstream, with its path and query as they were sent.
func (u *Upstream) aim(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops the parts that it cannot parse
	wire.KeepEscapes(r.Out.URL)
	// npm swaps only the host of a tarball's URL, so the upstream's path is in it already.
	if r.In.Header.Get("Pacote-Req-Type") == "tarball" {
		if rest, ok := u.below(r.Out.URL.EscapedPath()); ok {
			setPath(r.Out.URL, rest)
		}
	}
	r.SetURL(u.url)
	u.lend(r.Out.Header)
}

// aimAsSent is aim for a request that names the upstream itself.
func (u *Upstream) aimAsSent(r *httputil.ProxyRequest) {
	onward.AsSent(r)
	r.SetURL(&url.URL{Scheme: u.url.Scheme, Host: u.url.Host, RawQuery: u.url.RawQuery})
	r.Out.Host = r.In.Host // a signature may cover its spelling
	u.lend(r.Out.Header)
}

func (u *Upstream) lend(h http.Header) {
	if u.Authorization != "" && h.Get("Authorization") == "" {
		h.Set("Authorization", u.Authorization)
	}
}

// below returns what follows the upstream's path in an escaped path, if it is there.
func (u *Upstream) below(path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, u.url.EscapedPath())
	return rest, ok && (rest == "" || strings.IndexAny(rest, "/?#") == 0)
}

// setPath takes a path that came from EscapedPath, and so is valid.
func setPath(u *url.URL, escaped string) {
	u.Path, _ = url.PathUnescape(escaped)
	u.RawPath = escaped
}
