package proxy

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/wire"
)

const maxRedirects = 10

var redirects = []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}

// fetch runs once, however many clients are merged on it. It follows a redirect
// to a file on another host, so that the file is kept under req's URL.
func (r *route) fetch(req *http.Request, since time.Time) (*http.Response, error) {
	first, err := r.send(req, since)
	if err != nil || !reads(req) {
		return first, err
	}

	resp, at, asked := first, r, req
	var followed []http.Header
	for err == nil && len(followed) < maxRedirects {
		next, hop := r.next(req, asked.URL, resp)
		if next == nil {
			break
		}
		resp.Body.Close()
		followed = append(followed, resp.Header)
		resp, err = next.send(hop, since)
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
	for _, redirect := range followed {
		r.proxy.cache.Inherit(resp.Header, req.URL.Path, redirect)
	}
	return resp, nil
}

// clientFollows reports whether the client of req must get the first redirect after all,
// given the response that it led to on another route, or nil for none.
func (r *route) clientFollows(req *http.Request, at *route, resp *http.Response) bool {
	if exchangeOf(req.Context()).forwarded() {
		// The client may have a credential or a certificate for that host, and so get no login page.
		return resp == nil || resp.StatusCode/100 != 2 || share.IsPage(resp.Header)
	}
	// Given another upstream's challenge, the client would send us its credential for that.
	return resp != nil && (mayLink(resp, req) || resp.StatusCode == http.StatusUnauthorized && at != r)
}

// next returns the request that follows a redirect, and the route to send it on. It
// returns nil if the proxy is not to follow resp, which came from asked.
func (r *route) next(first *http.Request, asked *url.URL, resp *http.Response) (*route, *http.Request) {
	location := resp.Header.Get("Location")
	if location == "" || !slices.Contains(redirects, resp.StatusCode) {
		return nil, nil
	}
	link := absolute(location, asked)
	var to *route
	var target *url.URL
	aim := (*Upstream).aim
	if f := exchangeOf(first.Context()).forwarding; f == nil {
		to, target = r.findUpstream(link, asked == first.URL)
	} else if share.IsPackage(first.URL.Path) { // whose signed address on a CDN is never the same twice
		to, target = r.findHost(link, f, asked, resp)
		aim = (*Upstream).aimAsSent
	}
	if to == nil {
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

// findUpstream returns the route that a link leads to, and what a client would ask it for.
// A first redirect within r is left to the client, who comes back with it.
func (r *route) findUpstream(link string, isFirst bool) (*route, *url.URL) {
	to, rest := r.proxy.find(link, r)
	target, err := url.Parse("http://proxy" + rest)
	if err != nil || climbs(target.Path) || to == r && isFirst {
		return nil, nil
	}
	return to, target
}

// findHost is findUpstream for a forward proxy. A redirect is left to the client if it gives up
// TLS, or sets a cookie that the client would show to its target.
func (r *route) findHost(link string, f *Forwarding, asked *url.URL, resp *http.Response) (*route, *url.URL) {
	target, err := url.Parse(link)
	if err != nil || target.User != nil || target.Scheme != "https" && target.Scheme != asked.Scheme {
		return nil, nil
	}
	jar, _ := cookiejar.New(nil) // it cannot fail
	jar.SetCookies(asked, resp.Cookies())
	if len(jar.Cookies(target)) > 0 || !f.Reaches(target) {
		return nil, nil
	}
	return r.proxy.routeTo(target, f, !r.unnamed), target
}
