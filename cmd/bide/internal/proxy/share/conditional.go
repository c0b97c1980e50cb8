package share

import (
	"net/http"
	"slices"
	"strings"
)

const (
	ifNoneMatch     = "If-None-Match"
	ifModifiedSince = "If-Modified-Since"
)

// conditional reports whether a client asks only if its own copy is out of date.
func conditional(h http.Header) bool { return len(h[ifNoneMatch])+len(h[ifModifiedSince]) > 0 }

// confirm answers a conditional request. It shares only if the client's copy is the
// one that the cache has: any other may be newer, and costs the upstream only a 304.
func (a *ask) confirm() (*http.Response, Source, error) {
	asked := a.req
	if kept := a.kept(); kept == nil || !hasCopy(asked.Header, kept.header.unpack()) {
		return a.alone()
	}
	a.req = asked.Clone(asked.Context())
	a.req.Header.Del(ifNoneMatch)
	a.req.Header.Del(ifModifiedSince)
	resp, source, err := a.share()
	if err != nil || resp.StatusCode != http.StatusOK || !hasCopy(asked.Header, resp.Header) {
		return resp, source, err
	}
	resp.Body.Close()
	resp.StatusCode, resp.Body, resp.ContentLength = http.StatusNotModified, http.NoBody, 0
	return resp, source, nil
}

// hasCopy reports whether a request's validators are those of a reply.
func hasCopy(asked, reply http.Header) bool {
	if tags := asked[ifNoneMatch]; len(tags) > 0 {
		etag := reply.Get("Etag")
		return etag != "" && slices.ContainsFunc(strings.Split(strings.Join(tags, ","), ","), func(tag string) bool { return sameTag(tag, etag) })
	}
	modified := reply.Get("Last-Modified")
	return modified != "" && asked.Get(ifModifiedSince) == modified
}

// revalidate sends f's request. If the upstream says that stale is still current, the
// response is that entry with its header brought up to date.
func (f *flight) revalidate(stale *entry) (*http.Response, Source, error) {
	a, req, since := f.ask, f.ask.req.WithContext(f.ctx), f.since
	if stale != nil && stale.condition != "" && req.Method == http.MethodGet {
		asked := req.Clone(f.ctx)
		asked.Header.Set(stale.condition, stale.validator)
		resp, err := a.send(asked, since)
		if err != nil || resp.StatusCode != http.StatusNotModified {
			return resp, Fetched, err
		}
		resp.Body.Close()
		if kept := renewed(a, stale, resp); kept != nil {
			return kept, Revalidated, nil
		}
		since = f.began
	}
	resp, err := a.send(req, since)
	return resp, Fetched, err
}

// renewed returns stale under the header of a 304, less what describes the stored bytes
// (RFC 9111, 3.2). It returns nil if the 304 is of another version, or the body is gone.
func renewed(a *ask, stale *entry, news *http.Response) *http.Response {
	field := "Last-Modified"
	if stale.condition == ifNoneMatch {
		field = "Etag"
	}
	if version := news.Header.Get(field); version != "" && !sameTag(version, stale.validator) {
		return nil
	}
	kept := stale.response(a)
	if kept == nil {
		return nil
	}
	kept.Request = news.Request // which carries the call's report
	delete(kept.Header, "Age")
	delete(kept.Header, "Date")
	for name, values := range news.Header {
		switch name {
		case "Content-Length", "Content-Encoding", "Content-Type", "Content-Range":
		default:
			kept.Header[name] = values
		}
	}
	return kept
}

// sameTag is the weak comparison of two ETags.
func sameTag(a, b string) bool {
	return strings.TrimPrefix(strings.TrimSpace(a), "W/") == strings.TrimPrefix(b, "W/")
}
