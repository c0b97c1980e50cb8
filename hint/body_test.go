package hint_test

import (
	"testing"
	"time"

	"github.com/bide-go/bide/hint"
)

func retryInfo(delay string) string {
	return `{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": ` + delay + `}`
}

func waitOf(d time.Duration) hint.Advice { return hint.Advice{Wait: d, HasWait: true} }

var (
	secondary = hint.Advice{Wait: time.Minute, HasWait: true, Throttle: true}
	final     = hint.Advice{Final: true}

	bodies = map[string]hint.Advice{
		`{"message": "You have exceeded a secondary rate limit."}`:         secondary,
		`{"error": {"code": 403, "message": "SECONDARY Rate Limit"}}`:      secondary,
		`{"error": "no", "details": 5, "message": "secondary rate limit"}`: secondary,
		"\uFEFF\r\n" + `{"message": "secondary\u0020rate limit"}`:          secondary,

		`{"error": {"code": 429, "details": [7, {"@type": 1}, ` + retryInfo(`"1.5s"`) + `]}}`: waitOf(1500 * time.Millisecond),
		` [{"error": {"details": [` + retryInfo(`"30s"`) + `]}}]`:                             waitOf(30 * time.Second),
		`{"details": [` + retryInfo(`"9s"`) + `,` + retryInfo(`"2s"`) + `]}`:                  waitOf(9 * time.Second),
		`{"details": [` + retryInfo(`"0s"`) + `]}`:                                            waitOf(0),
		`{"details": [` + retryInfo(`"315576000000s"`) + `]}`:                                 waitOf(year),
		`{"details": [{"@type": "google.rpc.RetryInfo", "retry_delay": "4s"}]}`:               waitOf(4 * time.Second),

		`{"error": {"message": null, "code": "insufficient_quota"}}`: final,
		`{"error": {"code": 429, "type": "insufficient_quota"}}`:     final,

		`{"details": [` + retryInfo(`"-3s"`) + `,` + retryInfo(`3`) + `]}`: {},
		`{"details": [{"@type": "google.rpc.Help", "retryDelay": "4s"}]}`:  {},
		`{"error": {"message": "not insufficient_quota"}}`:                 {},
		`{"title": "secondary rate limit"}`:                                {},
		`{"message": "secondary rate limit", "cut`:                         {},
		`<p>secondary rate limit</p>`:                                      {},
		`"secondary rate limit"`:                                           {},
		`[]`:                                                               {},
		`null`:                                                             {},
		``:                                                                 {},
	}
)

func TestFromBodyFindsAdviceAmongOddFields(t *testing.T) {
	for body, want := range bodies {
		if got := hint.FromBody([]byte(body)); got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", body, got, want)
		}
	}
}
