package proxy

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/wire"
)

const maxRedirects = 10

// fetch is a [share.Send]. It runs once, however many clients are merged on it. It follows
// a redirect to a file on another host, so that the file is kept under req's URL.
func (r *route) fetch(req *http.Request, since time.Time) (*http.Response, error) {
	began := since
	if began.IsZero() {
		began = time.Now()
	}
	first, err := r.send(req, since)
	if err != nil || !reads(req) {
		return first, err
	}

	resp, at, asked := first, r, req
	var redirects []http.Header
	for err == nil && len(redirects) < maxRedirects {
		next, hop := r.next(req, asked.URL, resp)
		if next == nil {
			break
		}
		resp.Body.Close()
		redirects = append(redirects, resp.Header)
		resp, err = next.send(hop, began)
		at, asked = next, hop
	}
	switch {
	case resp == first:
		return first, nil
	case r.clientFollows(req, at, resp):
		if resp != nil {
			resp.Body.Close()
		}
		first.Header.Del("Content-Length")
		first.Body, first.ContentLength = http.NoBody, 0
		return first, nil
	case err != nil:
		return nil, err
	}
	if at != r {
		delete(resp.Header, "Set-Cookie") // the client would send it to r's upstream
	}
	editLinks(resp.Header, func(link string) string { return absolute(link, asked.URL) })
	for _, redirect := range redirects {
		r.proxy.cache.Inherit(resp.Header, req.URL.Path, redirect)
	}
	return resp, nil
}

// clientFollows reports whether the client of req must get the first redirect after all,
// given the response that it led to on another route, or nil for none.
func (r *route) clientFollows(req *http.Request, at *route, resp *http.Response) bool {
	if exchangeOf(req.Context()).forwarded {
		// The client may have a credential or a certificate for that host, and so get no login page.
		return resp == nil || resp.StatusCode/100 != 2 || share.IsPage(resp.Header)
	}
	// Given another upstream's challenge, the client would send us its credential for that.
	return resp != nil && (mayLink(resp, req) || resp.StatusCode == http.StatusUnauthorized && at != r)
}

// next returns the request that follows a redirect, and the route to send it on. It
// returns nil if the proxy is not to follow resp.
func (r *route) next(first *http.Request, asked *url.URL, resp *http.Response) (*route, *http.Request) {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return nil, nil
	}
	location := resp.Header.Get("Location")
	if location == "" {
		return nil, nil
	}
	find, aim := r.findUpstream, (*Upstream).aim
	if exchangeOf(first.Context()).forwarded {
		find, aim = r.findHost, (*Upstream).aimAsSent
	}
	to, target := find(first, asked, absolute(location, asked))
	if to == nil || exchangeOf(first.Context()).forwarded && setsCookieFor(target, asked, resp) {
		return nil, nil
	}
	target.Fragment = ""
	hop := (&http.Request{Method: first.Method, URL: target, Header: first.Header.Clone()}).WithContext(first.Context())
	wire.DeleteHeaders(hop.Header, func(name string) bool {
		isValidator := name == "If-None-Match" || name == "If-Modified-Since" // of another URL
		return isValidator || to != r && !wire.Travels(name)
	})
	aim(to.Upstream, &httputil.ProxyRequest{In: &http.Request{URL: target}, Out: hop})
	return to, hop
}

// setsCookieFor reports whether resp, which came from asked, has a cookie that a client
// would show to target.
func setsCookieFor(target, asked *url.URL, resp *http.Response) bool {
	jar, _ := cookiejar.New(nil) // it cannot fail
	jar.SetCookies(asked, resp.Cookies())
	return len(jar.Cookies(target)) > 0
}

// findUpstream returns the route that a link leads to, and what a client would ask it for.
// A first redirect within r is left to the client, who comes back with it.
func (r *route) findUpstream(first *http.Request, asked *url.URL, link string) (*route, *url.URL) {
	to, rest := r.proxy.find(link, r)
	target, err := url.Parse("http://proxy" + rest)
	if to == nil || err != nil || climbs(target.Path) || to == r && asked == first.URL {
		return nil, nil
	}
	return to, target
}

// findHost is findUpstream for a forward proxy. That follows only for a package's file,
// whose signed address on a CDN is never the same twice.
func (r *route) findHost(first *http.Request, asked *url.URL, link string) (*route, *url.URL) {
	target, err := url.Parse(link)
	if err != nil || target.User != nil || !share.IsPackage(first.URL.Path) {
		return nil, nil
	}
	if target.Scheme != "https" && target.Scheme != asked.Scheme || !r.proxy.config.Forwarding.Reaches(target) {
		return nil, nil
	}
	return r.proxy.routeTo(target, !r.unnamed), target
}
