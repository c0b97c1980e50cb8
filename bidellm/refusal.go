package bidellm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// statusOverloaded is the status that says a server is shedding load.
const statusOverloaded = 529

// passingErrors gives the status for each code, type or status of an error that
// a retry may cure.
var passingErrors = map[string]int{
	"429":                 http.StatusTooManyRequests,
	"rate_limit_exceeded": http.StatusTooManyRequests, // OpenAI
	"too_many_requests":   http.StatusTooManyRequests, // Azure
	"rate_limit_error":    http.StatusTooManyRequests, // Anthropic
	"RESOURCE_EXHAUSTED":  http.StatusTooManyRequests, // Gemini

	"throttlingException": http.StatusTooManyRequests, // Bedrock

	"503":                       statusOverloaded,
	"529":                       statusOverloaded,
	"server_is_overloaded":      statusOverloaded, // OpenAI
	"service_unavailable_error": statusOverloaded, // OpenAI
	"slow_down":                 statusOverloaded, // OpenAI
	"overloaded_error":          statusOverloaded, // Anthropic
	"UNAVAILABLE":               statusOverloaded, // Gemini
	"over_capacity":             statusOverloaded, // Groq

	"500":                   http.StatusInternalServerError,
	"502":                   http.StatusBadGateway,
	"504":                   http.StatusGatewayTimeout,
	"server_error":          http.StatusInternalServerError, // OpenAI
	"api_error":             http.StatusInternalServerError, // Anthropic
	"timeout_error":         http.StatusGatewayTimeout,      // Anthropic
	"INTERNAL":              http.StatusInternalServerError, // Gemini
	"internal_server_error": http.StatusInternalServerError, // Groq
}

// A failure is an error in a stream, as the reply that would have reported it.
type failure struct {
	status int
	body   []byte
}

// failureOf reports whether an error is one that a retry may cure.
func failureOf(reported value) (failure, bool) {
	var names struct{ Code, Type, Status value }
	if json.Unmarshal(reported, &names) != nil {
		names.Code = reported // a bare string
	}
	for _, name := range []value{names.Code, names.Type, names.Status} {
		if status, ok := passingErrors[strings.Trim(string(name), `"`)]; ok {
			return failure{status, slices.Concat([]byte(`{"error":`), reported, []byte("}"))}, true
		}
	}
	return failure{}, false
}

// refusalFor keeps the stream's headers, which may state quotas and a wait.
func refusalFor(stream *http.Response, f failure) *http.Response {
	refusal := *stream
	refusal.StatusCode, refusal.Status = f.status, strings.TrimSpace(fmt.Sprint(f.status, " ", http.StatusText(f.status)))
	refusal.Header = stream.Header.Clone()
	refusal.Header.Set("Content-Type", "application/json")
	refusal.Header.Del("Content-Encoding")
	refusal.Header.Del("Content-Length")
	if f.status != http.StatusTooManyRequests && stream.Header["Retry-After"] == nil && stream.Header["Retry-After-Ms"] == nil {
		// The quotas let this request in, so the reset of one that it used up is no hint.
		refusal.Header.Set("Retry-After-Ms", "1")
	}
	refusal.Body, refusal.ContentLength = io.NopCloser(bytes.NewReader(f.body)), int64(len(f.body))
	return &refusal
}

// remember notes that refusal stands for stream.
func (c *call) remember(refusal, stream *http.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams == nil {
		c.streams = map[*http.Response]*http.Response{}
	}
	c.streams[refusal] = stream
}

// streamBehind returns the stream that resp stands for, or nil.
func (c *call) streamBehind(resp *http.Response) *http.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams[resp]
}

// restore makes a call's last response the stream that it stands for, if any, so
// that an SDK reports the error as it always does. The Request carries the report.
func (c *call) restore(resp *http.Response) {
	if stream := c.streamBehind(resp); stream != nil {
		resp.Body.Close()
		stream.Request = resp.Request
		if resp.Header["Set-Cookie"] == nil {
			stream.Header.Del("Set-Cookie") // a pool has taken it out
		}
		*resp = *stream
	}
}
