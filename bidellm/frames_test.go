package bidellm

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// frameOf takes its headers encoded. Package bench/recipes has AWS's own encoder make some.
func frameOf(headers, payload string) string {
	seal := func(b []byte) []byte { return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }
	sizes := uint64(preludeSize+len(headers)+len(payload)+checksumSize)<<32 | uint64(len(headers))
	return string(seal(append(seal(binary.BigEndian.AppendUint64(nil, sizes)), headers+payload...)))
}

func stringHeaders(namesAndValues ...string) (headers string) {
	for h := range slices.Chunk(namesAndValues, 2) {
		headers += string(rune(len(h[0]))) + h[0] + "\x07\x00" + string(rune(len(h[1]))) + h[1]
	}
	return headers
}

func chunkOf(event string) string {
	return frameOf(stringHeaders(":message-type", "event", ":event-type", "chunk"), `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(event))+`"}`)
}

func exceptionOf(name string) string {
	return frameOf("\x04flag\x00\x01n\x04\x00\x00\x00\x09"+stringHeaders(":exception-type", name, ":message-type", "exception"), `{"message":"no"}`)
}

func TestOnlyAPassingErrorInPlaceOfTheAnswerIsRetried(t *testing.T) {
	const whole, refusal = "application/json", `{"error":{"message":"no","code":429,"metadata":{}},"user_id":"u"}`
	throttle, start := exceptionOf("throttlingException"), chunkOf(`{"type":"message_start","message":{"content":[]}}`)
	converse := func(event string) string {
		return frameOf(stringHeaders(":message-type", "event", ":event-type", event), `{}`)
	}
	for name, c := range map[string]struct {
		kind, body string
		sends      int
	}{
		"Bedrock":                     {framesType, throttle, 2},
		"Bedrock, after an opening":   {framesType, start + throttle, 2},
		"Bedrock, after a word":       {framesType, start + chunkOf(`{"type":"content_block_delta"}`) + throttle, 1},
		"Bedrock, the model's own":    {framesType, start + chunkOf(`{"type":"error","error":{"type":"overloaded_error"}}`), 2},
		"Bedrock, a bad request":      {framesType, exceptionOf("validationException"), 1},
		"Bedrock, a timeout":          {framesType, exceptionOf("modelTimeoutException"), 1},
		"Bedrock, damaged":            {framesType, strings.Replace(throttle, "no", "on", 1), 1},
		"Bedrock, cut":                {framesType, throttle[:len(throttle)-1], 1},
		"Bedrock, too long":           {framesType, frameOf("", strings.Repeat(" ", holdBytes)) + throttle, 1},
		"Converse":                    {framesType, converse("messageStart") + throttle, 2},
		"Converse, after a word":      {framesType, converse("messageStart") + converse("contentBlockDelta") + throttle, 1},
		"OpenRouter":                  {whole, refusal, 2},
		"OpenRouter, after its wait":  {whole, "\n      \n      \n" + refusal, 2},
		"an error beside an answer":   {whole, `{"error":{"code":429},"choices":[{"text":"Hi"}]}`, 1},
		"an error after a tool's run": {whole, `{"error":{"code":"server_error"},"output":[{"type":"mcp_call"}]}`, 1},
		"no error":                    {whole, `{"error":null,"output":[]}`, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Header: http.Header{"Content-Type": {c.kind}}, Body: c.body}, bidetest.Reply{Body: "answer"})
			got := text(t, must(post(t.Context(), serve(t, &bidehttp.Transport{}, script), "/", hello)))
			if want := []string{c.body, "answer"}[c.sends-1]; got != want || len(script.Requests()) != c.sends {
				t.Errorf("%s: got %.100q after %d sends", name, got, len(script.Requests()))
			}
		})
	}
}

// FuzzFrames seals its input in a frame, or else no checksum would let it through.
func FuzzFrames(f *testing.F) {
	f.Add(stringHeaders(":message-type", "exception", ":exception-type", "throttlingException"), `{"message":"no"}`)
	f.Add("\x01a\x09"+strings.Repeat("u", 16), `{"bytes":"e30="}`)
	f.Fuzz(func(t *testing.T, headers, payload string) {
		stream := frameOf(headers, payload)
		if reported := errorInFrames(strings.NewReader(stream)); reported != nil && !json.Valid(reported) {
			t.Errorf("the error is %q", reported)
		}
		if errorInFrames(strings.NewReader(chunkOf(chatWord)+stream)) != nil {
			t.Error("a failure after content would be retried")
		}
	})
}
