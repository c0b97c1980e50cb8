package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// longestLink bounds what is held back while the end of a link is awaited.
const longestLink = 16 << 10

// acceptOnlyGzip narrows a request's encodings to those in which an index can be read.
func acceptOnlyGzip(h http.Header) {
	if accepted := strings.Join(h["Accept-Encoding"], ","); strings.Contains(accepted, "gzip") {
		h.Set("Accept-Encoding", "gzip")
	} else if accepted != "" {
		h.Set("Accept-Encoding", "identity")
	}
}

// isIndex reports whether resp is a page or a JSON document. A package's file is not, nor
// is whatever is known by its digest.
func isIndex(resp *http.Response, req *http.Request) bool {
	h := resp.Header
	if resp.StatusCode != http.StatusOK || len(h["Docker-Content-Digest"]) > 0 || share.IsPackage(req.URL.Path) || share.NamedByDigest(req.URL.Path) {
		return false
	}
	kind, _, _ := mime.ParseMediaType(h.Get("Content-Type"))
	return kind == "text/html" || kind == "application/json" || strings.HasSuffix(kind, "+html") || strings.HasSuffix(kind, "+json") ||
		strings.HasSuffix(req.URL.Path, "/config.json") // cargo's, which a plain file server may not label
}

// mayLink reports whether resp may hold links that are relative to its own URL.
func mayLink(resp *http.Response, req *http.Request) bool {
	kind := strings.ToLower(resp.Header.Get("Content-Type"))
	isDocument := slices.ContainsFunc([]string{"html", "json", "xml", "yaml", "css", "javascript", "mpegurl"}, func(format string) bool {
		return strings.Contains(kind, format)
	})
	hasLinks := isDocument && len(resp.Header["Docker-Content-Digest"]) == 0 && !share.IsPackage(req.URL.Path)
	return resp.StatusCode/100 == 2 && hasLinks
}

// rewriteIndex applies edit to the absolute links in resp's body, if it is an index.
func rewriteIndex(resp *http.Response, req *http.Request, edit func(string) string) {
	encoding := resp.Header.Get("Content-Encoding")
	if !isIndex(resp, req) || encoding != "" && encoding != "gzip" {
		return
	}
	if req.Method != http.MethodHead {
		resp.Body = &indexBody{source: resp.Body, zipped: encoding == "gzip", edit: edit}
	}
	resp.ContentLength = -1
	// These describe the bytes that the upstream sent.
	for _, name := range []string{"Content-Length", "Content-Encoding", "Accept-Ranges", "Etag", "Last-Modified", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		delete(resp.Header, name)
	}
}

// An indexBody edits links as they stream by.
type indexBody struct {
	source io.ReadCloser
	zipped bool
	edit   func(string) string

	parts *bufio.Scanner
	ready bytes.Buffer
}

func (b *indexBody) Read(p []byte) (int, error) {
	if b.parts == nil {
		var text io.Reader = b.source
		if b.zipped {
			var err error
			if text, err = gzip.NewReader(b.source); err != nil {
				return 0, err
			}
		}
		b.parts = bufio.NewScanner(text)
		b.parts.Buffer(make([]byte, 2*longestLink), 2*longestLink)
		b.parts.Split(splitOutsideLinks)
	}
	if b.ready.Len() == 0 {
		if !b.parts.Scan() {
			if err := b.parts.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		b.rewrite(b.parts.Bytes())
	}
	return b.ready.Read(p)
}

func (b *indexBody) Close() error { return b.source.Close() }

// linkEnds are the bytes that end a link in JSON or HTML.
const linkEnds = "\"'<> \t\r\n"

// splitOutsideLinks is a [bufio.SplitFunc] that takes as much text as cannot end within a link.
func splitOutsideLinks(text []byte, atEOF bool) (int, []byte, error) {
	n := bytes.LastIndexAny(text, linkEnds) + 1
	if atEOF || len(text)-n > longestLink {
		n = len(text)
	}
	if n == 0 {
		return 0, nil, nil
	}
	return n, text[:n], nil
}

func (b *indexBody) rewrite(text []byte) {
	for {
		start := bytes.Index(text, []byte("http"))
		if start < 0 {
			b.ready.Write(text)
			return
		}
		end := len(text)
		if n := bytes.IndexAny(text[start:], linkEnds); n >= 0 {
			end = start + n
		}
		b.ready.Write(text[:start])
		// JSON may escape a slash or an ampersand, and needs neither escaped.
		link := string(text[start:end])
		plain := jsonEscapes.Replace(link)
		if edited := b.edit(plain); edited != plain {
			link = edited
		}
		b.ready.WriteString(link)
		text = text[end:]
	}
}

var jsonEscapes = strings.NewReplacer(`\\`, `\\`, `\/`, "/", `\u0026`, "&")
