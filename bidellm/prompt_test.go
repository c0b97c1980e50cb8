package bidellm

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func parse(t testing.TB, target, body string) (prompt, bool) {
	u, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	p := parsePrompt(u, []byte(body))
	return p, p != prompt{}
}

func TestTheModelIsInThePathOrTheBody(t *testing.T) {
	const named = `{"model":"in-body"}`
	for _, c := range []struct{ path, body, want string }{
		{"/v1/chat/completions", named, "in-body"},
		{"/gateway/anything", "\uFEFF\r\n " + named + "\r\n", "in-body"},
		{"/v1beta/models/gemini-pro:streamGenerateContent?alt=sse", `{}`, "gemini-pro"},
		{"/v1/projects/p/locations/l/publishers/anthropic/models/claude@2025:rawPredict", `{}`, "claude@2025"},
		{"/openai/deployments/mine/chat/completions", named, "mine"},
		{"/model/claude-v1%3A0/invoke", `{}`, "claude-v1:0"},

		{"/v1/deployments/d1/run", `{}`, ""},
		{"/v1/messages/batches", `{"requests":[{"params":` + named + `}]}`, ""},
		{"/v1/messages", `{"model":7}`, ""},
		{"/v1/messages", `{"model":"a\u001b[2J"}`, ""},
		{"/v1/messages", `{"model":"` + strings.Repeat("a", maxModelName+1) + `"}`, ""},
		{"/v1/messages", `{"model":"cut"`, ""},
		{"/v1/messages", `["model","a"]`, ""},
		{"/v1/messages", `{"model":"deep","a":` + strings.Repeat("[", 1e6), ""},
		{"/v1/messages", ``, ""},
	} {
		if p, ok := parse(t, c.path, c.body); ok != (c.want != "") || ok && p.model != c.want {
			t.Errorf("%s %.60s: got %q, %t; want %q", c.path, c.body, p.model, ok, c.want)
		}
	}
}

func TestInputIsEstimatedFromTextAlone(t *testing.T) {
	fill := strings.NewReplacer(
		"TEXT", strings.Repeat("abc ", 1000), "ESCAPED", strings.Repeat(`\u00e9\n `, 1000),
		"QUOTED", strings.Repeat(`\"\\\u003c\u4e16\ud83d\ude00\\\\`, 333)+"abcd",
		"BASE64", strings.Repeat("QUJD", 100_000), "NUMBERS", strings.Repeat("12345,", 999)+"1")
	for fields, want := range map[string]int{
		`"messages":[{"role":"user","content":"TEXT"}],"temperature":0.5`:                              1000,
		`"messages":[{"content":"ESCAPED"}]`:                                                           1000,
		`"messages":[{"content":"QUOTED"}]`:                                                            1000,
		`"messages":[{"content":"BASE64"}]`:                                                            100_000,
		`"system":"TEXT","messages":[{"content":[{"type":"text","text":"TEXT"}]}]`:                     2000,
		`"instructions":"TEXT","input":"TEXT","tools":[{"description":"TEXT"}]`:                        3000,
		`"contents":[{"parts":[{"text":"TEXT"},{"inlineData":{"data":"BASE64"}}]}]`:                    1000 + mediaTokens,
		`"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,BASE64"}}]}]`:              mediaTokens,
		`"messages":[{"content":[{"input_audio":{"data":"BASE64"}},{"file":{"file_data":"BASE64"}}]}]`: 2 * mediaTokens,
		`"messages":[{"content":[{"source":{"type":"base64","data":"BASE64"}}]}]`:                      mediaTokens,
		`"messages":[{"content":[{"source":{"type":"text","data":"TEXT"}}]}]`:                          1000,
		`"messages":[{"images":["BASE64","BASE64"]}]`:                                                  2 * mediaTokens,
		`"input":[NUMBERS]`: 1000,
	} {
		// The keys add a few tokens.
		if p, ok := parse(t, "/", `{"model":"m",`+fill.Replace(fields)+`}`); !ok || p.input < want || p.input > want+12 {
			t.Errorf("%s: got %d, %t; want about %d", fields, p.input, ok, want)
		}
	}
}

func TestOutputIsTheMostThatWasAskedFor(t *testing.T) {
	for fields, want := range map[string]int{
		`"max_tokens":100`:                    100,
		`"max_completion_tokens":100,"n":3`:   300,
		`"max_tokens":100,"n":2,"best_of":4`:  400,
		`"max_output_tokens":1e2`:             100,
		`"max_tokens":null`:                   0,
		`"max_tokens":-1`:                     0,
		`"max_tokens":1e300,"n":1e300`:        maxOutput,
		`"n":{"model":"x"},"max_tokens":100`:  100,
		`"tools":[{"max_tokens":100,"n":10}]`: 0,
	} {
		if p, ok := parse(t, "/", `{"model":"m",`+fields+`}`); !ok || p.output != want || p.model != "m" {
			t.Errorf("%s: got %+v, %t; want %d", fields, p, ok, want)
		}
	}
}

func TestThinkingIsWithinTheOutput(t *testing.T) {
	for setting, want := range map[string]int{
		`{"type":"enabled","budget_tokens":10000}`: 10_000,
		`{"type":"enabled","budget_tokens":99999}`: 16_000,
		`{"type":"adaptive"}`:                      8000,
		`{"type":"disabled"}`:                      0,
		`true`:                                     0,
	} {
		if p, _ := parse(t, "/", `{"thinking":`+setting+`,"model":"m","max_tokens":16000}`); p.thinking != want {
			t.Errorf("%s: got %d, want %d", setting, p.thinking, want)
		}
	}
}

func TestAPrefixIsInTheCachesOrderAndEndsAtItsMark(t *testing.T) {
	read := func(tools, system, after, question string) prompt {
		p, _ := parse(t, "/", fmt.Sprintf(`{"model":"m","messages":[{"content":%q}],"system":[{"cache_control":{},"text":%q},{"text":%q}],"tools":[%q]}`,
			question, strings.Repeat(system, 1000), after, tools))
		return p
	}
	first := read("tool", "abc ", "today", "why?")
	if same := read("tool", "abc ", "tomorrow", "how so?"); same.prefix != first.prefix || !same.caches || same.marked < 1000 || same.marked > 1010 {
		t.Errorf("got %+v and %+v", first, same)
	}
	if read("other", "abc ", "today", "why?").prefix == first.prefix || read("tool", "xyz ", "today", "why?").prefix == first.prefix {
		t.Error("another prefix has the same hash")
	}
	if p, _ := parse(t, "/", `{"model":"m","system":[{"cache_control":null}],"cache_control":null}`); p.caches {
		t.Errorf("got %+v", p)
	}
}

func FuzzPrompt(f *testing.F) {
	f.Add(`{"model":"m","max_tokens":9,"n":2,"messages":[{"content":[{"text":"a\"\u00e9"},{"data":"QUJD"}]}],"input":[1,-2E+3]}`)
	f.Add(`{"system":[{"cache_control":{}}],"thinking":{"type":"enabled","budget_tokens":5},"model":"a\\"}`)
	f.Fuzz(func(t *testing.T, body string) {
		p, ok := parseFields([]byte(body))
		if ok && (p.input < 1 || p.input > len(body) || p.marked > p.input || p.thinking < 0 || p.thinking > p.output || p.output > maxOutput) {
			t.Errorf("got %+v", p)
		}
		var fields map[string]value
		if json.Unmarshal([]byte(body), &fields) != nil || fields == nil {
			return
		}
		if !ok {
			t.Error("a JSON object was refused")
		}
		if name := body[p.name.start:p.name.end]; name != string(fields["model"]) && !strings.Contains(body, `\u`) {
			t.Errorf("the model is %s, want %s", name, fields["model"])
		}
	})
}

// BenchmarkReadPrompt reads 400 KB, beside what encoding/json takes only to check it.
func BenchmarkReadPrompt(b *testing.B) {
	const size = 400_000
	for name, unit := range map[string]string{
		"prose":    `The quick brown fox jumps over the lazy dog, and then it rests.\n`,
		"code":     `\tif name == \"\" \u0026\u0026 n \u003c limit {\n\t\treturn nil, errEmpty\n\t}\n`,
		"escaped":  `\u4e16\u754c`,
		"messages": `Hello there, how are you today?"},{"role":"user","content":"`,
	} {
		body := `{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat(unit, size/len(unit)) + `"}]}`
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				req := must(http.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(body)))
				if p := parsePrompt(req.URL, must(readBody(req))); p.model != "m" {
					b.Fatal(p)
				}
			}
		})
		b.Run(name+"/json.Valid", func(b *testing.B) {
			for b.Loop() {
				json.Valid(must(io.ReadAll(strings.NewReader(body))))
			}
		})
	}
}
