package models

import (
	"context"
	"net/http"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"google.golang.org/genai"

	"github.com/bide-go/bide/internal/allowance"
)

// An sdk is one provider's client library, and that provider's way to count.
type sdk struct {
	name         string
	statesQuotas bool
	algorithm    allowance.Algorithm
	charge       func(job) (tokens, output int)
	// connect leaves the SDK's own retries at their defaults, or turns them off.
	connect func(client *http.Client, url string, retries bool) ask
}

// An ask sends a prompt, and returns its answer's text. Each start of an answer
// after the first shows there as again.
type ask func(ctx context.Context, j job, stream bool) (string, error)

const again = "<again>"

var sdks = []sdk{
	{"openai-go", true, allowance.TokenBucket, func(j job) (int, int) { return max(j.tokens, maxTokens), 0 }, connectOpenAI},
	{"anthropic-sdk-go", true, allowance.TokenBucket, func(j job) (int, int) { return j.tokens, j.output() }, connectAnthropic},
	{"genai", false, allowance.FixedWindow, func(j job) (int, int) { return j.tokens, 0 }, connectGemini},
}

// A transcript gathers a stream.
type transcript struct {
	text    string
	started bool
}

func (t *transcript) add(start bool, text string) {
	if start && t.started {
		t.text += again
	}
	t.text, t.started = t.text+text, t.started || start
}

func connectOpenAI(httpClient *http.Client, url string, retries bool) ask {
	options := []openaioption.RequestOption{openaioption.WithHTTPClient(httpClient), openaioption.WithAPIKey("key"), openaioption.WithBaseURL(url)}
	if !retries {
		options = append(options, openaioption.WithMaxRetries(0))
	}
	client := openai.NewClient(options...)
	return func(ctx context.Context, j job, stream bool) (string, error) {
		params := openai.ChatCompletionNewParams{
			Model: j.model, MaxCompletionTokens: openai.Int(maxTokens),
			Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(j.text())},
		}
		if !stream {
			completion, err := client.Chat.Completions.New(ctx, params)
			if err != nil {
				return "", err
			}
			return completion.Choices[0].Message.Content, nil
		}
		var t transcript
		chunks := client.Chat.Completions.NewStreaming(ctx, params)
		defer chunks.Close()
		for chunks.Next() {
			delta := chunks.Current().Choices[0].Delta
			t.add(delta.Role != "", delta.Content)
		}
		return t.text, chunks.Err()
	}
}

func connectAnthropic(httpClient *http.Client, url string, retries bool) ask {
	options := []anthropicoption.RequestOption{
		anthropicoption.WithHTTPClient(httpClient), anthropicoption.WithAPIKey("key"), anthropicoption.WithBaseURL(url),
		anthropicoption.WithRequestTimeout(24 * time.Hour),
	}
	if !retries {
		options = append(options, anthropicoption.WithMaxRetries(0))
	}
	client := anthropic.NewClient(options...)
	return func(ctx context.Context, j job, stream bool) (string, error) {
		params := anthropic.MessageNewParams{
			Model: j.model, MaxTokens: maxTokens,
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(j.text()))},
		}
		if !stream {
			message, err := client.Messages.New(ctx, params)
			if err != nil {
				return "", err
			}
			return message.Content[0].Text, nil
		}
		var t transcript
		events := client.Messages.NewStreaming(ctx, params)
		defer events.Close()
		for event := range events.All() {
			t.add(event.Type == "message_start", event.Delta.Text)
		}
		return t.text, events.Err()
	}
}

func connectGemini(httpClient *http.Client, url string, retries bool) ask {
	config := &genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: "key", HTTPClient: httpClient, HTTPOptions: genai.HTTPOptions{BaseURL: url}}
	if retries {
		config.HTTPOptions.RetryOptions = &genai.HTTPRetryOptions{}
	}
	client := must(genai.NewClient(context.Background(), config))
	return func(ctx context.Context, j job, stream bool) (string, error) {
		settings := &genai.GenerateContentConfig{MaxOutputTokens: maxTokens}
		if !stream {
			response, err := client.Models.GenerateContent(ctx, j.model, genai.Text(j.text()), settings)
			if err != nil {
				return "", err
			}
			return response.Text(), nil
		}
		var text string
		for response, err := range client.Models.GenerateContentStream(ctx, j.model, genai.Text(j.text()), settings) {
			if err != nil {
				return "", err
			}
			text += response.Text()
		}
		return text, nil
	}
}
