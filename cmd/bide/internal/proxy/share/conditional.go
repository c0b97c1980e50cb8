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
func (q *request) confirm() (*http.Response, Source, error) {
	asked := q.Header
	if kept := q.kept(); kept == nil || !hasCopy(asked, kept.header.unpack()) {
		return q.alone()
	}
	q.Request = q.Clone(q.Context())
	q.Header.Del(ifNoneMatch)
	q.Header.Del(ifModifiedSince)
	resp, source, err := q.share()
	if err == nil && resp.StatusCode == http.StatusOK && hasCopy(asked, resp.Header) {
		resp.Body.Close()
		resp.StatusCode, resp.Body, resp.ContentLength = http.StatusNotModified, http.NoBody, 0
	}
	return resp, source, err
}

// hasCopy reports whether a request's validators are those of a reply.
func hasCopy(asked, reply http.Header) bool {
	if etag := reply.Get("Etag"); len(asked[ifNoneMatch]) > 0 {
		return etag != "" && slices.ContainsFunc(elements(asked[ifNoneMatch]), func(tag string) bool { return sameTag(tag, etag) })
	}
	modified := reply.Get("Last-Modified")
	return modified != "" && asked.Get(ifModifiedSince) == modified
}

// sameTag is the weak comparison of two ETags.
func sameTag(a, b string) bool { return strings.TrimPrefix(a, "W/") == strings.TrimPrefix(b, "W/") }

// renewed returns e under the header of a 304 to q, less what describes the stored bytes
// (RFC 9111, 3.2). It returns nil if the 304 is of another version, or ends the sharing.
func (e *entry) renewed(q *request, news http.Header, learned facts) *entry {
	field := "Last-Modified"
	if e.condition == ifNoneMatch {
		field = "Etag"
	}
	if version := news.Get(field); version != "" && !sameTag(version, e.validator) {
		return nil
	}
	h := e.header.unpack()
	delete(h, "Age")
	delete(h, "Date")
	for name, values := range news {
		if !slices.Contains([]string{"Content-Length", "Content-Encoding", "Content-Type", "Content-Range"}, name) {
			h[name] = values
		}
	}
	learned.status, learned.grade, learned.since = e.status, e.grade, e.since
	r := replyOf(q, h, learned)
	if r == nil || !slices.Equal(r.vary, e.vary) {
		return nil
	}
	return &entry{reply: r, held: e.held, file: e.file}
}
