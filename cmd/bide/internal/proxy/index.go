package proxy

import (
	"bufio"
	"bytes"
	"cmp"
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
		resp.Body = editedIndex(resp.Body, encoding == "gzip", edit)
	}
	resp.ContentLength = -1
	// These describe the bytes that the upstream sent.
	for name := range strings.FieldsSeq("Content-Length Content-Encoding Accept-Ranges Etag Last-Modified Content-Digest Repr-Digest Digest Content-Md5") {
		delete(resp.Header, name)
	}
}

// editedIndex returns source with its links edited as they stream by, and closes source.
func editedIndex(source io.ReadCloser, zipped bool, edit func(string) string) io.ReadCloser {
	edited, w := io.Pipe()
	go func() {
		defer source.Close()
		w.CloseWithError(copyIndex(w, source, zipped, edit))
	}()
	return edited
}

func copyIndex(w io.Writer, text io.Reader, zipped bool, edit func(string) string) (err error) {
	if zipped {
		if text, err = gzip.NewReader(text); err != nil {
			return err
		}
	}
	parts := bufio.NewScanner(text)
	parts.Buffer(make([]byte, 2*longestLink), 2*longestLink)
	parts.Split(splitOutsideLinks)
	var edited []byte
	for err == nil && parts.Scan() {
		edited = appendEdited(edited[:0], parts.Text(), edit)
		_, err = w.Write(edited)
	}
	return cmp.Or(err, parts.Err())
}

// linkEnds are the bytes that end a link in JSON or HTML.
const linkEnds = "\"'<> \t\r\n"

// JSON may escape a slash or an ampersand, and needs neither escaped.
var jsonEscapes = strings.NewReplacer(`\\`, `\\`, `\/`, "/", `\u0026`, "&")

// appendEdited appends text with its links edited. A regexp would take four times as long.
func appendEdited(to []byte, text string, edit func(string) string) []byte {
	for start := strings.Index(text, "http"); start >= 0; start = strings.Index(text, "http") {
		link := text[start:]
		if end := strings.IndexAny(link, linkEnds); end >= 0 {
			link = link[:end]
		}
		to, text = append(to, text[:start]...), text[start+len(link):]
		plain := jsonEscapes.Replace(link)
		if edited := edit(plain); edited != plain {
			link = edited
		}
		to = append(to, link...)
	}
	return append(to, text...)
}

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
