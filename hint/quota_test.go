package hint_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/hint"
)

func TestQuotasOfEachDialect(t *testing.T) {
	const s = time.Second
	type quotas = []hint.Quota
	for _, c := range []struct {
		name    string
		status  int
		headers string // lines, joined by " | "
		want    quotas
	}{
		{"plain", 200, "X-RateLimit-Limit: 20 | X-RateLimit-Remaining: 7 | X-RateLimit-Reset: 30", quotas{{Limit: 20, Remaining: 7, Reset: 30 * s}}},
		{"GitHub", 200, date + " | X-RateLimit-Limit: 30 | X-RateLimit-Remaining: 7 | X-RateLimit-Reset: 1772366430 | X-RateLimit-Resource: search",
			quotas{{Name: "search", Limit: 30, Remaining: 7, Reset: 30 * s, Coarse: true}}},
		{"an instant without Date is not coarse", 429, "X-RateLimit-Reset: 1772366430", quotas{{Reset: 30 * s}}},
		{"a fractional instant is not coarse", 429, date + " | X-RateLimit-Reset: 1772366430.5", quotas{{Reset: 30*s + s/2}}},
		{"Discord", 200, date + " | X-RateLimit-Remaining: 4 | X-RateLimit-Reset: 1772366430 | X-RateLimit-Reset-After: 2 | X-RateLimit-Bucket: abc",
			quotas{{Name: "abc", Remaining: 4, Reset: 2 * s}}},
		{"a bad Reset-After falls to Reset", 429, "X-RateLimit-Reset: 9 | X-RateLimit-Reset-After: -1", quotas{{Reset: 9 * s}}},
		{"GitLab", 429, "RateLimit-Name: web | RateLimit-Remaining: 3 | RateLimit-Reset: 1772366430 | RateLimit-ResetTime: Sun, 01 Mar 2026 12:00:31 GMT",
			quotas{{Name: "web", Remaining: 3, Reset: 31 * s}}},
		{"ResetTime alone", 429, "RateLimit-Remaining: 3 | RateLimit-ResetTime: 8", quotas{{Remaining: 3, Reset: 8 * s}}},
		{"OpenAI", 200, "x-ratelimit-limit-tokens: 900 | x-ratelimit-remaining-tokens: 800 | x-ratelimit-reset-tokens: 6m0s | x-ratelimit-remaining-requests: 1 | x-ratelimit-reset-requests: 1s",
			quotas{{Name: "requests", Remaining: 1, Reset: s}, {Name: "tokens", Limit: 900, Remaining: 800, Reset: 360 * s}}},
		{"Anthropic", 200, date + " | anthropic-ratelimit-input-tokens-limit: 50 | anthropic-ratelimit-input-tokens-remaining: 9 | anthropic-ratelimit-input-tokens-reset: 2026-03-01T12:00:05Z",
			quotas{{Name: "input-tokens", Limit: 50, Remaining: 9, Reset: 5 * s, Coarse: true}}},
		{"X", 429, "x-rate-limit-reset: 1 | x-user-limit-24hour-reset: 2 | x-app-limit-24hour-reset: 3",
			quotas{{Reset: s}, {Name: "app-24hour", Reset: 3 * s}, {Name: "user-24hour", Reset: 2 * s}}},
		{"Envoy", 200, `X-RateLimit-Limit: 10, 1000;w=3600, 10;w=1;name="a,b" | X-RateLimit-Remaining: 9 | X-RateLimit-Reset: 1`, quotas{{Limit: 10, Remaining: 9, Reset: s, Window: s}}},
		{"a name without hyphens", 200, "RateLimitRemaining: 2 | RateLimitReset: 5", quotas{{Remaining: 2, Reset: 5 * s}}},
		{"a window after the count", 200, "RateLimit-Remaining: 76;w=600 | RateLimit-Reset: 5", quotas{{Remaining: 76, Reset: 5 * s, Window: 600 * s}}},
		{"a fraction is not spent", 200, "X-RateLimit-Remaining: 0.5 | X-RateLimit-Reset: 5", quotas{{Remaining: 1, Reset: 5 * s}}},
		{"a huge count", 200, "X-RateLimit-Remaining: 99999999999999999999999 | X-RateLimit-Reset: 5", quotas{{Remaining: min(1e17, math.MaxInt), Reset: 5 * s}}},
		{"a bad limit is not stated", 429, "X-RateLimit-Limit: -1 | X-RateLimit-Reset: 5", quotas{{Reset: 5 * s}}},
		{"stacked values pair up", 200, "X-RateLimit-Limit: 15000, 1 | X-RateLimit-Remaining: 14000, 0 | X-RateLimit-Reset: 1419704, 1", quotas{{Limit: 1, Reset: s}}},
		{"of stacked spent values the longest", 200, "X-RateLimit-Remaining: 0 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1 | X-RateLimit-Reset: 9", quotas{{Reset: 9 * s}}},

		{"draft 06", 200, "RateLimit-Policy: 9;w=1, 2;w=60 | RateLimit-Limit: 2 | RateLimit-Remaining: 1 | RateLimit-Reset: 50", quotas{{Limit: 2, Remaining: 1, Reset: 50 * s, Window: 60 * s}}},
		{"draft 06 without a limit", 429, "RateLimit-Policy: 2;w=60 | RateLimit-Reset: 50", quotas{{Limit: 2, Reset: 50 * s, Window: 60 * s}}},
		{"draft 07", 200, "RateLimit: limit=2, remaining=1, reset=50 | RateLimit-Policy: 2;w=60", quotas{{Limit: 2, Remaining: 1, Reset: 50 * s, Window: 60 * s}}},
		{"draft 08", 200, `RateLimit: "min"; r=1; t=50 | RateLimit: day;r=7;t=1.5;pk=:YQ==: | RateLimit-Policy: "day";q=9;w=86400, "min";q=2;w=60`,
			quotas{{Name: "day", Limit: 9, Remaining: 7, Reset: s + s/2, Window: 86400 * s}, {Name: "min", Limit: 2, Remaining: 1, Reset: 50 * s, Window: 60 * s}}},
		{"draft 12", 200, `RateLimit: "a";a=1;w=30 | RateLimit-Policy: "a";q=5;w=60`, quotas{{Name: "a", Limit: 5, Remaining: 1, Reset: 30 * s, Window: 60 * s}}},
		{"an invalid policy", 200, `RateLimit: "api";r=3;t=55 | RateLimit-Policy: "fixed window";"api";q=500;w=300`, quotas{{Name: "api", Remaining: 3, Reset: 55 * s}}},
		{"no r on a 429", 429, `RateLimit: "a";t=1772366430`, quotas{{Name: "a", Reset: 30 * s}}},
		{"a bad member leaves the rest", 429, `RateLimit: "a";r=-1;t=5, (1 2), "b";r="0";t=5, "c";r=0;t=-5, "d";r=0;t=999999999999999`, quotas{{Name: "d", Reset: year}}},
		{"a malformed field leaves the triple", 429, `RateLimit: "a;r=0 | X-RateLimit-Reset: 5`, quotas{{Reset: 5 * s}}},
		{"two dialects", 200, "RateLimit-Remaining: 2 | RateLimit-Reset: 5 | X-RateLimit-Remaining: 1 | X-RateLimit-Reset: 6", quotas{{Remaining: 1, Reset: 6 * s}, {Remaining: 2, Reset: 5 * s}}},

		{"Age 0", 429, "Age: 0 | X-RateLimit-Reset: 5", quotas{{Reset: 5 * s}}},
		{"Age 1", 429, "Age: 1 | X-RateLimit-Reset: 5", nil},
		{"no reset", 429, "RateLimit-Limit: 100;w=60 | RateLimit-Remaining: 0;w=60", nil},
		{"w is no reset beside r", 429, `RateLimit: "a";r=0;w=60`, nil},
		{"no count on a 403", 403, `X-RateLimit-Reset: 5 | RateLimit: "a";t=5`, nil},
		{"a negative count", 429, "X-RateLimit-Remaining: -1 | X-RateLimit-Reset: 0", nil},
		{"an empty count", 429, "X-RateLimit-Remaining:  | X-RateLimit-Reset: 5", nil},
		{"a count with a thousands comma", 429, "X-RateLimit-Remaining: 1,000 | X-RateLimit-Reset: 5", nil},
		{"a reset of something else", 429, "X-Password-Reset: 5", nil},
	} {
		got := hint.Quotas(response(c.status, strings.Split(c.headers, " | ")...), now)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", c.name, got, c.want)
		}
	}
}

// ordinary returns a response with 15 headers that state no quota, and extra.
func ordinary(extra ...string) *http.Response {
	return response(200, append([]string{
		date, "Content-Type: application/json", "Content-Length: 512", "Cache-Control: no-store", `Etag: "abc"`,
		"Vary: Accept", "Server: nginx", "Strict-Transport-Security: max-age=31536000", "X-Frame-Options: deny",
		"X-Content-Type-Options: nosniff", "Referrer-Policy: no-referrer", "Access-Control-Allow-Origin: *",
		"Content-Security-Policy: default-src 'none'", "X-Request-Id: 4f2a", "Last-Modified: Sun, 01 Mar 2026 11:00:00 GMT",
	}, extra...)...)
}

var costs = []struct {
	name string
	resp *http.Response
}{
	{"none", ordinary()},
	{"triple", ordinary("X-RateLimit-Limit: 20", "X-RateLimit-Remaining: 7", "X-RateLimit-Reset: 30")},
	{"epoch", ordinary("X-RateLimit-Limit: 20", "X-RateLimit-Remaining: 7", "X-RateLimit-Reset: 1772366430", "X-RateLimit-Resource: core")},
}

func TestTheUsualQuotasAreReadWithoutAllocating(t *testing.T) {
	for _, c := range costs {
		if got := testing.AllocsPerRun(100, func() { hint.Quotas(c.resp, now) }); got != 0 {
			t.Errorf("%s: %v allocations, want none", c.name, got)
		}
	}
}

func BenchmarkQuotas(b *testing.B) {
	run := func(name string, resp *http.Response) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				hint.Quotas(resp, now)
			}
		})
	}
	for _, c := range costs {
		run(c.name, c.resp)
	}
	run("ietf", ordinary(`RateLimit: "default";r=7;t=30`, `RateLimit-Policy: "default";q=20;w=60`))
}

// BenchmarkHostileHeaders shows that time grows with the headers' size, not
// with its square.
func BenchmarkHostileHeaders(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		resp := response(429, "Date: "+strings.Repeat("9 ", n), "Retry-After: "+strings.Repeat("Sun,", n))
		for i := range n {
			resp.Header.Add(fmt.Sprintf("X-Limit-%d-Reset", i), "1772366430")
			resp.Header.Add("X-RateLimit-Remaining", "0")
			resp.Header.Add("X-RateLimit-Reset", "1772366430")
			resp.Header.Add("RateLimit", fmt.Sprintf("q%d;r=0;t=5", i))
			resp.Header.Add("RateLimit-Policy", fmt.Sprintf("q%d;q=9;w=5", i))
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				hint.Wait(resp, now)
			}
		})
	}
}
