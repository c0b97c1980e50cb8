// Package access decides who may use a proxy's port, and so the credential behind it.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/bide-go/bide/internal/wire"
)

// Rules say who is served. The zero value refuses only web pages.
type Rules struct {
	// OwnUser serves only the processes of this one's user. The server's ConnContext
	// must be [WithPeer].
	OwnUser bool
	// Tokens, if there are any, are what a client must show one of.
	Tokens []string
	// AnyHost lets a client call the proxy by any name.
	AnyHost bool
	// Hosts are further names of the proxy, and those of the web pages that may call it.
	Hosts []string
	// ReadOnly refuses whatever may write.
	ReadOnly bool
}

// Guard returns h behind the rules. It tells refused of each request that it turns away.
func (r Rules) Guard(h http.Handler, refused func(req *http.Request, why string)) http.Handler {
	machine, _ := os.Hostname() // without one, it has no such name
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		status, why := r.check(req, machine)
		if status == http.StatusOK {
			h.ServeHTTP(w, req)
			return
		}
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="bide"`)
		}
		refused(req, why)
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, "bide proxy: "+why, status)
	})
}

// check also takes the client's token out of req.
func (r Rules) check(req *http.Request, machine string) (status int, why string) {
	if r.OwnUser {
		if err := peerOf(req.Context()); err != nil {
			return http.StatusForbidden, "this proxy serves only the user who runs its command, unless it has --open: " + err.Error()
		}
	}
	hasToken := r.takeToken(req.Header)
	// A page can point its own name at this address, but cannot have a certificate or a token for it.
	anyHost := r.AnyHost || hasToken || req.TLS != nil
	switch {
	case len(r.Tokens) > 0 && !hasToken:
		return http.StatusUnauthorized, "this proxy needs a client token, as a password or a bearer token"
	case !anyHost && !r.isOwnName(hostname(req.Host), machine):
		return http.StatusForbidden, "this proxy does not answer to that host's name; add it with --allow-host"
	case r.fromOtherSite(req):
		return http.StatusForbidden, "this proxy does not serve web pages; add the page's host with --allow-host"
	case r.ReadOnly && !onlyReads(req):
		return http.StatusForbidden, "this proxy is --read-only"
	}
	return http.StatusOK, ""
}

func hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// isOwnName is true of the names that nobody outside can point at this machine.
func (r Rules) isOwnName(name, machine string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	isPrivate := !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost") || strings.HasSuffix(name, ".internal")
	return isPrivate || strings.EqualFold(name, machine) || r.lists(name)
}

func (r Rules) lists(name string) bool {
	return slices.ContainsFunc(r.Hosts, func(host string) bool { return hostname(strings.TrimSpace(host)) == name })
}

// fromOtherSite reports whether a browser sends req for a page that is not the proxy's own.
func (r Rules) fromOtherSite(req *http.Request) bool {
	origin := req.Header.Get("Origin")
	if origin == "" {
		site := req.Header.Get("Sec-Fetch-Site")
		return site == "cross-site" || site == "same-site"
	}
	page, err := url.Parse(origin)
	if err != nil || page.Host == "" {
		return true
	}
	return !strings.EqualFold(page.Host, req.Host) && !r.lists(hostname(page.Host))
}

// takeToken removes each header that holds a client token, and reports whether there was one.
func (r Rules) takeToken(h http.Header) (found bool) {
	if len(r.Tokens) == 0 {
		return false
	}
	for _, name := range append(wire.CredentialHeaders[:], "Proxy-Authorization") {
		value := h.Get(name)
		if value == "" {
			continue
		}
		user, password, _ := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth()
		afterScheme := value[strings.LastIndexByte(value, ' ')+1:]
		if r.isToken(afterScheme) || r.isToken(password) || r.isToken(user) {
			delete(h, name)
			found = true
		}
	}
	return found
}

func (r Rules) isToken(text string) bool {
	shown := sha256.Sum256([]byte(text))
	return slices.ContainsFunc(r.Tokens, func(token string) bool {
		own := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(shown[:], own[:]) == 1
	})
}

// onlyReads is true of GET, HEAD, OPTIONS and git's fetch, unless they ask to be something else.
func onlyReads(req *http.Request) bool {
	h := req.Header
	overridden := h.Get("X-Http-Method-Override")+h.Get("X-Http-Method")+h.Get("X-Method-Override") != "" || req.URL.Query().Has("_method")
	upgraded := h.Get("Upgrade") != "" && !strings.EqualFold(h.Get("Upgrade"), "h2c")
	if overridden || upgraded {
		return false
	}
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return true
	case http.MethodPost:
		return strings.HasSuffix(req.URL.EscapedPath(), "/git-upload-pack") && h.Get("Content-Type") == "application/x-git-upload-pack-request"
	}
	return false
}
