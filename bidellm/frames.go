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

type frame struct{ headers, payload []byte }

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

		switch kind := f.header(":message-type"); {
		case kind == "exception":
			return namedError(f.header(":exception-type"), payload.Message)
		case kind == "error":
			return namedError(f.header(":error-code"), f.header(":error-message"))
		case f.header(":event-type") == "messageStart": // Converse's, with only the role
		case len(payload.Bytes) == 0:
			return nil
		default:
			if e := parseEvent(payload.Bytes); !e.isOpening() {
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
	var prelude struct{ Size, HeadersSize, Checksum uint32 }
	var whole bytes.Buffer
	err := binary.Read(io.TeeReader(stream, &whole), binary.BigEndian, &prelude)
	headersEnd, payloadEnd := preludeSize+int64(prelude.HeadersSize), int64(prelude.Size)-checksumSize
	if err != nil || prelude.Size > holdBytes || headersEnd > payloadEnd {
		return frame{}, false
	}
	_, err = io.CopyN(&whole, stream, int64(prelude.Size)-preludeSize)
	data := whole.Bytes()
	if err != nil || crc32.ChecksumIEEE(data[:payloadEnd]) != binary.BigEndian.Uint32(data[payloadEnd:]) {
		return frame{}, false
	}
	return frame{data[preludeSize:headersEnd], data[headersEnd:payloadEnd]}, true
}

// header returns the value of a header whose type is text. It is written as the name's
// length, the name, that type, the value's length in two bytes, and the value.
func (f frame) header(name string) string {
	const textType, lengthSize = "\x07", 2
	_, rest, _ := bytes.Cut(f.headers, append([]byte{byte(len(name))}, name+textType...))
	if len(rest) < lengthSize {
		return ""
	}
	size, rest := int(binary.BigEndian.Uint16(rest)), rest[lengthSize:]
	return string(rest[:min(size, len(rest))])
}
