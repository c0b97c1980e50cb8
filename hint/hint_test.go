package hint_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/hint"
)

const (
	none = time.Duration(-1)
	year = 365 * 24 * time.Hour
	date = "Date: Sun, 01 Mar 2026 12:00:00 GMT"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC) // Unix time 1772366400

// response builds a response from "Key: value" lines.
func response(status int, lines ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		resp.Header.Add(key, value)
	}
	return resp
}

func orNone(d time.Duration, ok bool) time.Duration {
	if !ok {
		return none
	}
	return d
}

type sample struct {
	Name    string
	Status  int
	Now     time.Time
	Headers [][2]string
	WantMS  *int64 `json:"want_ms"`
}

func (s sample) lines() []string {
	var lines []string
	for _, h := range s.Headers {
		lines = append(lines, h[0]+": "+h[1])
	}
	return lines
}

func samples(tb testing.TB) []sample {
	data, err := os.ReadFile("testdata/hints.jsonl")
	if err != nil {
		tb.Fatal(err)
	}
	var all []sample
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			tb.Fatal(err)
		}
		all = append(all, s)
	}
	return all
}

func TestWaitReadsEachServicesDialect(t *testing.T) {
	for _, s := range samples(t) {
		want := none
		if s.WantMS != nil {
			want = time.Duration(*s.WantMS) * time.Millisecond
		}
		if got := orNone(hint.Wait(response(s.Status, s.lines()...), s.Now)); got != want {
			t.Errorf("%s: got %v, want %v", s.Name, got, want)
		}
	}
}

func TestOneGrammarServesRetryAfterAndResets(t *testing.T) {
	const s = time.Second
	for value, want := range map[string]time.Duration{
		"0.000000001": 1, "1.0000000019": s + 2, ".5": s / 2, "5.": 5 * s,
		"00000000000000000000000007": 7 * s, "31535999.5": year - s/2, "31536000.5": year,
		"1772366401.000001": s + time.Microsecond, "1772366401000.5": s + 500*time.Microsecond,
		".": none, "1.2.3": none, "+5": none, "-0": none, "1_000": none, "1 2": none, "٣": none, ",": none,

		"1m30s": 90 * s, "1.16676ms": 1166760, "5µs": 5000, "0s": 0, "9000h": year, "99999999999999999999h": year,
		"-1s": none, "-0s": none, "-99999999999999999999h": none, "1d": none, "s": none, "1e3s": none, "5 s": none,

		"Sun, 1 Mar 2026 12:00:30 GMT":                                  30 * s,
		"sun, 01 MAR 2026 12:00:30 gmt":                                 30 * s,
		"01 Mar 2026 12:00:30 GMT":                                      30 * s,
		"Sun, 01-Mar-2026 12:00:30 GMT":                                 30 * s,
		"Sun, 01 Mar 2026 06:30:30 -0530":                               30 * s,
		"Sun, 01 Mar 2026 13:00:30 +01:00":                              30 * s,
		"Sunday, 01-Mar-26 12:00:30 UTC":                                30 * s,
		"Sun, 01 Mar 2026 12:00:60 GMT":                                 60 * s,
		"Sun Mar  1 12:00:60 2026":                                      60 * s,
		"Sun Mar 01 12:00:30 2026":                                      30 * s,
		"Saturday, 01-Mar-70 12:00:00 GMT":                              year,
		"Sunday, 01-Mar-76 12:00:00 GMT":                                year,
		"Monday, 01-Mar-76 12:00:01 GMT":                                0,
		"Fri, 31 Dec 9999 23:59:59 GMT":                                 year,
		"Mon, 01 Jan 0001 00:00:00 GMT":                                 0,
		"Sun, 01 Mar 2026 12:60:00 GMT":                                 none,
		"Sun, 01 Mar 2026 12:00:61 GMT":                                 none,
		"Sun, 01 Mar 2026 12:00:30 CST":                                 none,
		"Sun, 01 Mar 2026 12:00:30":                                     none,
		"Sun, 01":                                                       none,
		"2026-03-01T12:00:30.25Z":                                       30*s + s/4,
		"2026-03-01t12:00:30z":                                          30 * s,
		"2026-03-01 12:00:30Z":                                          30 * s,
		"2026-03-01T12:00:60Z":                                          60 * s,
		"2026-03-01T13:02+01:00":                                        120 * s,
		"2026-03-01T13:00:30+0100":                                      30 * s,
		"2026-03-01T12:00:30":                                           none,
		"2026-03-01":                                                    none,
		"120,60":                                                        120 * s,
		"soon, , -1, 7":                                                 7 * s,
		"5, Sun, 01 Mar 2026 12:00:30 GMT":                              30 * s,
		"Sun, 01 Mar 2026 12:00:30 GMT, 45":                             45 * s,
		"Sun Mar  1 12:00:30 2026, 20s":                                 30 * s,
		"Sun, 01 Mar 2026 12:00:30 GMT, Sunday, 01-Mar-26 12:00:40 GMT": 40 * s,
	} {
		if got := orNone(hint.RetryAfter(response(503, "Retry-After: "+value), now)); got != want {
			t.Errorf("Retry-After %q: got %v, want %v", value, got, want)
		}
		if got := orNone(hint.Wait(response(200, "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: "+value), now)); got != want {
			t.Errorf("reset %q: got %v, want %v", value, got, want)
		}
	}
}

func TestMillisecondsArePlainDecimals(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"1.5": 1500 * time.Microsecond, "20, 300": 300 * time.Millisecond,
		"1772366401": 1772366401 * time.Millisecond, "5s": none, "1e3": none, "": none,
	} {
		if got := orNone(hint.Wait(response(429, "Retry-After-Ms: "+value), now)); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

func TestRetryAfterIgnoresOtherSources(t *testing.T) {
	resp := response(429, "Retry-After-Ms: 5", "X-RateLimit-Reset: 5")
	if got, ok := hint.RetryAfter(resp, now); ok {
		t.Errorf("got %v, want none", got)
	}
}

func TestAgeLeavesRetryAfterStanding(t *testing.T) {
	if got, _ := hint.Wait(response(429, "Age: 9", "Retry-After: 5"), now); got != 5*time.Second {
		t.Errorf("got %v, want 5s", got)
	}
}

func TestNoResponseSaysNothing(t *testing.T) {
	for _, resp := range []*http.Response{nil, {StatusCode: http.StatusTooManyRequests}} {
		if orNone(hint.Wait(resp, now)) != none || orNone(hint.RetryAfter(resp, now)) != none || hint.Quotas(resp, now) != nil {
			t.Errorf("found something in %v", resp)
		}
	}
}
