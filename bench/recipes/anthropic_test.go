package recipes_test

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/bide-go/bide/bidehttp"
)

func newAnthropic(transport http.RoundTripper, apiKey, baseURL string) anthropic.Client {
	client := anthropic.NewClient(
		option.WithHTTPClient(&http.Client{Transport: transport}),
		option.WithMaxRetries(0),
		option.WithAPIKey(apiKey),
		option.WithBaseURL(baseURL),
	)
	return client
}

var anthropicSDK = modelSDK{
	connect: func(baseURL string) ask {
		client := newAnthropic(must(newModelTransport()), "key", baseURL)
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
			case byModel:
				ctx = bidehttp.WithGateKey(ctx, params.Model)
				message, err = client.Messages.New(ctx, params)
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
	spent: func() []string {
		return []string{"anthropic-ratelimit-requests-limit", "50", "anthropic-ratelimit-requests-remaining", "0",
			"anthropic-ratelimit-requests-reset", time.Now().Add(2 * time.Minute).UTC().Format(time.RFC3339)}
	},
}
