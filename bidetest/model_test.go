package bidetest_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

const (
	chatPath     = "/v1/chat/completions"
	messagesPath = "/v1/messages"
	geminiPath   = "/v1beta/models/large:generateContent"
)

// prompt has the fields of every protocol, and text of the given tokens in one.
func prompt(model string, tokens, maxTokens int) string {
	return fmt.Sprintf(`{"model":%q,"max_tokens":%d,"messages":[{"content":%q}]}`, model, maxTokens, strings.Repeat("abc ", tokens))
}

func ask(s *bidetest.ModelServer, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return w
}

func wantReply(t *testing.T, w *httptest.ResponseRecorder, status int, header ...string) {
	t.Helper()
	if w.Code != status || !json.Valid(w.Body.Bytes()) {
		t.Errorf("got %d %s, want %d and JSON", w.Code, w.Body, status)
	}
	for pair := range slices.Chunk(header, 2) {
		if got := w.Header().Get(pair[0]); got != pair[1] {
			t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}

func TestOpenAIsLimitsAreBucketsForEachModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := bidetest.ModelLimits{Requests: 60, Tokens: 6000}
		s := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"large": limits, "small": limits}})
		wantReply(t, ask(s, chatPath, prompt("large", 4000, 100)), 200,
			"x-ratelimit-limit-tokens", "6000", "x-ratelimit-remaining-tokens", "2000", "x-ratelimit-reset-tokens", "40s",
			"x-ratelimit-remaining-requests", "59", "x-ratelimit-reset-requests", "1s")
		wantReply(t, ask(s, chatPath, prompt("large", 10, 2150)), 429,
			"retry-after", "2", "retry-after-ms", "1500", "x-ratelimit-remaining-tokens", "2000", "x-ratelimit-remaining-requests", "58")
		wantReply(t, ask(s, chatPath, prompt("small", 6000, 0)), 200)
		time.Sleep(1500 * time.Millisecond)
		wantReply(t, ask(s, chatPath, prompt("large", 10, 2150)), 200, "x-ratelimit-remaining-tokens", "0")

		if w := ask(s, chatPath, prompt("large", 6001, 0)); w.Code != 429 || !strings.Contains(w.Body.String(), "Request too large") {
			t.Errorf("a prompt over the whole limit got %d %s", w.Code, w.Body)
		}
		if accepted, refused := s.Totals(); accepted != 3 || refused != 2 {
			t.Errorf("%d accepted and %d refused, want 3 and 2", accepted, refused)
		}
	})
}

func TestAnthropicChargesOutputAsItIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {Requests: 60, Tokens: 60_000, OutputTokens: 6000}},
			Answer: func(bidetest.Prompt) bidetest.Answer {
				return bidetest.Answer{Text: "ok", Tokens: 6500, Duration: 10 * time.Second}
			},
		})
		wantReply(t, ask(s, messagesPath, prompt("large", 2400, 64_000)), 200,
			"anthropic-ratelimit-requests-remaining", "59",
			"anthropic-ratelimit-input-tokens-remaining", "58000", "anthropic-ratelimit-input-tokens-reset", "2000-01-01T00:00:03Z",
			"anthropic-ratelimit-output-tokens-remaining", "0", "anthropic-ratelimit-output-tokens-reset", "2000-01-01T00:01:15Z",
			"anthropic-ratelimit-tokens-limit", "66000")
		wantReply(t, ask(s, messagesPath, prompt("large", 1, 1)), 429, "retry-after", "6")
	})
}

func TestGeminiCountsByTheMinuteAndStatesItsWaitInTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"large": {Requests: 1}}})
		time.Sleep(20 * time.Second)
		wantReply(t, ask(s, geminiPath, `{}`), 200)
		if w := ask(s, geminiPath, `{}`); w.Code != 429 || len(w.Header()) != 1 || !strings.Contains(w.Body.String(), `"retryDelay":"40s"`) {
			t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
		}
		time.Sleep(40 * time.Second)
		wantReply(t, ask(s, geminiPath, `{}`), 200)
	})
}

func TestAPromptIsReadInEachProtocol(t *testing.T) {
	for path, body := range map[string]string{
		chatPath:     `{"model":"large","max_completion_tokens":7,"messages":[{"content":"a "},{"content":null},{"content":[{"text":"b"},{"image_url":{"url":"c"}}]}]}`,
		messagesPath: `{"model":"large","max_tokens":7,"system":"a ","messages":[{"content":[{"type":"text","text":"b"}]}]}`,
		geminiPath:   `{"generationConfig":{"maxOutputTokens":7},"systemInstruction":{"parts":[{"text":"a "}]},"contents":[{"parts":[{"text":"b"}]}]}`,
	} {
		var got bidetest.Prompt
		s := bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {}},
			Count:  func(text string) int { return len(text) },
			Answer: func(p bidetest.Prompt) bidetest.Answer { got = p; return bidetest.Answer{Text: `"quoted"`} },
		})
		wantReply(t, ask(s, path, body), 200)
		if want := (bidetest.Prompt{Model: "large", Text: "a b", Tokens: 3, MaxTokens: 7}); got != want {
			t.Errorf("%s: got %+v", path, got)
		}
		wantReply(t, ask(s, path, "not JSON"), 400)
		wantReply(t, ask(s, strings.Replace(path, "large", "other", 1), `{"model":"other"}`), 404)
	}
}

func TestAStreamIsTimedAndEndsOnItsFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {}},
			Answer: func(bidetest.Prompt) bidetest.Answer {
				return bidetest.Answer{Text: "a b c d", FirstToken: time.Second, Duration: 7 * time.Second, Fault: bidetest.Overloaded, FaultAfter: 2}
			},
		})
		server := bidetest.NewMemoryServer(s)
		defer server.Close()
		start := time.Now()
		resp, err := server.Client().Post(server.URL+messagesPath, "application/json", strings.NewReader(`{"model":"large","stream":true}`))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		var got []string
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			if name, ok := strings.CutPrefix(lines.Text(), "event: "); ok {
				got = append(got, fmt.Sprint(time.Since(start), " ", name))
			}
		}
		want := []string{"0s message_start", "0s content_block_start", "0s ping", "1s content_block_delta", "3s content_block_delta", "5s error"}
		if resp.StatusCode != http.StatusOK || !slices.Equal(got, want) {
			t.Errorf("got %d %q, want 200 %q", resp.StatusCode, got, want)
		}
		wantReply(t, ask(s, messagesPath, `{"model":"large"}`), 529)
		wantReply(t, ask(s, chatPath, `{"model":"large"}`), 503)
	})
}

func TestModelsThatMakeNoSensePanic(t *testing.T) {
	for _, limits := range []map[string]bidetest.ModelLimits{nil, {"large": {Tokens: -1}}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%v was accepted", limits)
				}
			}()
			bidetest.NewModelServer(bidetest.Models{Limits: limits})
		}()
	}
}

func TestAMarkedPrefixIsFreeWhileItIsCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"large": {Tokens: 6000}}})
		check := func(word, question, usage string) {
			t.Helper()
			w := ask(s, messagesPath, fmt.Sprintf(`{"model":"large","messages":[{"content":[%s]}],`+
				`"system":[{"text":%q,"cache_control":{"type":"ephemeral"}}]}`, question, strings.Repeat(word, 5000)))
			if !strings.Contains(w.Body.String(), usage) {
				t.Errorf("got %s, want %s", w.Body, usage)
			}
		}
		const plain, marked = `{"text":"why?"}`, `{"text":"why?","cache_control":{}}`
		check("abc ", plain, `"input_tokens":1,"cache_creation_input_tokens":5000,"cache_read_input_tokens":0`)
		check("abc ", plain, `"input_tokens":1,"cache_creation_input_tokens":0,"cache_read_input_tokens":5000`)
		check("abc ", marked, `"input_tokens":0,"cache_creation_input_tokens":1,"cache_read_input_tokens":5000`)
		check("abc ", plain+","+marked, `"input_tokens":0,"cache_creation_input_tokens":1,"cache_read_input_tokens":5001`)
		check("xyz ", plain, "rate_limit_error")
		time.Sleep(5 * time.Minute)
		check("abc ", plain, `"cache_read_input_tokens":0`)
	})
}

func TestThinkingCountsAsOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bidetest.NewModelServer(bidetest.Models{
			Limits: map[string]bidetest.ModelLimits{"large": {OutputTokens: 6000}},
			Answer: func(p bidetest.Prompt) bidetest.Answer {
				return bidetest.Answer{Text: "ok", Thinking: p.ThinkingBudget / 2}
			},
		})
		w := ask(s, messagesPath, `{"model":"large","thinking":{"type":"enabled","budget_tokens":8000}}`)
		wantReply(t, w, 200, "anthropic-ratelimit-output-tokens-remaining", "2000")
		if body := w.Body.String(); !strings.Contains(body, `"output_tokens":4001`) || !strings.Contains(body, `"type":"thinking"`) {
			t.Errorf("got %s", body)
		}
	})
}

func TestABatchJobIsNotCharged(t *testing.T) {
	s := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"large": {Requests: 1}}})
	wantReply(t, ask(s, "/v1beta/models/large:batchGenerateContent", `{"batch":{}}`), 200)
	wantReply(t, ask(s, geminiPath, `{}`), 200)
}
