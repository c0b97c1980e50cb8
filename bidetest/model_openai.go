package bidetest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// openAI is the Chat Completions protocol.
type openAI struct{}

func (openAI) charge(p prompt) charge {
	return charge{algorithm: TokenBucket, tokens: max(p.Tokens, p.MaxTokens), ifRefused: true}
}

func (openAI) describe(h http.Header, q modelQuotas, wait time.Duration) {
	for unit, a := range map[string]allowance.Allowance{"Requests": q.requests, "Tokens": q.tokens} {
		if a.Limit > 0 {
			h.Set("X-Ratelimit-Limit-"+unit, strconv.Itoa(a.Limit))
			h.Set("X-Ratelimit-Remaining-"+unit, strconv.Itoa(a.Remaining()))
			h.Set("X-Ratelimit-Reset-"+unit, a.UntilFull().Round(time.Millisecond).String())
		}
	}
	if wait > 0 {
		h.Set("Retry-After", strconv.FormatInt(seconds(wait), 10))
		h.Set("Retry-After-Ms", strconv.FormatInt((wait+time.Millisecond-1).Milliseconds(), 10))
	}
}

func (openAI) whole(p prompt, a Answer) string {
	return fmt.Sprintf(`{"id":"chatcmpl-test","object":"chat.completion","model":%s,`+
		`"choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
		quote(p.Model), quote(a.Text), p.Tokens, a.Tokens, p.Tokens+a.Tokens)
}

func (openAI) chunk(p prompt, delta, finishReason string) event {
	return event{data: fmt.Sprintf(`{"id":"chatcmpl-test","object":"chat.completion.chunk","model":%s,`+
		`"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`, quote(p.Model), delta, finishReason)}
}

func (o openAI) opening(p prompt) []event {
	return []event{o.chunk(p, `{"role":"assistant","content":"","refusal":null}`, "null")}
}

func (o openAI) word(p prompt, text string) event {
	return o.chunk(p, fmt.Sprintf(`{"content":%s}`, quote(text)), "null")
}

func (o openAI) closing(p prompt, _ Answer) []event {
	return []event{o.chunk(p, "{}", `"stop"`), {data: "[DONE]"}}
}

func (openAI) failure(p problem) (int, event) {
	kind := map[int]string{
		http.StatusBadRequest:          `"type":"invalid_request_error","code":null`,
		http.StatusNotFound:            `"type":"invalid_request_error","code":"model_not_found"`,
		http.StatusTooManyRequests:     `"type":"tokens","code":"rate_limit_exceeded"`,
		http.StatusInternalServerError: `"type":"server_error","code":null`,
		http.StatusServiceUnavailable:  `"type":"service_unavailable_error","code":"server_is_overloaded"`,
	}[p.status]
	return p.status, event{data: fmt.Sprintf(`{"error":{"message":%s,%s,"param":null}}`, quote(p.message), kind)}
}
