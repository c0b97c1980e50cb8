package bidetest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
)

// A prompt is a [Prompt] with what Anthropic's cache makes of it.
type prompt struct {
	Prompt
	prefixes []prefix // up to the last that is marked, shortest first
	marked   int      // the tokens in that one
	cached   int      // the tokens that were read from the cache
}

// A prefix is a prompt's text up to the end of one of its parts.
type prefix struct {
	digest [sha256.Size]byte // of the model and the text
	tokens int
	marked bool // with cache_control
}

type message struct{ Content, Parts content }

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

// readPrompt reads a request in any of the protocols, whose fields do not clash.
func (s *ModelServer) readPrompt(r *http.Request) (prompt, *problem) {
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
	data, _ := io.ReadAll(r.Body) // a part is no JSON
	if err := json.Unmarshal(data, &body); err != nil {
		return prompt{}, &problem{status: http.StatusBadRequest, message: "the body is not a prompt: " + err.Error()}
	}
	if model, verb, ok := strings.Cut(path.Base(r.URL.Path), ":"); ok {
		body.Model, body.Stream = model, verb == "streamGenerateContent"
	}
	if s.quotas[body.Model] == nil {
		return prompt{}, &problem{status: http.StatusNotFound, message: fmt.Sprintf("there is no model %q", body.Model)}
	}
	parts := slices.Concat(body.System, body.SystemInstruction.Parts)
	for _, m := range slices.Concat(body.Messages, body.Contents) {
		parts = append(append(parts, m.Content...), m.Parts...)
	}
	p := prompt{Prompt: Prompt{
		Model: body.Model, Stream: body.Stream, ThinkingBudget: max(body.Thinking.Budget, 0),
		MaxTokens: cmp.Or(body.MaxCompletionTokens, body.MaxTokens, body.GenerationConfig.MaxOutputTokens),
	}}
	p.join(parts, s.models.Count)
	return p, nil
}

// join fills in p's text, tokens and prefixes.
func (p *prompt) join(parts []part, count func(string) int) {
	var text strings.Builder
	digest := sha256.Sum256([]byte(p.Model))
	for i, next := range parts {
		text.WriteString(next.Text)
		if slices.ContainsFunc(parts[i:], isMarked) {
			digest = sha256.Sum256(append(digest[:], next.Text...))
			p.marked = count(text.String())
			p.prefixes = append(p.prefixes, prefix{digest, p.marked, isMarked(next)})
		}
	}
	p.Text = text.String()
	p.Tokens = count(p.Text)
}

func isMarked(p part) bool { return p.CacheControl != nil }
