package dialect

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

func frame(flags byte, text string) string {
	if flags&compressedFlag != 0 {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(text)) // to memory
		w.Close()
		text = packed.String()
	}
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(text)))) + text //nolint:gosec // It is short.
}

// packedStatus is a google.rpc.Status of code 8, with a RetryInfo of 3 seconds.
var packedStatus = base64.RawStdEncoding.EncodeToString([]byte(
	"\x08\x08\x1a\x30\x0a\x28type.googleapis.com/google.rpc.RetryInfo\x12\x04\x0a\x02\x08\x03"))

var endings = map[string]Reading{
	frame(0x80, "grpc-status: 8\r\n"):                                                                 refused,
	frame(0x81, "Grpc-Status:8\r\ngrpc-status-details-bin: "+packedStatus+"\r\n"):                     after(Refused, 3*time.Second),
	frame(0x80, "grpc-status: 14\r\n"):                                                                retried,
	frame(0x80, "grpc-status: 14\r\nx-envoy-ratelimited: true\r\n"):                                   refused,
	frame(0x80, "grpc-status: 8\r\ngrpc-message: try%20again%20in%202s\r\n"):                          after(Refused, 2*time.Second),
	frame(0x80, "grpc-status: 5\r\n"):                                                                 {},
	frame(0x03, `{"error": {"code": "resource_exhausted"}}`):                                          refused,
	frame(0x02, `{"error": {"code": "unavailable"}, "metadata": {"grpc-retry-pushback-ms": ["40"]}}`): after(Retry|Throttle, 40*time.Millisecond),
	frame(0x02, `{}`):       {},
	"\x03\x00\x00\x00\x01x": {},
	"\x80":                  {},
}

func readEnding(frame string) Reading {
	if reply := RPCEnding([]byte(frame)); reply != nil {
		return Read(*reply)
	}
	return Reading{}
}

func TestTheLastFrameOfAnRPCIsReadAsAStatus(t *testing.T) {
	for frame, want := range endings {
		if got := readEnding(frame); got != want || !EndsRPC(frame[0]) {
			t.Errorf("%q: got %+v, want %+v", frame, got, want)
		}
	}
}

func FuzzRPCEnding(f *testing.F) {
	for frame := range endings {
		f.Add(frame, []byte(fromBase64(packedStatus)))
	}
	f.Fuzz(func(t *testing.T, text string, status []byte) {
		detailed := frame(0x80, "grpc-status: 8\ngrpc-status-details-bin: "+base64.StdEncoding.EncodeToString(status))
		for _, got := range []Reading{readEnding(text), readEnding(detailed)} {
			if got.Wait < 0 || got.Wait > wire.LongestWait {
				t.Errorf("got %+v", got)
			}
		}
	})
}
