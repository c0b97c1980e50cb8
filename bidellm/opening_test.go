package bidellm

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

const (
	chatRole    = `{"id":"c","choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"logprobs":null,"finish_reason":null}]}`
	chatWord    = `{"id":"c","choices":[{"index":0,"delta":{"content":"Hi"}}]}`
	chatFault   = `{"error":{"message":"no","type":"server_error","param":null,"code":null}}`
	overloaded  = "event: error\n" + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"
	claudeStart = "event: message_start\n" + `data: {"type":"message_start","message":{"type":"message","content":[],"usage":{"input_tokens":9}}}` + "\n\n" +
		"event: ping\n" + `data: {"type": "ping"}` + "\n\n"
)

var responsesStart = events(
	`{"type":"response.created","response":{"error":null,"output":[]}}`,
	`{"type":"response.in_progress","response":{"error":null}}`,
	`{"type":"response.output_item.added","item":{"type":"message","role":"assistant","content":[]}}`,
	`{"type":"response.content_part.added","part":{"type":"output_text","text":"","annotations":[]}}`,
)

// openings are streams, and whether each opens on an error that a retry may cure.
var openings = map[string]struct {
	stream  string
	retried bool
}{
	"chat":                     {events(chatRole, chatFault), true},
	"chat, after a word":       {events(chatRole, chatWord, chatFault), false},
	"chat, after a tool":       {events(`{"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}`, chatFault), false},
	"chat, after reasoning":    {events(`{"choices":[{"delta":{"reasoning_content":"Hm"}}]}`, chatFault), false},
	"chat, after its finish":   {events(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`, chatFault), false},
	"chat, in another shape":   {events(`{"choices":[{"delta":"Hi"}]}`, chatFault), false},
	"chat, after a blank":      {events(`{"choices":[{"delta":{"content":" "}}]}`, chatFault), false},
	"completions, after text":  {events(`{"choices":[{"text":"Hi"}]}`, chatFault), false},
	"chat, with no credit":     {events(`{"error":{"type":"insufficient_quota","code":"insufficient_quota"}}`), false},
	"chat, done":               {events(chatRole, "[DONE]", chatFault), false},
	"a code as a number":       {": PROCESSING\n\n" + events(`{"error":{"code":502},"choices":[{"delta":{"content":""},"finish_reason":"error"}]}`), true},
	"Responses, flat":          {responsesStart + events(`{"type":"error","code":"rate_limit_exceeded","message":"no"}`), true},
	"Responses, nested":        {responsesStart + events(`{"type":"error","error":{"type":"service_unavailable_error","code":"server_is_overloaded"}}`), true},
	"Responses, failed":        {responsesStart + events(`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`), true},
	"Responses, a bad prompt":  {responsesStart + events(`{"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}`, chatFault), false},
	"Responses, after a word":  {responsesStart + events(`{"type":"response.output_text.delta","delta":"Hi"}`, chatFault), false},
	"Responses, after a tool":  {events(`{"type":"response.output_item.added","item":{"type":"mcp_call"}}`, chatFault), false},
	"Azure, chat":              {events(`{"id":"","choices":[],"prompt_filter_results":[{}]}`, chatRole, `{"error":{"type":"too_many_requests","code":"no_capacity"}}`), true},
	"Azure, failed first":      {events(`{"type":"response.failed","response":{"error":null}}`, `{"type":"error","error":{"type":"too_many_requests"}}`), true},
	"Anthropic":                {claudeStart + overloaded, true},
	"Anthropic, an empty text": {claudeStart + events(`{"type":"content_block_start","content_block":{"type":"text","text":""}}`) + overloaded, true},
	"Anthropic, thinking":      {claudeStart + events(`{"type":"content_block_start","content_block":{"type":"thinking","thinking":""}}`) + overloaded, true},
	"Anthropic, after a tool":  {claudeStart + events(`{"type":"content_block_start","content_block":{"type":"server_tool_use","input":{}}}`) + overloaded, false},
	"Anthropic, after a word":  {claudeStart + events(`{"type":"content_block_delta","delta":{"text":"Hi"}}`) + overloaded, false},
	"Anthropic, a bad request": {events(`{"type":"error","error":{"type":"invalid_request_error"}}`), false},
	"Gemini":                   {events(`{"error":{"code":503,"status":"UNAVAILABLE"}}`), true},
	"Gemini, bare":             {"{\n  \"error\": {\n    \"code\": 429,\n    \"status\": \"RESOURCE_EXHAUSTED\"\n  }\n}\n", true},
	"Gemini, after a word":     {events(`{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}`, `{"error":{"code":503}}`), false},
	"Gemini's Interactions":    {events(`{"event_type":"interaction.created"}`, `{"event_type":"error","error":{"code":"too_many_requests"}}`), true},
	"Gemini, after a step":     {events(`{"event_type":"step.start"}`, `{"event_type":"error","error":{"code":"too_many_requests"}}`), false},
	"Groq":                     {events(chatRole, `{"choices":[{"delta":{}}],"x_groq":{"error":"over_capacity"}}`), true},
	"an error over two lines":  {"data: {\"error\":\ndata: {\"code\":500}}\n\n", true},
	"no end to the last line":  {"data:" + chatFault, true},
	"a byte order mark":        {"\uFEFF" + overloaded, true},
	"an error in the answer":   {events(`{"choices":[{"delta":{"content":"{\"error\":{\"code\":500}}"}}]}`), false},
	"a JSON-RPC error":         {events(`{"jsonrpc":"2.0","error":{"code":-32603}}`), false},
	"not events":               {"Hello\n\n" + overloaded, false},
	"only an opening":          {claudeStart, false},
	"nothing":                  {"", false},
}

func TestOpeningsWithAnyLineEndAndInAnyPieces(t *testing.T) {
	for name, c := range openings {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			stream := iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(c.stream, "\n", end)))
			got, want := errorInEvents(stream), errorInEvents(strings.NewReader(c.stream))
			if !bytes.Equal(got, want) || c.retried && got == nil {
				t.Errorf("%s, with %q: got %s, want %s", name, end, got, want)
			}
		}
	}
}

func TestNothingIsReadAfterTheLineWithContent(t *testing.T) {
	more := readerFunc(func([]byte) (int, error) {
		t.Error("the first word would wait for more")
		return 0, io.EOF
	})
	errorInEvents(io.MultiReader(strings.NewReader(events(chatRole)+"data: "+chatWord+"\n"), more))
}

// An SDK drops an event that has no end, and would take the stream for a success.
func TestAnErrorThatWasCutIsNoFailure(t *testing.T) {
	cut := io.MultiReader(strings.NewReader("data: "+chatFault+"\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got := errorInEvents(cut); got != nil {
		t.Errorf("got %s", got)
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range openings {
		f.Add([]byte(c.stream), uint8(7))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		src := bytes.NewReader(stream)
		inPieces := readerFunc(func(p []byte) (int, error) { return src.Read(p[:min(len(p), int(piece)+1)]) })
		resp := &http.Response{Header: http.Header{"Content-Type": {eventsType}}, Body: io.NopCloser(inPieces)}
		_, got := readOpening(t.Context(), resp, prompt{})

		if all, err := io.ReadAll(resp.Body); err != nil || !bytes.Equal(all, stream) {
			t.Fatalf("the caller reads %q, %v", all, err)
		}
		if want := errorInEvents(bytes.NewReader(stream)); len(stream) < holdBytes && !bytes.Equal(got, want) {
			t.Fatalf("got %s in pieces, and %s whole", got, want)
		}
		if got != nil && !json.Valid(got) {
			t.Fatalf("the error is %q", got)
		}
		if errorInEvents(io.MultiReader(strings.NewReader(events(chatWord)), bytes.NewReader(stream))) != nil {
			t.Fatal("a failure after content would be retried")
		}
	})
}
