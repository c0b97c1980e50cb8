package dialect

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/bide-go/bide/internal/wire"
)

// gRPC, gRPC-Web and Connect's streams answer 200, and put the status elsewhere. This
// file turns it into the reply that a unary call gets in Connect's protocol.

const (
	// A frame starts with a byte of flags, and four of length.
	frameHead = 5

	compressedFlag = 0x01
	connectEndFlag = 0x02
	webTrailerFlag = 0x80
)

// IsRPC reports whether a response with this header is made of frames.
func IsRPC(h http.Header) bool {
	kind := wire.MediaType(h)
	return strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "application/connect+")
}

// EndsRPC reports whether a frame that starts with flags holds the status, and no message.
func EndsRPC(flags byte) bool {
	flags &^= compressedFlag
	return flags == connectEndFlag || flags == webTrailerFlag
}

// RPCStatus returns the error in gRPC's trailers; nil if there is none that may pass.
func RPCStatus(trailer http.Header) *Reply {
	message := trailer.Get("Grpc-Message")
	if plain, err := url.PathUnescape(message); err == nil {
		message = plain
	}
	body, _ := json.Marshal(map[string]string{"message": message}) // of strings
	return rpcReply(trailer.Get("Grpc-Status"), trailer, body)
}

// RPCEnding is [RPCStatus] for a body that is one frame, of which [EndsRPC] holds.
func RPCEnding(frame []byte) *Reply {
	if len(frame) < frameHead {
		return nil
	}
	flags, text := frame[0], frame[frameHead:]
	if flags&compressedFlag != 0 {
		text = Gunzip(text)
	}
	trailer := http.Header{}
	if flags&webTrailerFlag != 0 {
		for line := range strings.Lines(string(text)) {
			name, value, _ := strings.Cut(line, ":")
			trailer.Add(name, strings.TrimSpace(value))
		}
		return RPCStatus(trailer)
	}
	var end struct {
		Error    struct{ Code string }
		Metadata map[string][]string
	}
	if json.Unmarshal(text, &end) != nil {
		return nil
	}
	for name, values := range end.Metadata {
		trailer[http.CanonicalHeaderKey(name)] = values
	}
	return rpcReply(end.Error.Code, trailer, text)
}

// rpcReply takes a code by gRPC's number or by Connect's name.
func rpcReply(code string, h http.Header, body []byte) *Reply {
	switch code {
	case "8", "resource_exhausted":
		return &Reply{Status: http.StatusTooManyRequests, Header: h, Body: body}
	case "14", "unavailable":
		return &Reply{Status: http.StatusServiceUnavailable, Header: h, Body: body}
	}
	return nil
}

// Gunzip returns the first [MaxBody] bytes of a compressed error, or as many as are valid.
func Gunzip(packed []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(r, MaxBody)) // a part is not a valid document, and says nothing
	return plain
}
