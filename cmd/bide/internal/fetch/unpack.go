package fetch

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	// zstdWindow is the most that HTTP lets a server make a client hold (RFC 9659).
	zstdWindow = 8 << 20
	// mostEncodings is curl's limit. Each layer holds a decoder's memory.
	mostEncodings = 5
)

// unpack undoes the Content-Encoding in h. Besides gzip, it knows those that a line
// copied from a browser asks for.
func unpack(packed io.Reader, h http.Header) (r io.Reader, err error) {
	buffered := bufio.NewReader(packed)
	if _, err := buffered.Peek(1); err != nil {
		return http.NoBody, nil // as after a HEAD; the caller watches packed for errors
	}
	r = buffered
	encodings := strings.Split(strings.ToLower(strings.Join(h.Values("Content-Encoding"), ",")), ",")
	if len(encodings) > mostEncodings {
		return nil, errors.New("it has too many encodings")
	}
	for _, name := range slices.Backward(encodings) {
		switch strings.TrimSpace(name) {
		case "identity", "":
		case "gzip", "x-gzip":
			r, err = gzip.NewReader(r)
		case "deflate":
			r, err = zlib.NewReader(r)
		case "br":
			r = brotli.NewReader(r)
		case "zstd":
			// With one decoder it starts no goroutine, and needs no Close.
			r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
		default:
			err = fmt.Errorf("the encoding %q is unknown", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}
