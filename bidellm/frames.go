package bidellm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
)

// AWS's event stream is a series of frames. Each has its own length, that of its headers
// and a checksum of those two; then the headers, a payload and a checksum of it all.
const (
	preludeSize  = 12
	checksumSize = 4
)

// A frame is one message of AWS's event stream.
type frame struct {
	headers map[string]string
	payload []byte
}

// errorInFrames reads Bedrock's stream up to the first frame that is no mere opening,
// and returns the error in that one, if any.
func errorInFrames(stream io.Reader) value {
	for {
		f, ok := readFrame(stream)
		if !ok {
			return nil
		}
		var payload struct {
			Message string
			Bytes   []byte // an event in the model's own protocol
		}
		_ = json.Unmarshal(f.payload, &payload) // the headers say enough without it

		switch kind := f.headers[":message-type"]; {
		case kind == "exception":
			return namedError(f.headers[":exception-type"], payload.Message)
		case kind == "error":
			return namedError(f.headers[":error-code"], f.headers[":error-message"])
		case f.headers[":event-type"] == "messageStart": // Converse's, with only the role
		case len(payload.Bytes) == 0:
			return nil
		default:
			if e, whole := parseEvent(payload.Bytes); !whole || !e.isOpening() {
				return e.reportedError()
			}
		}
	}
}

func namedError(name, message string) value {
	text, _ := json.Marshal(map[string]string{"type": name, "message": message}) // strings cannot fail
	return text
}

// readFrame fails for a frame that is damaged, cut or too long to be held.
func readFrame(stream io.Reader) (frame, bool) {
	var whole bytes.Buffer
	if _, err := io.CopyN(&whole, stream, preludeSize); err != nil || !endsInChecksum(whole.Bytes()) {
		return frame{}, false
	}
	size := int64(binary.BigEndian.Uint32(whole.Bytes()))
	headersEnd := preludeSize + int64(binary.BigEndian.Uint32(whole.Bytes()[4:]))
	if size > holdBytes || headersEnd > size-checksumSize {
		return frame{}, false
	}
	if _, err := io.CopyN(&whole, stream, size-preludeSize); err != nil || !endsInChecksum(whole.Bytes()) {
		return frame{}, false
	}
	headers, ok := parseHeaders(whole.Bytes()[preludeSize:headersEnd])
	return frame{headers, whole.Bytes()[headersEnd : size-checksumSize]}, ok
}

func endsInChecksum(data []byte) bool {
	end := len(data) - checksumSize
	return crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

// valueSizes has the size of a header's value for each type: true, false, four integers,
// bytes, a string, a time and a UUID.
var valueSizes = [...]int{0, 0, 1, 2, 4, 8, statedSize, statedSize, 8, 16}

// statedSize is that of a value which starts with its length, in two bytes.
const statedSize = -1

// parseHeaders reads headers that each have the length of a name, that name, a type
// and a value.
func parseHeaders(data []byte) (map[string]string, bool) {
	headers := map[string]string{}
	for len(data) > 0 {
		nameEnd := 1 + int(data[0])
		if nameEnd >= len(data) || int(data[nameEnd]) >= len(valueSizes) {
			return nil, false
		}
		name, size := string(data[1:nameEnd]), valueSizes[data[nameEnd]]
		data = data[nameEnd+1:]
		if size == statedSize && len(data) >= 2 {
			size, data = int(binary.BigEndian.Uint16(data)), data[2:]
		}
		if size == statedSize || size > len(data) {
			return nil, false
		}
		headers[name], data = string(data[:size]), data[size:]
	}
	return headers, true
}
