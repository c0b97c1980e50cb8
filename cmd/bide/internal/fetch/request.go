package fetch

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
)

// A request is what to send. Its header and body are shared, and only read.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   body
}

var errBadValue = errors.New("the header's value has a line break or another control character in it")

var standardMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut,
	http.MethodPatch, http.MethodDelete, http.MethodOptions, http.MethodTrace,
}

// planRequest sets the method and header that the flags ask for.
func (b *batch) planRequest() error {
	r := &b.request
	r.method = http.MethodGet
	r.header = http.Header{"Accept": {"*/*"}, "User-Agent": {b.flags.userAgent}}
	switch {
	case len(b.flags.data) > 0 && !b.flags.get:
		r.method = http.MethodPost
		r.header.Set("Content-Type", "application/x-www-form-urlencoded")
	case len(b.flags.fields) > 0:
		r.method = http.MethodPost
		r.header.Set("Content-Type", "multipart/form-data")
	case len(b.flags.uploads) > 0:
		r.method = http.MethodPut
	case b.flags.head:
		r.method = http.MethodHead
	}
	if !httpguts.ValidHeaderFieldValue(b.flags.userAgent) {
		return exit.Usagef("-A: %w", errBadValue)
	}

	if b.flags.method != "" {
		r.method = strings.TrimSpace(b.flags.method)
		if upper := strings.ToUpper(r.method); slices.Contains(standardMethods, upper) {
			r.method = upper
		}
		if !httpguts.ValidHeaderFieldName(r.method) { // both are tokens
			return exit.Usagef("-X takes a method, such as POST")
		}
	}
	if r.method != http.MethodGet && (b.flags.paginate || b.flags.continues) {
		return exit.Usagef("--paginate and -C - are for a GET, and this is a %s", r.method)
	}

	given, err := b.readHeaders()
	ranged := given.Get("Range") != ""
	if b.flags.compressed && !ranged { // a piece of gzip cannot be unpacked
		r.header.Set("Accept-Encoding", "gzip")
	}
	maps.Copy(r.header, given)
	if ranged && b.flags.continues {
		return exit.Usagef("-C - sets Range itself")
	}
	return err
}

// readHeaders returns the headers of -H. One that is removed has no values.
func (b *batch) readHeaders() (http.Header, error) {
	h := http.Header{}
	for i, text := range b.flags.headers {
		name, isFile := strings.CutPrefix(text, "@")
		if isFile {
			if err := b.eachLine(name, mostHeaderLines, func(line string) error { return addHeader(h, line) }); err != nil {
				return nil, err
			}
		} else if err := addHeader(h, text); err != nil && trim(text) != "" { // -H "$AUTH" may have no token
			return nil, exit.Usagef("-H number %d: %w", i+1, err)
		}
	}
	return h, nil
}

// addHeader reads curl's three forms. Its errors never quote the line.
func addHeader(h http.Header, line string) error {
	name, value, hasColon := strings.Cut(line, ":")
	var empty bool
	if !hasColon {
		name, empty = strings.CutSuffix(trim(name), ";")
	}
	name, value = http.CanonicalHeaderKey(trim(name)), trim(value)
	switch {
	case !hasColon && !empty, !httpguts.ValidHeaderFieldName(name):
		return errors.New(`a header is "Name: value", "Name:" to remove it, or "Name;" to send it empty`)
	case !httpguts.ValidHeaderFieldValue(value):
		return errBadValue
	case name == "Host" && !httpguts.ValidHostHeader(value):
		return errors.New("the Host header takes a host and port alone")
	case value != "" || empty:
		h.Add(name, value)
	case h[name] == nil:
		h[name] = nil
	}
	return nil
}

// mayRepeat reports whether r may be sent again although it has run.
func (b *batch) mayRepeat(r request) bool {
	return b.flags.resend || idempotent(r.method) || r.header.Get("Idempotency-Key") != "" || r.header.Get("X-Idempotency-Key") != ""
}

func idempotent(method string) bool {
	return method != http.MethodPost && method != http.MethodPatch && slices.Contains(standardMethods, method)
}

// with returns r with one header set.
func (r request) with(name, value string) request {
	r.header = r.header.Clone()
	r.header.Set(name, value)
	return r
}

func (r request) without(names ...string) request {
	r.header = r.header.Clone()
	for _, name := range names {
		r.header.Del(name)
	}
	return r
}

// build returns r for net/http. Each reading of its body counts toward task.
func (r request) build(ctx context.Context, task *progress.Task) *http.Request {
	req := &http.Request{Method: r.method, URL: r.url, Host: r.header.Get("Host"), Header: r.header}
	// An entry with no values means more than "not sent": it is how net/http leaves
	// out its own User-Agent, but also how it takes a request for idempotent.
	for name, values := range r.header {
		if values == nil && name != "User-Agent" {
			req.Header = maps.Clone(req.Header)
			delete(req.Header, name)
		}
	}
	if strings.EqualFold(r.header.Get("Transfer-Encoding"), "chunked") {
		req.TransferEncoding = []string{"chunked"}
	}
	if size := r.body.size(); size > 0 {
		req.ContentLength = size
		req.GetBody = func() (io.ReadCloser, error) {
			task.Transfer(size)
			return io.NopCloser(io.TeeReader(r.body.reader(), task)), nil
		}
		req.Body, _ = req.GetBody() // which never fails
	}
	return req.WithContext(ctx)
}
