package wire

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
)

var errNoResponse = errors.New("the base transport returned neither a response nor an error")

// HasBody reports whether req has a body to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// Settle returns a response with a Body, or else an error, whatever a RoundTripper returned.
func Settle(resp *http.Response, err error) (*http.Response, error) {
	if resp == nil {
		return nil, cmp.Or(err, errNoResponse)
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// KeepWritable returns the wrapper of a body, which can be written to if that is an upgraded connection.
func KeepWritable(wrapper, body io.ReadCloser) io.ReadCloser {
	if conn, upgraded := body.(io.Writer); upgraded {
		return &struct {
			io.ReadCloser
			io.Writer
		}{wrapper, conn}
	}
	return wrapper
}

// First is [http.Header.Get] for a name that is already canonical.
func First(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// CloneHeader returns a copy of h that can be written to, even if h is nil.
func CloneHeader(h http.Header) http.Header {
	if h == nil {
		return http.Header{}
	}
	return h.Clone()
}

// MediaType returns the Content-Type in lower case, without its parameters.
func MediaType(h http.Header) string {
	kind, _, _ := strings.Cut(First(h, "Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// IsHeaderName reports whether text is a token of RFC 9110, 5.6.2.
func IsHeaderName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}
