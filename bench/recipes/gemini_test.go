package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"google.golang.org/genai"
	"google.golang.org/genai/interactions/models/interactions"
	"google.golang.org/genai/interactions/models/operations"
	"google.golang.org/genai/interactions/retry"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/gate"
)

func newGemini(ctx context.Context, policy *bide.Policy, apiKey, baseURL string) (*genai.Client, error) {
	limits, err := gate.New(gate.Rate(1000, time.Minute), gate.CostRate(1_000_000, time.Minute))
	if err != nil {
		return nil, err
	}
	client, err := genai.NewClient(ctx, &genai.ClientConfig{
		HTTPClient:  &http.Client{Transport: bidellm.NewTransport(&bidehttp.Transport{Policy: policy, Gate: limits})},
		Backend:     genai.BackendGeminiAPI,
		APIKey:      apiKey,
		HTTPOptions: genai.HTTPOptions{BaseURL: baseURL},
	})
	return client, err
}

func TestGeminisStreams(t *testing.T) {
	checkStreams(t, func(url string) (text string, overloaded bool) {
		client := must(newGemini(t.Context(), nil, "key", url))
		for response, err := range client.Models.GenerateContentStream(t.Context(), "large", genai.Text("Hello"), nil) {
			if err != nil {
				e, ok := errors.AsType[genai.APIError](err)
				return text, ok && e.Status == "UNAVAILABLE"
			}
			text += response.Text()
		}
		return text, false
	})
}

func interact(ctx context.Context, client *genai.Client, request operations.CreateInteractionRequest) error {
	_, err := client.Interactions.Create(ctx, request, operations.WithRetries(retry.Config{Strategy: "none"}))
	return err
}

func geminiOperations() []operation {
	e := func(name string, c class, status int, message, details string) apiError {
		return apiError{name + ": " + message, c, reply(status, fmt.Sprintf(`{"error":{"code":%d,"message":%q,"status":%q,"details":[%s]}}`, status, message, name, details))}
	}
	errors := []apiError{
		e("INVALID_ARGUMENT", final, 400, "no", ""),
		e("FAILED_PRECONDITION", final, 400, "no", ""),
		e("PERMISSION_DENIED", final, 403, "no", ""),
		e("NOT_FOUND", final, 404, "no", ""),
		e("RESOURCE_EXHAUSTED", refused, 429, "for a minute", `{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"0.1s"}`),
		e("RESOURCE_EXHAUSTED", final, 429, "for a day", `{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}`),
		e("INTERNAL", failed, 500, "no", ""),
		e("UNAVAILABLE", overloaded, 503, "The model is overloaded. Please try again later.", ""),
		e("DEADLINE_EXCEEDED", failed, 504, "no", ""),
	}
	s := sdk[*genai.Client]{
		own: func(url string) *genai.Client {
			// These retries are off unless asked for. Their delays are cut short, to save time.
			options := genai.HTTPOptions{BaseURL: url, RetryOptions: &genai.HTTPRetryOptions{InitialDelay: new(0.01)}}
			return must(genai.NewClient(context.Background(), &genai.ClientConfig{HTTPClient: http.DefaultClient, Backend: genai.BackendGeminiAPI, APIKey: "key", HTTPOptions: options}))
		},
		ours: func(url string) *genai.Client { return must(newGemini(context.Background(), modelPolicy, "key", url)) },
	}
	request := operations.CreateInteractionRequest{Body: operations.NewCreateInteractionRequestBody(
		interactions.CreateModelInteraction{Model: "large", Input: new(interactions.NewInteractionsInput("Hello"))})}
	interaction := s.operation("genai: Interactions.Create", answers, ok(`{"id":"i","status":"completed"}`), errors, func(ctx context.Context, c *genai.Client) error {
		return errorOf(c.Interactions.Create(ctx, request))
	})
	interaction.ours = through(s.ours, func(ctx context.Context, c *genai.Client) error { return interact(ctx, c, request) })
	job := &genai.BatchJobSource{InlinedRequests: []*genai.InlinedRequest{{Contents: genai.Text("Hello")}}}
	return []operation{
		s.operation("genai: GenerateContent", answers, ok(`{"candidates":[]}`), errors, func(ctx context.Context, c *genai.Client) error {
			return errorOf(c.Models.GenerateContent(ctx, "large", genai.Text("Hello"), nil))
		}),
		s.operation("genai: CountTokens", reads, ok(`{"totalTokens":9}`), errors, func(ctx context.Context, c *genai.Client) error {
			return errorOf(c.Models.CountTokens(ctx, "large", genai.Text("Hello"), nil))
		}),
		s.operation("genai: Batches.Create", writes, ok(`{"name":"batches/b"}`), errors, func(ctx context.Context, c *genai.Client) error {
			return errorOf(c.Batches.Create(ctx, "large", job, nil))
		}),
		interaction,
	}
}
