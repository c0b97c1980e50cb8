package bidetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// A protocol is one provider's way to count prompts and to word replies.
type protocol interface {
	charge(Prompt) charge
	// describe states the quotas and, if it is not 0, a refusal's wait.
	describe(h http.Header, q modelQuotas, wait time.Duration)

	whole(Prompt, Answer) (body string)
	opening(Prompt) []event
	word(p Prompt, text string) event
	closing(Prompt, Answer) []event
	// failure words a problem. The event's data also serves as a reply's body.
	failure(problem) (status int, e event)
}

// An event is one server-sent event. Its name may be empty.
type event struct{ name, data string }

// A problem is an error in no provider's words.
type problem struct {
	status  int
	message string
	wait    time.Duration
}

func protocolOf(r *http.Request) protocol {
	switch p := r.URL.Path; {
	case r.Method != http.MethodPost:
	case strings.HasSuffix(p, "/chat/completions"):
		return openAI{}
	case strings.HasSuffix(p, "/messages"):
		return anthropic{}
	case strings.HasSuffix(p, ":generateContent"), strings.HasSuffix(p, ":streamGenerateContent"):
		return gemini{}
	}
	return nil
}

// readPrompt reads a request in any of the protocols, whose fields do not clash.
func readPrompt(r *http.Request) (Prompt, []prefix, error) {
	var body struct {
		Model               string
		Stream              bool
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		GenerationConfig    struct{ MaxOutputTokens int }
		Thinking            struct {
			Budget int `json:"budget_tokens"`
		}

		System             content
		SystemInstruction  message
		Messages, Contents []message
	}
	data, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(data, &body)
	}
	if err != nil {
		return Prompt{}, nil, fmt.Errorf("the body is not a prompt: %w", err)
	}
	if model, verb, ok := strings.Cut(path.Base(r.URL.Path), ":"); ok {
		body.Model, body.Stream = model, verb == "streamGenerateContent"
	}
	var parts []part
	for _, m := range slices.Concat([]message{{Content: body.System}, body.SystemInstruction}, body.Messages, body.Contents) {
		parts = append(append(parts, m.Content...), m.Parts...)
	}
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.Text)
	}
	return Prompt{
		Model: body.Model, Stream: body.Stream, Text: text.String(), ThinkingBudget: max(body.Thinking.Budget, 0),
		MaxTokens: cmp.Or(body.MaxCompletionTokens, body.MaxTokens, body.GenerationConfig.MaxOutputTokens),
	}, prefixesOf(body.Model, parts), nil
}

type message struct {
	Content content
	Parts   []part
}

type part struct {
	Text         string
	CacheControl *struct{} `json:"cache_control"`
}

// A content is a list of parts, or a string in place of one.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = make(content, 1)
	return json.Unmarshal(data, &(*c)[0].Text)
}

func fail(w http.ResponseWriter, api protocol, p problem) {
	status, e := api.failure(p)
	writeJSON(w, status, e.data)
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintln(w, body)
}

func writeEvents(w http.ResponseWriter, events []event) {
	for _, e := range events {
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		fmt.Fprintf(w, "data: %s\n\n", e.data)
	}
	_ = http.NewResponseController(w).Flush() // the client may have left
}

// quote returns s as a JSON string.
func quote(s string) []byte {
	text, _ := json.Marshal(s) // a string cannot fail
	return text
}
