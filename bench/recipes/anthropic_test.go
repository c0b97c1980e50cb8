package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidellm"
)

func newAnthropic(policy *bide.Policy, apiKey, baseURL string) anthropic.Client {
	client := anthropic.NewClient(
		option.WithHTTPClient(bidellm.NewClient(policy)),
		option.WithMaxRetries(0),
		option.WithRequestTimeout(time.Hour),
		option.WithAPIKey(apiKey),
		option.WithBaseURL(baseURL),
	)
	return client
}

var anthropicSDK = modelSDK{
	connect: func(baseURL string) ask {
		client := newAnthropic(nil, "key", baseURL)
		return func(ctx context.Context, model string, how asking) (string, error) {
			params := anthropic.MessageNewParams{
				Model: model, MaxTokens: 16,
				Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello"))},
			}
			var message *anthropic.Message
			var err error
			switch how {
			case plainly:
				message, err = client.Messages.New(ctx, params)
			case withOwnRetries:
				message, err = client.Messages.New(ctx, params, option.WithMaxRetries(2))
			}
			if err != nil {
				return "", err
			}
			return message.Content[0].Text, nil
		}
	},
	status: func(err error) int {
		if e, ok := errors.AsType[*anthropic.Error](err); ok {
			return e.StatusCode
		}
		return 0
	},
	answer: `{"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Hi"}]}`,
}

func TestAnthropicsStreams(t *testing.T) {
	checkStreams(t, func(url string) (text string, overloaded bool) {
		client := newAnthropic(nil, "key", url)
		stream := client.Messages.NewStreaming(t.Context(), anthropic.MessageNewParams{Model: "large", MaxTokens: 16})
		defer stream.Close()
		for event := range stream.All() {
			text += event.Delta.Text
		}
		e, ok := errors.AsType[*anthropic.Error](stream.Err())
		return text, ok && e.Type() == "overloaded_error"
	})
}

var question = anthropic.MessageNewParams{
	Model: "large", MaxTokens: 16,
	Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello"))},
}

func anthropicOperations() []operation {
	e := func(kind string, c class, status int, header ...string) apiError {
		return apiError{fmt.Sprint(kind, header), c, reply(status, fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":"no"}}`, kind), header...)}
	}
	errors := []apiError{
		e("invalid_request_error", final, 400),
		e("authentication_error", final, 401),
		e("billing_error", final, 402),
		e("permission_error", final, 403),
		e("not_found_error", final, 404),
		e("request_timeout", failed, 408),
		e("conflict_error", failed, 409),
		e("request_too_large", final, 413),
		e("rate_limit_error", refused, 429, "Retry-After", "1"),
		e("rate_limit_error", final, 429, "X-Should-Retry", "false"),
		e("api_error", failed, 500),
		e("api_error", overloaded, 500, "X-Should-Retry", "true"),
		e("timeout_error", failed, 504),
		e("overloaded_error", overloaded, 529),
		e("overloaded_error", overloaded, 529, "X-Should-Retry", "true"),
		{"a gateway's 408", overloaded, reply(408, "<html>Request Timeout</html>", "Content-Type", "text/html")},
	}
	s := sdk[anthropic.Client]{
		own: func(url string) anthropic.Client {
			return anthropic.NewClient(option.WithHTTPClient(http.DefaultClient), option.WithAPIKey("key"), option.WithBaseURL(url))
		},
		ours: func(url string) anthropic.Client { return newAnthropic(modelPolicy, "key", url) },
	}
	return []operation{
		s.operation("anthropic-sdk-go: Messages.New", answers, ok(anthropicSDK.answer), errors, func(ctx context.Context, c anthropic.Client) error {
			return errorOf(c.Messages.New(ctx, question))
		}),
		s.operation("anthropic-sdk-go: CountTokens", reads, ok(`{"input_tokens":9}`), errors, func(ctx context.Context, c anthropic.Client) error {
			return errorOf(c.Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: "large", Messages: question.Messages}))
		}),
		s.operation("anthropic-sdk-go: Batches.Get", reads, ok(`{"id":"b"}`), errors, func(ctx context.Context, c anthropic.Client) error {
			return errorOf(c.Messages.Batches.Get(ctx, "b", anthropic.MessageBatchGetParams{}))
		}),
		s.operation("anthropic-sdk-go: Batches.New", writes, ok(`{"id":"b"}`), errors, func(ctx context.Context, c anthropic.Client) error {
			return errorOf(c.Messages.Batches.New(ctx, anthropic.MessageBatchNewParams{Requests: []anthropic.MessageBatchNewParamsRequest{{CustomID: "a"}}}))
		}),
		s.operation("anthropic-sdk-go: a new agent", writes, ok(`{"id":"a"}`), errors, func(ctx context.Context, c anthropic.Client) error {
			return errorOf(c.Beta.Agents.New(ctx, anthropic.BetaAgentNewParams{Name: "mine"}, option.WithJSONSet("model", "large")))
		}),
	}
}
