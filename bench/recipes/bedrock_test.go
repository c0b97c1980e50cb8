package recipes_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/eventstream"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/bidetest"
)

func newBedrock(policy *bide.Policy, cfg aws.Config, baseURL string) anthropic.Client {
	client := anthropic.NewClient(
		option.WithMiddleware(bidellm.NewMiddleware(&bidehttp.Transport{Policy: policy})),
		bedrock.WithConfig(cfg),
		option.WithMaxRetries(0),
		option.WithRequestTimeout(time.Hour),
		option.WithBaseURL(baseURL),
	)
	return client
}

func bedrockOperations() []operation {
	e := func(name string, c class, status int, message string) apiError {
		return apiError{name + ": " + message, c, reply(status, `{"message":"`+message+`"}`, "X-Amzn-Errortype", name+":http://internal.amazon.com/coral/com.amazon.bedrock/")}
	}
	errors := []apiError{
		e("ValidationException", final, 400, "no"),
		e("ServiceQuotaExceededException", final, 400, "no"),
		e("AccessDeniedException", final, 403, "no"),
		e("ResourceNotFoundException", final, 404, "no"),
		e("ModelTimeoutException", failed, 408, "Model has timed out in processing the request."),
		e("ModelErrorException", final, 424, "no"),
		e("ThrottlingException", refused, 429, "Too many tokens, please wait before trying again."),
		e("ThrottlingException", final, 429, "Too many tokens per day, please wait before trying again."),
		e("ModelNotReadyException", refused, 429, "no"),
		e("InternalServerException", failed, 500, "no"),
		e("ServiceUnavailableException", overloaded, 503, "Bedrock is unable to process your request."),
	}
	s := sdk[anthropic.Client]{
		own: func(url string) anthropic.Client {
			return anthropic.NewClient(option.WithHTTPClient(http.DefaultClient), bedrock.WithConfig(awsConfig(url)), option.WithBaseURL(url))
		},
		ours: func(url string) anthropic.Client { return newBedrock(modelPolicy, awsConfig(url), url) },
	}
	return []operation{
		s.operation("anthropic-sdk-go: Bedrock", answers, ok(anthropicSDK.answer), errors, func(ctx context.Context, c anthropic.Client) error {
			return errorOf(c.Messages.New(ctx, question))
		}),
	}
}

// bedrockStream encodes chunks, and exceptions by their names.
func bedrockStream(events ...string) bidetest.Reply {
	var body bytes.Buffer
	for _, event := range events {
		m := eventstream.Message{Payload: []byte(`{"message":"no"}`)}
		kind, name := "exception", event
		if strings.HasPrefix(event, "{") {
			kind, name = "event", "chunk"
			m.Payload = []byte(`{"bytes":"` + base64.StdEncoding.EncodeToString([]byte(event)) + `"}`)
		}
		m.Headers.Set(":message-type", eventstream.StringValue(kind))
		m.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
		if err := eventstream.NewEncoder().Encode(&body, m); err != nil {
			panic(err)
		}
	}
	return reply(http.StatusOK, body.String(), "Content-Type", "application/vnd.amazon.eventstream")
}

func TestBedrocksStreamsStartOnce(t *testing.T) {
	t.Parallel()
	const start, word = `{"type":"message_start","message":{"content":[]}}`, `{"type":"content_block_delta","delta":{"type":"text_delta","text":"Hi"}}`
	for name, connect := range map[string]func(url string) anthropic.Client{
		"as a middleware": func(url string) anthropic.Client { return newBedrock(nil, awsConfig(url), url) },
		"as a client": func(url string) anthropic.Client {
			return anthropic.NewClient(option.WithHTTPClient(bidellm.NewClient(nil)), option.WithMaxRetries(0), bedrock.WithConfig(awsConfig(url)), option.WithBaseURL(url))
		},
	} {
		client := connect(serve(t, bidetest.NewScript(
			bedrockStream("throttlingException"), bedrockStream(start, "serviceUnavailableException"), bedrockStream(start, word, `{"type":"message_stop"}`))))
		stream := client.Messages.NewStreaming(t.Context(), question)
		var got string
		for event := range stream.All() {
			got += event.Type + " "
		}
		stream.Close()
		if got != "message_start content_block_delta message_stop " || stream.Err() != nil {
			t.Errorf("%s: got %q, %v", name, got, stream.Err())
		}
	}
}

func TestBedrockSignsAfterTheWait(t *testing.T) {
	checkLongQueue(t, ok(anthropicSDK.answer), freshSignature, func(server *bidetest.MemoryServer) func(context.Context) error {
		client := newBedrock(modelPolicy, awsConfig(server.URL), server.URL)
		return func(ctx context.Context) error {
			return errorOf(client.Messages.New(ctx, question, option.WithHTTPClient(server.Client())))
		}
	})
}
