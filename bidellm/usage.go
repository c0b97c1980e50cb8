package bidellm

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/bide-go/bide/internal/wire"
)

// tailBytes is how much of a reply's end is searched for its usage.
const tailBytes = 4 << 10

// A usage is what a reply says was counted, in any provider's words.
type usage struct {
	Input   uint32 `json:"input_tokens"` // for Anthropic, without what is cached
	Written uint32 `json:"cache_creation_input_tokens"`
	Read    uint32 `json:"cache_read_input_tokens"`
	Output  uint32 `json:"output_tokens"`

	Prompt       uint32 `json:"prompt_tokens"`      // OpenAI's chat
	Gemini       uint32 `json:"promptTokenCount"`   // Gemini's generateContent
	Interactions uint32 `json:"total_input_tokens"` // and its Interactions
	Converse     uint32 `json:"inputTokens"`        // Bedrock
}

// input returns the tokens that count against a limit, if they are stated.
func (u usage) input() (tokens int, stated bool) {
	n := int64(max(u.Input, u.Prompt, u.Gemini, u.Interactions, u.Converse)) + int64(u.Written)
	return int(min(n, maxOutput)), n > 0 || u.Read > 0
}

// usageIn reads any part of a reply. A stream states its usage bit by bit, and the last
// word on each count stands. An answer's text cannot match, since its quotes are escaped.
func usageIn(text []byte) (u usage) {
	for {
		_, rest, found := bytes.Cut(text, []byte(`"usage`))
		if !found {
			return u
		}
		rest, isKey := bytes.CutPrefix(bytes.TrimPrefix(rest, []byte("Metadata")), []byte(`":`))
		text = rest
		if !isKey {
			continue
		}
		d := json.NewDecoder(bytes.NewReader(rest))
		err := d.Decode(&u)
		if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !misshapen {
			return u
		}
		text = rest[d.InputOffset():]
	}
}

// A meteredBody teaches a history what an answer's usage says, as soon as it has come:
// a stream may state its input minutes before its output.
type meteredBody struct {
	io.ReadCloser
	encoding string
	events   bool
	tailSize int
	history  *history

	mu            sync.Mutex // Close may interrupt Read
	input, output *guess     // nil once learned
	tail          []byte
}

// meter has resp teach h what p cost. The start of its text has come already.
func (h *history) meter(resp *http.Response, p prompt, input guess, start []byte) {
	b := &meteredBody{
		ReadCloser: resp.Body, encoding: encodingOf(resp.Header), events: wire.MediaType(resp.Header) == eventsType,
		tailSize: tailBytes, history: h, input: &input,
	}
	if b.encoding != "" {
		b.tailSize = holdBytes // it can be read only from its start
	}
	if p.rule == inputAndWritten {
		b.output = new(guessOutput(p))
	}
	b.learn(start)
	if !b.done() {
		resp.Body = b
	}
}

func (b *meteredBody) done() bool { return b.input == nil && b.output == nil }

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.done() {
		b.tail = last(append(b.tail, last(p[:n], b.tailSize)...), b.tailSize)
	}
	if err != nil {
		b.finish()
	}
	return n, err
}

// Close learns too, since an SDK may stop at a stream's last event.
func (b *meteredBody) Close() error {
	b.mu.Lock()
	b.finish()
	b.mu.Unlock()
	return b.ReadCloser.Close()
}

func (b *meteredBody) finish() {
	text, _ := io.ReadAll(decoded(b.encoding, bytes.NewReader(b.tail))) // a part may be enough
	b.learn(text)
	b.input, b.output, b.tail = nil, nil, nil
}

func (b *meteredBody) learn(text []byte) {
	u := usageIn(text)
	if tokens, stated := u.input(); stated && b.input != nil {
		b.history.learn(*b.input, tokens)
		b.input = nil
	}
	// A stream's first event states an output too, of the few tokens so far.
	final := !b.events || bytes.Contains(text, []byte(`"message_delta"`))
	if final && u.Output > 0 && b.output != nil {
		b.history.learn(*b.output, int(min(u.Output, maxOutput)))
		b.output = nil
	}
}

func last(data []byte, n int) []byte { return data[max(len(data)-n, 0):] }
