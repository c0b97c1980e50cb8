package dialect

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

func said(status int, body string) Reply { return Reply{Status: status, Body: []byte(body)} }

func after(means Meaning, wait time.Duration) Reading {
	return Reading{Means: means, Wait: wait, HasWait: true}
}

func hopeless(why string) Reading { return Reading{Means: NotRun, Final: why} }
func barred(why string) Reading   { return Reading{Means: NotRun | Unusable, Final: why} }

func to(kind Kind, status int, body string) Reply {
	return Reply{To: kind, Status: status, Body: []byte(body)}
}

func headed(status int, name, value string) Reply {
	return Reply{Status: status, Header: http.Header{name: {value}}}
}

func message(text string) Reply { return said(429, `{"error": {"message": "`+text+`"}}`) }

func quoting(body string) Reply {
	r := said(429, body)
	r.WaitIn = func(h http.Header) (time.Duration, bool) { return wire.ParseWait(h.Get("Retry-After")) }
	return r
}

const alibaba = `{"error": {"code": "insufficient_quota", "message": "See https://help.aliyun.com/zh/model-studio/error-code#token-limit"}}`

var (
	slowed  = Reading{Means: Retry | Throttle}
	refused = Reading{Means: Refused}
	retried = Reading{Means: Retry}
	page    = http.Header{"Content-Type": {"Text/HTML; charset=utf-8"}, "Retry-After": {"5"}}
)

// A sample's Final is a part of the reason.
var samples = []struct {
	reply Reply
	want  Reading
}{
	{said(408, ""), Reading{Means: Retry | NotRun}},
	{said(429, ""), refused},
	{said(529, ""), refused},
	{said(502, ""), retried},
	{said(524, ""), retried},
	{said(525, ""), Reading{}},
	{Reply{Status: 503, Header: page, Hinted: true}, Reading{Means: Retry | Throttle}},
	{Reply{Status: 403, Header: page, Hinted: true}, Reading{}},
	{Reply{Status: 403, Hinted: true}, refused},
	{Reply{Status: 418, Hinted: true}, refused},
	{said(420, ""), Reading{}},
	{Reply{Status: 409, KeyedResend: true}, retried},
	{said(409, ""), Reading{}},

	{said(403, `{"message": "a Secondary rate limit"}`), after(Refused, time.Minute)},
	{said(403, `{"error": {"errors": [{"reason": "x"}, {"reason": "userRateLimitExceeded"}]}}`), refused},
	{said(403, `{"error": {"details": [{"reason": "RATE_LIMIT_EXCEEDED"}]}}`), refused},
	{said(403, `{"error": {"errors": [{"reason": "forbidden", "message": "rateLimitExceeded"}]}}`), Reading{}},

	{said(400, `{"__type": "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`), refused},
	{Reply{Status: 400, Header: http.Header{"X-Amzn-Errortype": {"ThrottlingException:http://example.com/#a"}}}, refused},
	{said(400, `<ErrorResponse xmlns="urn:a"><Error><Code>Throttling</Code></Error></ErrorResponse>`), refused},
	{said(503, `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`), refused},
	{said(503, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<Error>\n <Code> SlowDown </Code></Error>"), refused},
	{said(400, `<Error><Code>RequestTimeout</Code></Error>`), Reading{Means: Retry | NotRun}},
	{said(400, `{"__type": "RequestTimeoutException"}`), retried},
	{said(400, `{"__type": "ValidationException", "message": "Throttling"}`), Reading{}},
	{said(400, `<Error><Code>NoSuchKey</Code><Key>SlowDown</Key></Error>`), Reading{}},
	{said(503, `<Error><Code>SlowDown</Code>`), retried},
	{said(500, `<Error><Code>SlowDown</Code></Error>`), retried},

	{said(200, `{"errors": [{"type": "RATE_LIMITED"}, {"type": "RATE_LIMIT"}], "data": null}`), refused},
	{said(200, `{"errors": [{"extensions": {"code": "THROTTLED"}}], "extensions": {"cost": {"requestedQueryCost": 150,
		"throttleStatus": {"currentlyAvailable": 25, "restoreRate": 50.0}}}}`), after(Refused, 2500*time.Millisecond)},
	{said(200, `{"errors": [{"type": "RATE_LIMITED", "path": ["second"]}], "data": null}`), Reading{Means: Retry | Throttle}},
	{said(200, `{"errors": [{"type": "RATE_LIMITED"}], "data": {"a": null}}`), Reading{}},
	{said(200, `{"errors": [{"type": "RATE_LIMITED"}, {"type": "NOT_FOUND"}]}`), Reading{}},
	{said(200, `[{"errors": [{"type": "RATE_LIMITED"}]}, {"data": {"a": 1}}]`), Reading{}},
	{said(200, `{"errors": []}`), Reading{}},

	{said(503, `{"error": {"details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "900ms"}]}}`), after(Retry|Throttle, 900*time.Millisecond)},
	{said(429, `{"retry_after_ms": 3438}`), after(Refused, 3438*time.Millisecond)},
	{said(429, `{"parameters": {"retry_after": 35}}`), after(Refused, 35*time.Second)},
	{said(429, `{"retry_after": 0.57}`), after(Refused, 570*time.Millisecond)},
	{said(429, `{"retry_after_ms": 1e300}`), after(Refused, wire.LongestWait)},
	{said(429, `{"retry_after_ms": -1, "retry_after": "NaN", "parameters": {"retry_after": "Inf"}}`), refused},

	{said(429, `{"error": {"type": "insufficient_quota"}}`), barred("account's quota")},
	{said(429, `{"error": {"code": "credit_balance_exhausted"}}`), barred("account's quota")},
	{said(429, `{"error": {"code": "project_spend_limit_exceeded"}}`), barred("account's quota")},
	{said(429, `{"error": {"message": "Request too large for a model"}}`), hopeless("too large")},
	{said(429, `{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}`), barred("spend limit")},
	{said(429, `{"error": {"details": {"error_code": "contract_spend_limit_reached"}}}`), barred("spend limit")},
	{said(400, `{"error": {"message": "You have reached your specified API usage limits."}}`), barred("spend limit")},
	{said(400, `{"error": {"message": "You have reached your specified workspace API usage limits."}}`), barred("spend limit")},
	{said(429, `{"error": {"details": {"error_code": "ramp_limit_exceeded"}}}`), refused},
	{said(429, `[{"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}}]`), hopeless("daily")},
	{said(429, `{"error": {"details": [{"metadata": {"quota_limit": "defaultPerDay"}}]}}`), hopeless("daily")},
	{said(429, `{"error": {"details": [{"violations": [{"quotaId": "RequestsPerMinute"}]}]}}`), refused},
	{said(403, `{"error": {"errors": [{"reason": "dailyLimitExceeded"}]}}`), hopeless("daily")},
	{message("Too many tokens per day, please wait before trying again."), hopeless("daily")},
	{message("Too many tokens, please wait before trying again."), refused},
	{said(429, `{"policyName": "DAILY"}`), hopeless("daily")},
	{said(429, `{"policyName": "TEN_SECONDLY_ROLLING"}`), refused},
	{said(403, `[{"errorCode": "REQUEST_LIMIT_EXCEEDED", "message": "TotalRequests Limit exceeded."}]`), hopeless("daily")},
	{said(403, `[{"errorCode": "REQUEST_LIMIT_EXCEEDED", "message": "ConcurrentPerOrgLongTxn Limit exceeded."}]`), refused},
	{said(409, `{"object": "error", "code": "conflict_error"}`), Reading{Means: Retry | NotRun}},
	{said(409, `{"code": "conflict_error"}`), Reading{}},

	{said(401, ""), Reading{Means: NotRun | Unusable}},
	{said(400, `{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}`), barred("API key")},
	{said(400, `{"error": {"message": "Your credit balance is too low to access the API."}}`), barred("no credit")},
	{to(Prompt, 402, `{"error": {"message": "Insufficient Balance"}}`), barred("no credit")},
	{to(Prompt, InStream, `{"error": {"code": 402}}`), barred("no credit")},
	{said(402, `{"error": {"type": "card_error", "message": "Your card has insufficient funds."}}`), Reading{}},

	{said(408, `{"message": "the model timed out"}`), retried},
	{headed(408, "X-Amzn-Errortype", "ModelTimeoutException"), retried},
	{to(ModelWrite, 408, ""), retried},
	{to(ModelWrite, 529, `{"error": {"type": "overloaded_error"}}`), slowed},
	{to(ModelWrite, 429, ""), refused},
	{to(Prompt, 529, `{"error": {"type": "overloaded_error"}}`), refused},
	{to(Prompt, 503, `{"error": {"code": "server_is_overloaded"}}`), refused},
	{to(Prompt, InStream, `{"error": {"code": "server_is_overloaded"}}`), refused},
	{to(ModelWrite, 503, `{"error": {"code": "server_is_overloaded"}}`), slowed},
	{said(503, `{"error": {"code": 503, "status": "UNAVAILABLE"}}`), retried},
	{to(Prompt, 503, "<html>timed out</html>"), retried},
	{to(Prompt, InStream, `{"error": {"code": 429}}`), refused},
	{to(Prompt, InStream, `{"error": "over_capacity"}`), refused},
	{to(Prompt, InStream, `{"error": {"type": "throttlingException"}}`), refused},
	{to(Prompt, InStream, `{"error": {"type": "modelTimeoutException"}}`), Reading{}},
	{to(Prompt, InStream, `{"error": {"type": "api_error"}}`), Reading{Means: Retry | NotRun}},
	{to(ModelWrite, InStream, `{"error": {"type": "api_error"}}`), retried},
	{to(Prompt, 500, `{"error": {"type": "api_error"}}`), retried},
	{to(Prompt, InStream, `{"error": {"type": "invalid_request_error"}}`), Reading{}},
	{to(Prompt, InStream, `{"error": {"type": "rate_limit_error", "code": "insufficient_quota"}}`), barred("quota")},
	{said(429, alibaba), refused},
	{to(Prompt, InStream, alibaba), refused},
	{said(498, `{"error": {"code": "capacity_exceeded"}}`), refused},
	{said(498, `{"error": {"code": 498, "message": "Invalid token"}}`), Reading{}},
	{said(503, `{"error": "server busy, please try again.  maximum pending requests exceeded"}`), refused},

	{message("Try again in 17 seconds."), after(Refused, 17*time.Second)},
	{message("On tokens per min (TPM): Limit 30000. Please try again in 1m3.5s. Visit our site."), after(Refused, 63500*time.Millisecond)},
	{message(`Please retry in 20ms.\nOr not.`), after(Refused, 20*time.Millisecond)},
	{message("Please retry after 1 minute"), after(Refused, time.Minute)},
	{message("Try again in a while, or try again in 3 attempts."), refused},
	{message("Try again in -5s"), refused},
	{message("Limit of 50000 per 60s exceeded. Please wait 7 seconds before retrying."), after(Refused, 7*time.Second)},
	{message("Limit of 50000 per 60s exceeded. Please wait 0 seconds before retrying."), after(Refused, time.Minute)},
	{message("More than 1200 requests per 300 seconds reached."), refused},
	{said(403, `{"message": "Account locked. Try again in 15 minutes."}`), Reading{}},
	{quoting(`{"error": {"metadata": {"headers": {"retry-after": "9s"}}}}`), after(Refused, 9*time.Second)},

	{headed(503, "X-Envoy-Ratelimited", "true"), refused},
	{headed(503, "Grpc-Retry-Pushback-Ms", "250"), after(Retry|Throttle, 250*time.Millisecond)},
	{headed(429, "Grpc-Retry-Pushback-Ms", "-1"), Reading{Final: "pushback"}},
	{said(429, `{"details": [{"type": "google.rpc.RetryInfo", "value": "CggIAhCAyrXuAQ"}]}`), after(Refused, 2500*time.Millisecond)},
	{message("message size 9 is larger than configured max 8"), Reading{Final: "size"}},
	{message("message size 9 exceeds sendMaxBytes 8"), Reading{Final: "size"}},
	{message("gRPC message exceeds maximum size 8: 9"), Reading{Final: "size"}},
	{message("message too large 9 > 8"), Reading{Final: "size"}},
	{message("Received message exceeds the maximum configured message size."), Reading{Final: "size"}},
}

// misread returns the samples that the table gets wrong.
func misread() (wrong []int) {
	for i, s := range samples {
		got := Read(s.reply)
		if s.want.Final != "" && strings.Contains(got.Final, s.want.Final) {
			got.Final = s.want.Final
		}
		if got != s.want {
			wrong = append(wrong, i)
		}
	}
	return wrong
}

func TestSamplesAreReadRight(t *testing.T) {
	for _, i := range misread() {
		s := samples[i]
		t.Errorf("%d %v %s:\n got %+v\nwant %+v", s.reply.Status, s.reply.Header, s.reply.Body, Read(s.reply), s.want)
	}
}

func TestEveryRowHasASample(t *testing.T) {
	whole := table
	defer func() { table = whole }()
	for i, w := range whole {
		table = slices.Delete(slices.Clone(whole), i, i+1)
		if len(misread()) == 0 {
			t.Errorf("row %d, on %v, needs a sample that depends on it", i, w.on)
		}
	}
}

func TestEveryRowHasASource(t *testing.T) {
	text, err := os.ReadFile("table.go")
	if err != nil {
		t.Fatal(err)
	}
	sourced, above := 0, ""
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "\t{on:") && strings.HasPrefix(above, "\t// ") {
			sourced++
		}
		above = line
	}
	if sourced != len(table) {
		t.Errorf("%d rows of %d stand under a comment that gives their source", sourced, len(table))
	}
}

func TestDeepAndWideBodiesCostInProportion(t *testing.T) {
	for name, body := range map[string]func(n int) string{
		"deep JSON": func(n int) string { return strings.Repeat(`{"error":`, n) + "1" + strings.Repeat("}", n) },
		"wide JSON": func(n int) string { return `{"errors": [` + strings.Repeat(`{"type": "THROTTLED"},`, n) + "1]}" },
		"deep XML":  func(n int) string { return strings.Repeat("<error>", n) + strings.Repeat("</error>", n) },
		"wide XML":  func(n int) string { return "<a>" + strings.Repeat("<error>x</error>y", n) + "</a>" },
	} {
		allocations := func(n int) float64 {
			text := []byte(body(n))
			return testing.AllocsPerRun(1, func() { ReadBody(text) })
		}
		if small, large := allocations(200), allocations(2000); large > 12*small {
			t.Errorf("%s: %v allocations, and %v for ten times the size", name, small, large)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range samples {
		f.Add(s.reply.Status, s.reply.Body)
	}
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		got, bare := Read(to(Prompt, status, string(body))), Read(to(Prompt, status, ""))
		if got.Wait < 0 || got.Wait > wire.LongestWait || got.Wait > 0 && !got.HasWait || got.Final == "" && got.Means&Retry < bare.Means&Retry {
			t.Errorf("got %+v, and %+v without the body", got, bare)
		}
		text := bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
		if got != bare && !json.Valid(text) && !bytes.HasPrefix(text, []byte("<")) {
			t.Errorf("got %+v from what is neither JSON nor XML", got)
		}
	})
}
