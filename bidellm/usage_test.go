package bidellm

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = io.WriteString(z, text)
	z.Close()
	return packed.String()
}

// learned reads a reply in pieces, and returns the input and output that it teaches.
func learned(t *testing.T, kind, encoding, body string, piece int) (input, output float64) {
	src := strings.NewReader(body)
	resp := &http.Response{
		Header: http.Header{"Content-Type": {kind}, "Content-Encoding": {encoding}},
		Body:   io.NopCloser(readerFunc(func(p []byte) (int, error) { return src.Read(p[:min(len(p), piece)]) })),
	}
	var h history
	p := prompt{asks: true, rule: inputAndWritten}
	start, _ := readOpening(t.Context(), resp, p)
	h.meter(resp, p, h.guessInput(p), start)
	if got := text(t, resp); got != body {
		t.Errorf("the caller reads %.100q", got)
	}
	return h.corrections[h.guessInput(p).kind].counted, h.corrections[guessOutput(p).kind].counted
}

func TestUsageIsLearnedFromAReplyOfAnyLength(t *testing.T) {
	const whole = "application/json"
	claudeStart := events(`{"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1}}}`, `{"type":"content_block_delta","text":"TEXT"}`)
	for name, c := range map[string]struct {
		kind, body    string
		input, output float64
	}{
		"Anthropic":            {whole, `{"content":"TEXT","usage":{"input_tokens":9,"cache_creation_input_tokens":20,"cache_read_input_tokens":500,"output_tokens":70}}`, 29, 70},
		"Anthropic's stream":   {eventsType, claudeStart + events(`{"type":"message_delta","usage":{"output_tokens":70}}`), 9, 70},
		"a stream that is cut": {eventsType, claudeStart, 9, 0},
		"OpenAI's stream":      {eventsType, events(`{"choices":[{"text":"TEXT"}],"usage":null}`, `{"usage":{"prompt_tokens":9}}`, "[DONE]"), 9, 0},
		"Gemini":               {whole, `{"candidates":["TEXT"], "usageMetadata": {` + "\n" + `"promptTokenCount": 9}}`, 9, 0},
		"a tool's own usage":   {whole, `{"content":[{"input":{"usage":"TEXT"}}],"usage":{"input_tokens":9}}`, 9, 0},
		"usage in the text":    {whole, `{"content":"TEXT \"usage\":{\"input_tokens\":9}"}`, 0, 0},
		"a negative count":     {whole, `{"usage":{"input_tokens":-9,"output_tokens":1e99}}`, 0, 0},
	} {
		for _, words := range []int{1, 1500, 20_000} {
			body := strings.ReplaceAll(c.body, "TEXT", strings.Repeat("abc ", words))
			for encoding, body := range map[string]string{"": body, "gzip": gzipped(body)} {
				for _, piece := range []int{7, 1 << 20} {
					if input, output := learned(t, c.kind, encoding, body, piece); input != c.input || output != c.output {
						t.Errorf("%s, of %d words in %q and pieces of %d: learned %v and %v", name, words, encoding, piece, input, output)
					}
				}
			}
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(` {"error":{"code":429},"usage":{"input_tokens":9,"output_tokens":70}}`, uint8(3))
	f.Add(claudeStart, uint8(200))
	f.Fuzz(func(t *testing.T, body string, piece uint8) {
		for _, kind := range []string{"application/json", eventsType, framesType} {
			if input, output := learned(t, kind, "", body, int(piece)+1); min(input, output) < 0 || max(input, output) > maxOutput {
				t.Errorf("learned %v and %v", input, output)
			}
		}
	})
}
