package bidellm

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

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

// openings gives the status that each stream stands for; 0 if it is to pass.
var openings = map[string]struct {
	stream string
	status int
}{
	"chat":                     {events(chatRole, chatFault), 500},
	"chat, after a word":       {events(chatRole, chatWord, chatFault), 0},
	"chat, after a tool":       {events(`{"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}`, chatFault), 0},
	"chat, after reasoning":    {events(`{"choices":[{"delta":{"reasoning_content":"Hm"}}]}`, chatFault), 0},
	"chat, after its finish":   {events(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`, chatFault), 0},
	"chat, in another shape":   {events(`{"choices":[{"delta":"Hi"}]}`, chatFault), 0},
	"chat, after a blank":      {events(`{"choices":[{"delta":{"content":" "}}]}`, chatFault), 0},
	"completions, after text":  {events(`{"choices":[{"text":"Hi"}]}`, chatFault), 0},
	"chat, with no credit":     {events(`{"error":{"type":"insufficient_quota","code":"insufficient_quota"}}`), 0},
	"chat, done":               {events(chatRole, "[DONE]", chatFault), 0},
	"a code as a number":       {": PROCESSING\n\n" + events(`{"error":{"code":502},"choices":[{"delta":{"content":""},"finish_reason":"error"}]}`), 502},
	"Responses, flat":          {responsesStart + events(`{"type":"error","code":"rate_limit_exceeded","message":"no"}`), 429},
	"Responses, nested":        {responsesStart + events(`{"type":"error","error":{"type":"service_unavailable_error","code":"server_is_overloaded"}}`), 529},
	"Responses, failed":        {responsesStart + events(`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`), 500},
	"Responses, a bad prompt":  {responsesStart + events(`{"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}`, chatFault), 0},
	"Responses, after a word":  {responsesStart + events(`{"type":"response.output_text.delta","delta":"Hi"}`, chatFault), 0},
	"Responses, after a tool":  {events(`{"type":"response.output_item.added","item":{"type":"mcp_call"}}`, chatFault), 0},
	"Azure, chat":              {events(`{"id":"","choices":[],"prompt_filter_results":[{}]}`, chatRole, `{"error":{"type":"too_many_requests","code":"no_capacity"}}`), 429},
	"Azure, failed first":      {events(`{"type":"response.failed","response":{"error":null}}`, `{"type":"error","error":{"type":"too_many_requests"}}`), 429},
	"Anthropic":                {claudeStart + overloaded, 529},
	"Anthropic, an empty text": {claudeStart + events(`{"type":"content_block_start","content_block":{"type":"text","text":""}}`) + overloaded, 529},
	"Anthropic, thinking":      {claudeStart + events(`{"type":"content_block_start","content_block":{"type":"thinking","thinking":""}}`) + overloaded, 529},
	"Anthropic, after a tool":  {claudeStart + events(`{"type":"content_block_start","content_block":{"type":"server_tool_use","input":{}}}`) + overloaded, 0},
	"Anthropic, after a word":  {claudeStart + events(`{"type":"content_block_delta","delta":{"text":"Hi"}}`) + overloaded, 0},
	"Anthropic, a bad request": {events(`{"type":"error","error":{"type":"invalid_request_error"}}`), 0},
	"Gemini":                   {events(`{"error":{"code":503,"status":"UNAVAILABLE"}}`), 529},
	"Gemini, bare":             {"{\n  \"error\": {\n    \"code\": 429,\n    \"status\": \"RESOURCE_EXHAUSTED\"\n  }\n}\n", 429},
	"Gemini, after a word":     {events(`{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}`, `{"error":{"code":503}}`), 0},
	"Gemini's Interactions":    {events(`{"event_type":"interaction.created"}`, `{"event_type":"error","error":{"code":"too_many_requests"}}`), 429},
	"Gemini, after a step":     {events(`{"event_type":"step.start"}`, `{"event_type":"error","error":{"code":"too_many_requests"}}`), 0},
	"Groq":                     {events(chatRole, `{"choices":[{"delta":{}}],"x_groq":{"error":"over_capacity"}}`), 529},
	"an error over two lines":  {"data: {\"error\":\ndata: {\"code\":500}}\n\n", 500},
	"no end to the last line":  {"data:" + chatFault, 500},
	"a byte order mark":        {"\uFEFF" + overloaded, 529},
	"an error in the answer":   {events(`{"choices":[{"delta":{"content":"{\"error\":{\"code\":500}}"}}]}`), 0},
	"a JSON-RPC error":         {events(`{"jsonrpc":"2.0","error":{"code":-32603}}`), 0},
	"not events":               {"Hello\n\n" + overloaded, 0},
	"only an opening":          {claudeStart, 0},
	"nothing":                  {"", 0},
}

func TestOpeningsWithAnyLineEndAndInAnyPieces(t *testing.T) {
	for name, c := range openings {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			stream := iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(c.stream, "\n", end)))
			if f, failed := failureOf(errorInEvents(stream)); f.status != c.status || failed != (c.status != 0) {
				t.Errorf("%s, with %q: got %d, %t; want %d", name, end, f.status, failed, c.status)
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
	if f, failed := failureOf(errorInEvents(cut)); failed {
		t.Errorf("got %d", f.status)
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range openings {
		f.Add([]byte(c.stream), uint8(7))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		src := bytes.NewReader(stream)
		inPieces := readerFunc(func(p []byte) (int, error) { return src.Read(p[:min(len(p), int(piece)+1)]) })
		body := &heldBody{src: io.NopCloser(inPieces)}
		got, failed := failureOf(errorInEvents(body.ahead(t.Context(), time.Hour)))

		if all, err := io.ReadAll(body); err != nil || !bytes.Equal(all, stream) {
			t.Fatalf("the caller reads %q, %v", all, err)
		}
		if want, _ := failureOf(errorInEvents(bytes.NewReader(stream))); len(stream) < holdBytes && got.status != want.status {
			t.Fatalf("got %d in pieces, and %d whole", got.status, want.status)
		}
		if failed && (got.status < 429 || !json.Valid(got.body)) {
			t.Fatalf("the refusal is %d %q", got.status, got.body)
		}
		if _, failed := failureOf(errorInEvents(io.MultiReader(strings.NewReader(events(chatWord)), bytes.NewReader(stream)))); failed {
			t.Fatal("a failure after content would be retried")
		}
	})
}
