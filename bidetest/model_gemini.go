package bidetest

import (
	"fmt"
	"net/http"
	"time"
)

// gemini is the generateContent protocol. A refusal's wait is in its body.
type gemini struct{}

func (gemini) charge(p prompt) charge { return charge{algorithm: FixedWindow, tokens: p.Tokens} }

func (gemini) describe(http.Header, modelQuotas, time.Duration) {}

func (gemini) response(p prompt, text, finish string, outputTokens int) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[{"text":%s}]},%s"index":0}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d},"modelVersion":%s}`,
		quote(text), finish, p.Tokens, outputTokens, p.Tokens+outputTokens, quote(p.Model))
}

func (g gemini) whole(p prompt, a Answer) string {
	return g.response(p, a.Text, `"finishReason":"STOP",`, a.Tokens)
}

func (gemini) opening(prompt) []event { return nil }

func (g gemini) word(p prompt, text string) event { return event{data: g.response(p, text, "", 0)} }

func (g gemini) closing(p prompt, a Answer) []event {
	return []event{{data: g.whole(p, Answer{Tokens: a.Tokens})}}
}

func (gemini) failure(p problem) (int, event) {
	kind := map[int]string{
		http.StatusBadRequest:          "INVALID_ARGUMENT",
		http.StatusNotFound:            "NOT_FOUND",
		http.StatusTooManyRequests:     "RESOURCE_EXHAUSTED",
		http.StatusInternalServerError: "INTERNAL",
		http.StatusServiceUnavailable:  "UNAVAILABLE",
	}[p.status]
	var details string
	if p.wait > 0 {
		details = fmt.Sprintf(`,"details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%ds"}]`, seconds(p.wait))
	}
	return p.status, event{data: fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":%q%s}}`, p.status, quote(p.message), kind, details)}
}
