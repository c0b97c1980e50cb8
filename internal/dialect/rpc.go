package dialect

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
)

// gRPC, gRPC-Web and Connect's streams answer 200, and put the status elsewhere. This
// file turns it into the reply that a unary call gets in Connect's protocol.

const (
	// A frame starts with a byte of flags, and four of length.
	frameHead = 5

	compressedFlag = 0x01
	connectEndFlag = 0x02
	webTrailerFlag = 0x80

	// maxEnding bounds an unpacked last frame.
	maxEnding = 64 << 10
)

// rpcStatuses has the codes that may pass, by gRPC's number and by Connect's name.
var rpcStatuses = map[string]int{
	"8": http.StatusTooManyRequests, "resource_exhausted": http.StatusTooManyRequests,
	"14": http.StatusServiceUnavailable, "unavailable": http.StatusServiceUnavailable,
}

// IsRPC reports whether a response with this header is made of frames.
func IsRPC(h http.Header) bool {
	kind := ContentType(h)
	return strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "application/connect+")
}

// EndsRPC reports whether a frame that starts with flags holds the status, and no message.
func EndsRPC(flags byte) bool {
	flags &^= compressedFlag
	return flags == connectEndFlag || flags == webTrailerFlag
}

type rpcError struct {
	Code    string      `json:"code"`
	Message string      `json:"message"`
	Details []rpcDetail `json:"details"`
}

type rpcDetail struct {
	Type  string `json:"type"`
	Value string `json:"value"` // Protocol Buffers, in Base64
}

func (e *rpcError) reply(h http.Header) *Reply {
	status, passes := rpcStatuses[e.Code]
	if !passes {
		return nil
	}
	body, _ := json.Marshal(e) // of strings
	return &Reply{Status: status, Header: h, Body: body}
}

// RPCStatus returns the error in gRPC's trailers; nil if there is none that may pass.
func RPCStatus(trailer http.Header) *Reply {
	const statusDetails, anyType, anyValue = 3, 1, 2 // field numbers
	e := rpcError{Code: trailer.Get("Grpc-Status"), Message: trailer.Get("Grpc-Message")}
	if message, err := url.PathUnescape(e.Message); err == nil {
		e.Message = message
	}
	for _, detail := range protoFields(fromBase64(trailer.Get("Grpc-Status-Details-Bin")), statusDetails) {
		name, value := protoField(detail, anyType), protoField(detail, anyValue)
		e.Details = append(e.Details, rpcDetail{string(name), base64.StdEncoding.EncodeToString(value)})
	}
	return e.reply(trailer)
}

// RPCEnding is [RPCStatus] for a body that is one frame, of which [EndsRPC] holds.
func RPCEnding(frame []byte) *Reply {
	if len(frame) < frameHead {
		return nil
	}
	flags, text := frame[0], frame[frameHead:]
	if flags&compressedFlag != 0 {
		packed, err := gzip.NewReader(bytes.NewReader(text))
		if err != nil {
			return nil
		}
		text, _ = io.ReadAll(io.LimitReader(packed, maxEnding)) // a part says nothing, or enough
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
		Error    rpcError
		Metadata map[string][]string
	}
	if json.Unmarshal(text, &end) != nil {
		return nil
	}
	for name, values := range end.Metadata {
		trailer[http.CanonicalHeaderKey(name)] = values
	}
	return end.Error.reply(trailer)
}

// packedRetryInfo reads the longest delay in the google.rpc.RetryInfo details that are in Base64.
func packedRetryInfo(d document) (wait time.Duration, found bool) {
	const retryDelay, secondsField, nanosField = 1, 1, 2 // field numbers
	for _, detail := range d.find("details") {
		if !detail.has("type", isRetryInfo) {
			continue
		}
		for _, value := range detail.find("value") {
			for _, delay := range protoFields(fromBase64(value.text), retryDelay) {
				seconds, _ := binary.Uvarint(protoField(delay, secondsField))
				nanos, _ := binary.Uvarint(protoField(delay, nanosField))
				if negative := (seconds|nanos)>>63 != 0; !negative {
					wait, found = max(wait, times(float64(seconds)+float64(nanos)/1e9, time.Second)), true
				}
			}
		}
	}
	return wait, found
}

func isRetryInfo(name string) bool { return path.Base(name) == "google.rpc.RetryInfo" }

// fromBase64 takes text with or without padding, and returns nil if it is neither.
func fromBase64(text string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return data
}

// protoField returns the last value of a field; nil if there is none.
func protoField(message []byte, number uint64) []byte {
	values := protoFields(message, number)
	if len(values) == 0 {
		return nil
	}
	return values[len(values)-1]
}

// protoFields returns the values of one field of a Protocol Buffers message, a number as
// its varint. It stops at any wire type but the two that a status is made of.
func protoFields(message []byte, number uint64) (values [][]byte) {
	const typeBits, varintType, bytesType = 3, 0, 2
	for {
		tag, tagSize := binary.Uvarint(message)
		if tagSize <= 0 {
			return values
		}
		message = message[tagSize:]
		n, size := binary.Uvarint(message)
		if size <= 0 {
			return values
		}
		value, rest := message[:size], message[size:]
		switch wireType := tag % (1 << typeBits); {
		case wireType == bytesType && n <= uint64(len(rest)):
			value, rest = rest[:n], rest[n:]
		case wireType != varintType:
			return values
		}
		if tag>>typeBits == number {
			values = append(values, value)
		}
		message = rest
	}
}
