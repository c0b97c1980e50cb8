package bidellm

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

const (
	jsonType   = "application/json"
	eventsType = "text/event-stream"
	framesType = "application/vnd.amazon.eventstream"

	// holdTime trades the errors that are retried unseen against how long a caller
	// goes without the headers of a model that is slow to start.
	holdTime = 15 * time.Second

	// holdBytes has room for OpenAI's Responses, whose opening events repeat the
	// request's instructions and tools.
	holdBytes = 512 << 10

	// smallReply is the most of a whole reply that is held. An error is far shorter.
	smallReply = 16 << 10

	// endTime is how long a stream is given to end after its error.
	endTime = 250 * time.Millisecond
)

// readOpening reads a 200 until its answer begins, and leaves its body to be read from the
// start. It returns the text that it read, and the error that stands in the answer's place, if any.
func readOpening(ctx context.Context, resp *http.Response, p prompt) (start []byte, reported value) {
	var errorIn func(io.Reader) value
	switch wire.MediaType(resp.Header) {
	case eventsType:
		errorIn = errorInEvents
	case framesType:
		errorIn = errorInFrames
	case jsonType:
		if p.asks && resp.ContentLength <= smallReply {
			errorIn = errorInObject
		}
	}
	if errorIn == nil {
		return nil, nil
	}
	holding, cancel := hold(ctx, holdTime)
	defer cancel()
	var text bytes.Buffer
	reported = errorIn(io.TeeReader(decoded(encodingOf(resp.Header), wire.Ahead(holding, resp, holdBytes)), &text))
	if reported != nil {
		ending, cancel := hold(ctx, endTime)
		defer cancel()
		_, _ = io.Copy(io.Discard, wire.Ahead(ending, resp, holdBytes)) // which frees the connection
	}
	return text.Bytes(), reported
}

// hold bounds the time of reading ahead. The policy's timeouts run until the response is
// returned, so it ends well before them.
func hold(ctx context.Context, most time.Duration) (context.Context, context.CancelFunc) {
	if left, ok := wire.TimeLeft(ctx); ok {
		most = min(most, left/2)
	}
	return context.WithTimeout(ctx, most)
}

// errorInObject returns the error in a whole reply that has no answer. OpenRouter sends
// its 200 before it asks a provider, and spaces while it waits.
func errorInObject(body io.Reader) value {
	text := bufio.NewReader(io.LimitReader(body, smallReply))
	for {
		c, err := text.ReadByte()
		if c == '{' {
			break
		}
		if err != nil || len(bytes.TrimSpace([]byte{c})) > 0 {
			return nil // Gemini may stream a list
		}
	}
	_ = text.UnreadByte() // it follows a ReadByte

	var reply struct{ Error, Choices, Output, Content, Candidates value }
	if json.NewDecoder(text).Decode(&reply) != nil || isEmpty(reply.Error) {
		return nil
	}
	if isEmpty(reply.Choices) && isEmpty(reply.Output) && isEmpty(reply.Content) && isEmpty(reply.Candidates) {
		return reply.Error
	}
	return nil
}

// whole fails if resp is a short JSON reply that is cut, so that a request which is safe to
// resend is retried, as Anthropic's SDK would have it.
func whole(ctx context.Context, resp *http.Response) (*http.Response, error) {
	small := wire.MediaType(resp.Header) == jsonType && resp.ContentLength <= smallReply
	if !small || resp.StatusCode != http.StatusOK || resp.Body == nil || resp.Body == http.NoBody {
		return resp, nil
	}
	holding, cancel := hold(ctx, holdTime)
	defer cancel()
	_, err := io.Copy(io.Discard, wire.Ahead(holding, resp, smallReply))
	if err != nil && !errors.Is(err, wire.ErrMore) {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// encodingOf returns "" for a body that is not encoded.
func encodingOf(h http.Header) string {
	return strings.TrimPrefix(strings.ToLower(h.Get("Content-Encoding")), "identity")
}

// decoded undoes the gzip that a caller with its own Accept-Encoding is sent. It
// reads nothing in any other encoding.
func decoded(encoding string, body io.Reader) io.Reader {
	switch encoding {
	case "":
		return body
	case "gzip":
		if plain, err := gzip.NewReader(body); err == nil {
			return io.LimitReader(plain, holdBytes)
		}
	}
	return http.NoBody
}
