package recipes_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func newModelPolicy() (*bide.Policy, error) {
	policy, err := bide.NewPolicy(bide.InitialDelay(time.Second), bide.MaxFailures(5), bide.AttemptTimeout(10*time.Minute))
	return policy, err
}

var modelPolicy = must(newModelPolicy())

// A modelSDK lets the same tests run on OpenAI's SDK and on Anthropic's.
type modelSDK struct {
	connect func(baseURL string) ask
	status  func(error) int // of the SDK's own error type; 0 for another error
	answer  string          // a reply's body that says "Hi"
}

// An ask sends one prompt to a model, and returns its text.
type ask func(ctx context.Context, model string, how asking) (string, error)

type asking int

const (
	plainly        asking = iota
	withOwnRetries        // as many as the SDKs make by default
)

func forEachSDK(t *testing.T, test func(*testing.T, modelSDK)) {
	t.Parallel()
	for name, sdk := range map[string]modelSDK{"OpenAI": openAI, "Anthropic": anthropicSDK} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, sdk)
		})
	}
}

func failure(status int, header ...string) bidetest.Reply {
	return reply(status, `{"type": "error", "error": {"type": "api_error", "message": "no"}}`, header...)
}

func TestAPromptIsResentWholeAfterItsHint(t *testing.T) {
	forEachSDK(t, func(t *testing.T, sdk modelSDK) {
		script := bidetest.NewScript(failure(http.StatusTooManyRequests, "retry-after-ms", "500"), reply(http.StatusOK, sdk.answer))
		if text, err := sdk.connect(serve(t, script))(t.Context(), "large", plainly); text != "Hi" || err != nil {
			t.Fatalf("got %q, %v", text, err)
		}
		wantRequests(t, script, 2)
		first, second := script.Requests()[0], script.Requests()[1]
		if gap := second.Time.Sub(first.Time); gap < 500*time.Millisecond {
			t.Errorf("the retry came after %v", gap)
		}
		if first.Body == "" || second.Body != first.Body {
			t.Errorf("sent %q, then %q", first.Body, second.Body)
		}
	})
}

func TestRequestsForAPromptThatKeepsFailing(t *testing.T) {
	cases := map[string]struct {
		reply   bidetest.Reply
		how     asking
		consent bool
		want    int
	}{
		"429":                         {reply: failure(429, "retry-after-ms", "1"), want: 3},
		"529":                         {reply: failure(529, "retry-after-ms", "1"), want: 3},
		"500":                         {reply: failure(500), want: 1},
		"500 with consent":            {reply: failure(500), consent: true, want: 3},
		"409 with consent":            {reply: failure(409), consent: true, want: 3},
		"500 that asks for a retry":   {reply: failure(500, "X-Should-Retry", "true"), want: 3},
		"429 that forbids a retry":    {reply: failure(429, "X-Should-Retry", "false"), want: 1},
		"with the SDK's own retrying": {reply: failure(500, "X-Should-Retry", "true", "retry-after-ms", "1"), how: withOwnRetries, want: 9},
	}
	forEachSDK(t, func(t *testing.T, sdk modelSDK) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				ctx, script := t.Context(), bidetest.NewScript(c.reply)
				if c.consent {
					ctx = bidehttp.WithResend(ctx)
				}
				if _, err := sdk.connect(serve(t, script))(ctx, "large", c.how); sdk.status(err) != c.reply.Status {
					t.Errorf("got %v, want the SDK's error for %d", err, c.reply.Status)
				}
				wantRequests(t, script, c.want)
			})
		}
	})
}

func TestASilentServerEndsAPromptAndASlowStreamDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewMemoryServer(bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {}},
			Answer: func(bidetest.Prompt) bidetest.Answer { return bidetest.Answer{Text: "a b", Duration: time.Hour} },
		}))
		defer server.Close()
		ctx, client, start := context.WithValue(t.Context(), inMemory{}, server), newOpenAI(modelPolicy, "key", server.URL), time.Now()
		if _, err := client.Chat.Completions.New(ctx, chat("large")); err == nil || time.Since(start) != 10*time.Minute {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		stream := client.Chat.Completions.NewStreaming(ctx, chat("large"))
		defer stream.Close()
		var text string
		for stream.Next() {
			text += stream.Current().Choices[0].Delta.Content
		}
		if text != "a b" || stream.Err() != nil {
			t.Errorf("got %q, %v", text, stream.Err())
		}
	})
}

// failingStreams serves a model whose first streams fail after some words.
func failingStreams(t *testing.T, streams int64, words int) (url string) {
	var answers atomic.Int64
	return serve(t, bidetest.NewModelServer(bidetest.Models{
		Limits: map[string]bidetest.ModelLimits{"large": {}},
		Answer: func(bidetest.Prompt) bidetest.Answer {
			if answers.Add(1) <= streams {
				return bidetest.Answer{Text: "Bad answer", Fault: bidetest.Overloaded, FaultAfter: words}
			}
			return bidetest.Answer{Text: "Good answer"}
		},
	}))
}

// checkStreams takes a function that streams one answer, and returns its text and
// whether it ended on the SDK's own error for an overload.
func checkStreams(t *testing.T, stream func(url string) (text string, overloaded bool)) {
	t.Parallel()
	for name, c := range map[string]struct {
		streams    int64
		words      int
		text       string
		overloaded bool
	}{
		"an error before content is unseen":  {1, 0, "Good answer", false},
		"one after content is passed on":     {1, 1, "Bad ", true},
		"and so is one that outlasts a call": {100, 0, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if text, overloaded := stream(failingStreams(t, c.streams, c.words)); text != c.text || overloaded != c.overloaded {
				t.Errorf("got %q, overloaded: %t", text, overloaded)
			}
		})
	}
}
