package bidellm

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestEachProviderIsChargedByItsRule(t *testing.T) {
	for target, want := range map[string]limit.Cost{
		"//api.openai.com/v1/responses":                                {Tokens: 4000, Output: 4000},
		"//EU.api.openai.com:443/v1/chat/completions":                  {Tokens: 4000, Output: 4000},
		"//mine.openai.azure.com/openai/v1/chat/completions":           {Tokens: 4300, Output: 4000},
		"//api.groq.com/openai/v1/chat/completions":                    {Tokens: 4300, Output: 4000},
		"//models.test/v1/messages":                                    {Tokens: 300 + usualOutput, Output: usualOutput},
		"//models.test/v1/models/claude:streamRawPredict":              {Tokens: 300 + usualOutput, Output: usualOutput},
		"//models.test/v1/models/gemini:streamGenerateContent?alt=sse": {Tokens: 300, Output: 4000},
		"//generativelanguage.googleapis.com/openai/chat/completions":  {Tokens: 300, Output: 4000},
	} {
		want.Units, want.Input = 1, 300
		if got := new(history).cost(prompt{input: 300, output: 4000, rule: ruleOf(must(url.Parse(target)))}); got != want {
			t.Errorf("%s: got %+v, want %+v", target, got, want)
		}
	}
}

// sendAll starts n prompts at once, wants each answered, and returns the time they took.
func sendAll(t *testing.T, client *http.Client, path string, n int, body func(i int) string) time.Duration {
	start := time.Now()
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			time.Sleep(time.Duration(i)) // for the same order in each run
			resp, err := post(t.Context(), client, path, body(i))
			if err != nil {
				t.Errorf("prompt %d: %v", i, err)
			} else if got := text(t, resp); resp.StatusCode != http.StatusOK {
				t.Errorf("prompt %d: %s", i, got)
			}
		})
	}
	calls.Wait()
	return time.Since(start)
}

func TestTheCallersCostStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, &bidehttp.Transport{Gate: must(gate.New(gate.CostRate(600, time.Minute)))}, bidetest.NewScript())
		start := time.Now()
		for range 3 {
			text(t, must(post(bide.WithCost(t.Context(), 600), client, chatPath, hello)))
		}
		if took := time.Since(start); took < 2*time.Minute {
			t.Errorf("three minutes' worth took %v", took)
		}
	})
}

func TestJobsAndCountsAreNotChargedAsPrompts(t *testing.T) {
	large := `{"model":"large","input":"` + strings.Repeat("abc ", 5000) + `"}`
	for _, path := range []string{
		"/v1beta/models/large:batchGenerateContent", "/v1beta/models/large:asyncBatchEmbedContent", "/v1beta/models/large:countTokens",
		"/v1/messages/count_tokens", "/v1/responses/input_tokens",
	} {
		synctest.Test(t, func(t *testing.T) {
			client := serve(t, &bidehttp.Transport{Gate: must(gate.New(gate.CostRate(1000, time.Minute)))}, bidetest.NewScript())
			if took := sendAll(t, client, path, 3, func(int) string { return large }); took > time.Second {
				t.Errorf("%s took %v", path, took)
			}
		})
	}
}

func TestOnlyWhatIsNotCachedIsPaced(t *testing.T) {
	const n = 100
	document := strings.Repeat("abc ", 10_000)
	marked := func(text string) string { return `{"cache_control":{"type":"ephemeral"},"text":"` + text + `"}` }
	for name, c := range map[string]struct {
		system, question func(i int) string
		within           time.Duration
	}{
		"one prefix": {
			func(int) string { return marked(document) }, func(i int) string { return fmt.Sprintf(`{"text":"%d"}`, i) }, 20 * time.Second},
		"a mark after it too": {
			func(int) string { return marked(document) }, func(i int) string { return marked(fmt.Sprint(i)) }, 3 * time.Minute},
		"none is shared": {
			func(i int) string { return marked(fmt.Sprint(i, document)) }, func(int) string { return "" }, 11 * time.Minute},
		"every other is shared": {
			func(i int) string { return marked(fmt.Sprint(i%2*i, document)) }, func(int) string { return "" }, 6 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				models := bidetest.NewModelServer(bidetest.Models{
					Limits: map[string]bidetest.ModelLimits{"large": {Requests: 1000, Tokens: 100_000}},
					Answer: func(bidetest.Prompt) bidetest.Answer {
						return bidetest.Answer{Text: "ok", FirstToken: time.Second, Duration: 8 * time.Second}
					},
				})
				took := sendAll(t, serve(t, &bidehttp.Transport{}, models), messagesPath, n, func(i int) string {
					return fmt.Sprintf(`{"model":"large","stream":true,"max_tokens":100,"messages":[{"content":[%s]}],"system":[%s]}`, c.question(i), c.system(i))
				})
				if _, refused := models.Totals(); refused > n/20 || took > c.within {
					t.Errorf("%d refused in %v", refused, took)
				}
			})
		})
	}
}

func TestAFixedAdditionIsNotScaledUp(t *testing.T) {
	var c correction
	for range 100 {
		c = c.add(5000, 10)
	}
	if small, large := c.apply(10), c.apply(100_000); small < 3500 || small > 5100 || large > 100_000*mostRatio+5000 {
		t.Errorf("got %d and %d", small, large)
	}
}

func TestAHistoryIsBounded(t *testing.T) {
	var h history
	for i := range 3 * maxRemembered {
		p := prompt{model: fmt.Sprint(i), prefix: 1}
		h.cached(p)
		h.learn(h.guessInput(p), 1)
	}
	if len(h.answered) > maxRemembered || len(h.corrections) > maxRemembered {
		t.Errorf("it holds %d prefixes and %d corrections", len(h.answered), len(h.corrections))
	}
}
func TestABatchThatThinksFinishesWholeAndInTime(t *testing.T) {
	const n, perMinute = 150, 90_000
	for name, c := range map[string]struct {
		setting  string
		thinking int
	}{
		"for its whole budget":   {`{"type":"enabled","budget_tokens":10000}`, 10_000},
		"for a third of it":      {`{"type":"enabled","budget_tokens":15000}`, 5000},
		"for as long as it will": {`{"type":"adaptive"}`, 12_000},
		"without being asked":    {`null`, 8000},
	} {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stream=%t", name, stream), func(t *testing.T) {
				if stream {
					testserver.Slow(t)
				}
				synctest.Test(t, func(t *testing.T) {
					models := bidetest.NewModelServer(bidetest.Models{
						Limits: map[string]bidetest.ModelLimits{"large": {Requests: 1000, Tokens: 450_000, OutputTokens: perMinute}},
						Answer: func(bidetest.Prompt) bidetest.Answer {
							return bidetest.Answer{Text: "a b c", Thinking: c.thinking, FirstToken: 95 * time.Second, Duration: 100 * time.Second}
						},
					})
					body := fmt.Sprintf(`{"model":"large","stream":%t,"max_tokens":16000,"thinking":%s,"messages":[]}`, stream, c.setting)
					took := sendAll(t, serve(t, &bidehttp.Transport{}, models), messagesPath, n, func(int) string { return body })
					need := time.Duration(n*c.thinking) * time.Minute / perMinute
					if _, refused := models.Totals(); refused > n/5 || took > need*5/4+2*time.Minute {
						t.Errorf("%d refused in %v; the limit needs %v", refused, took, need)
					}
				})
			})
		}
	}
}

// Each worker's later prompts meet the debt of the earlier ones' answers.
func TestWorkersOutlastAnOverdrawnOutput(t *testing.T) {
	for _, stream := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := serve(t, &bidehttp.Transport{}, bidetest.NewModelServer(bidetest.Models{
				Limits: map[string]bidetest.ModelLimits{"large": {Requests: 1000, Tokens: 450_000, OutputTokens: 90_000}},
				Answer: func(bidetest.Prompt) bidetest.Answer {
					return bidetest.Answer{Text: "a b c", Thinking: 9000, FirstToken: 95 * time.Second, Duration: 100 * time.Second}
				},
			}))
			body := fmt.Sprintf(`{"model":"large","stream":%t,"max_tokens":16000,"thinking":{"type":"enabled","budget_tokens":10000},"messages":[]}`, stream)
			var workers sync.WaitGroup
			for range 120 {
				workers.Go(func() {
					for range 2 {
						sendAll(t, client, messagesPath, 1, func(int) string { return body })
					}
				})
			}
			workers.Wait()
		})
	}
}
