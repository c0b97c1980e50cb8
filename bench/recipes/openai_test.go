package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/bidetest"
)

func newOpenAI(policy *bide.Policy, apiKey, baseURL string) openai.Client {
	client := openai.NewClient(
		option.WithHTTPClient(bidellm.NewClient(policy)),
		option.WithMaxRetries(0),
		option.WithAPIKey(apiKey),
		option.WithBaseURL(baseURL),
	)
	return client
}

func chat(model string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: model, Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")}}
}

var openAI = modelSDK{
	connect: func(baseURL string) ask {
		client := newOpenAI(nil, "key", baseURL)
		return func(ctx context.Context, model string, how asking) (string, error) {
			params := chat(model)
			var completion *openai.ChatCompletion
			var err error
			switch how {
			case plainly:
				completion, err = client.Chat.Completions.New(ctx, params)
			case withOwnRetries:
				completion, err = client.Chat.Completions.New(ctx, params, option.WithMaxRetries(2))
			}
			if err != nil {
				return "", err
			}
			return completion.Choices[0].Message.Content, nil
		}
	},
	status: func(err error) int {
		if e, ok := errors.AsType[*openai.Error](err); ok {
			return e.StatusCode
		}
		return 0
	},
	answer: `{"choices": [{"message": {"role": "assistant", "content": "Hi"}}]}`,
}

func TestOpenAIWithNoCreditIsNotRetried(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript(reply(http.StatusTooManyRequests, `{"error": {"type": "insufficient_quota", "code": "insufficient_quota"}}`))
	_, err := openAI.connect(serve(t, script))(t.Context(), "large", plainly)
	if e, ok := errors.AsType[*openai.Error](err); !ok || e.Code != "insufficient_quota" {
		t.Errorf("got %v, want the SDK's error with its code", err)
	}
	wantRequests(t, script, 1)
}

func TestOpenAIsStreams(t *testing.T) {
	checkStreams(t, func(url string) (text string, overloaded bool) {
		client := newOpenAI(nil, "key", url)
		stream := client.Chat.Completions.NewStreaming(t.Context(), chat("large"))
		defer stream.Close()
		for stream.Next() {
			text += stream.Current().Choices[0].Delta.Content
		}
		e, ok := errors.AsType[*ssestream.StreamError](stream.Err())
		return text, ok && strings.Contains(e.Message, "server_is_overloaded")
	})
}

func TestOpenAIsResponsesStartOnce(t *testing.T) {
	t.Parallel()
	stream := func(last string) bidetest.Reply {
		return reply(http.StatusOK, "data: "+`{"type": "response.created", "response": {"error": null}}`+"\n\ndata: "+last+"\n\n", "Content-Type", "text/event-stream")
	}
	client := newOpenAI(nil, "key", serve(t, bidetest.NewScript(
		stream(`{"type": "response.failed", "response": {"error": {"code": "server_error", "message": "no"}}}`),
		stream(`{"type": "response.output_text.delta", "delta": "Hi"}`),
	)))
	events := client.Responses.NewStreaming(t.Context(), responses.ResponseNewParams{Model: "large"})
	defer events.Close()
	var got []string
	for events.Next() {
		got = append(got, events.Current().Type)
	}
	if want := []string{"response.created", "response.output_text.delta"}; !slices.Equal(got, want) || events.Err() != nil {
		t.Errorf("got %q, %v", got, events.Err())
	}
}

func openAIOperations() []operation {
	e := func(name string, c class, status int, kind, code string, header ...string) apiError {
		return apiError{name, c, reply(status, fmt.Sprintf(`{"error":{"message":%q,"type":%q,"code":%q}}`, name, kind, code), header...)}
	}
	errors := []apiError{
		e("a bad request", final, 400, "invalid_request_error", ""),
		e("a bad key", final, 401, "invalid_request_error", "invalid_api_key"),
		e("another country", final, 403, "request_forbidden", "unsupported_country_region_territory"),
		e("no such model", final, 404, "invalid_request_error", "model_not_found"),
		e("a timeout", failed, 408, "server_error", ""),
		e("a conflict", failed, 409, "conflict_error", ""),
		e("a rate limit", refused, 429, "tokens", "rate_limit_exceeded", "Retry-After-Ms", "50"),
		e("no credit", final, 429, "insufficient_quota", "insufficient_quota"),
		e("a server's error", failed, 500, "server_error", ""),
		e("an error that asks for a retry", overloaded, 500, "server_error", "", "X-Should-Retry", "true"),
		e("an error that forbids one", final, 500, "server_error", "", "X-Should-Retry", "false"),
		e("an overload", overloaded, 503, "service_unavailable_error", "server_is_overloaded"),
		e("slow down", overloaded, 503, "service_unavailable_error", "slow_down"),
		{"Cloudflare's 530", failed, reply(530, "error code: 1016", "Content-Type", "text/plain")},
	}
	s := sdk[openai.Client]{
		own: func(url string) openai.Client {
			return openai.NewClient(option.WithHTTPClient(http.DefaultClient), option.WithAPIKey("key"), option.WithBaseURL(url))
		},
		ours: func(url string) openai.Client { return newOpenAI(modelPolicy, "key", url) },
	}
	return []operation{
		s.operation("openai-go: Chat.Completions.New", answers, ok(openAI.answer), errors, func(ctx context.Context, c openai.Client) error {
			return errorOf(c.Chat.Completions.New(ctx, chat("large")))
		}),
		s.operation("openai-go: Audio.Transcriptions.New", answers, ok(`{"text":"Hi"}`), errors, func(ctx context.Context, c openai.Client) error {
			return errorOf(c.Audio.Transcriptions.New(ctx, openai.AudioTranscriptionNewParams{Model: "large", File: strings.NewReader("sound")}))
		}),
		s.operation("openai-go: Batches.Get", reads, ok(`{"id":"b"}`), errors, func(ctx context.Context, c openai.Client) error {
			return errorOf(c.Batches.Get(ctx, "b"))
		}),
		s.operation("openai-go: FineTuning.Jobs.New", writes, ok(`{"id":"j"}`), errors, func(ctx context.Context, c openai.Client) error {
			return errorOf(c.FineTuning.Jobs.New(ctx, openai.FineTuningJobNewParams{Model: "large", TrainingFile: "f"}))
		}),
		s.operation("openai-go: Files.New, of 2 MiB", writes, ok(`{"id":"f"}`), errors, func(ctx context.Context, c openai.Client) error {
			return errorOf(c.Files.New(ctx, openai.FileNewParams{File: strings.NewReader(strings.Repeat("a", 2<<20)), Purpose: "batch"}))
		}),
	}
}
