package bidehttp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
)

func ExampleConfig() {
	file := []byte(`
retry:
  max_failures: 5
  attempt_timeout: 10s
gate:
  rate: 20/s
  breaker: true
idle_timeout: 30s
`)
	var config bidehttp.Config
	if err := yaml.Unmarshal(file, &config); err != nil {
		log.Panic(err)
	}
	transport, err := config.Transport()
	fmt.Println(*transport.Policy.Config().MaxFailures, transport.IdleTimeout, err)
	// Output: 5 30s <nil>
}

// steadyStatus answers every request with itself.
type steadyStatus int

func (s steadyStatus) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(s), Body: http.NoBody}, nil
}

func TestEachSettingOfAFileTakesEffect(t *testing.T) {
	const quick = "retry: {max_failures: 5, initial_delay: 0}\n"
	for _, c := range []struct {
		file     string
		status   int
		reason   bide.Reason // of the fourth call
		atLeast  time.Duration
		attempts int
	}{
		{"gate: {rate: 1 / Minute}", 200, "", 3 * time.Minute, 1},
		{"gate: {cost_rate: 3/min}", 200, "", time.Minute, 1},
		{quick + "gate: {no_budget: true}", 502, bide.AttemptsSpent, 0, 5},
		{quick + "gate: {budget: 1}", 502, bide.BudgetSpent, 0, 1},
		{quick + "gate: {breaker: true, open_at: [2, 3], probe_every: 1h}", 502, bide.BreakerOpen, 0, 0},
		{"retry: {max_attempts: 2}\nthrottle_statuses: [418]", 418, bide.AttemptsSpent, 0, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			var config bidehttp.Config
			if err := yaml.Unmarshal([]byte(c.file), &config); err != nil {
				t.Fatal(err)
			}
			var last bide.Event
			config.Retry, _ = config.Retry.With(bide.OnEvent(func(_ context.Context, e bide.Event) { last = e }))
			transport, err := config.Transport()
			if err != nil {
				t.Fatal(err)
			}
			transport.Base = steadyStatus(c.status)
			began := time.Now()
			for range 4 {
				if resp, err := (&http.Client{Transport: transport}).Get("http://api.test/"); err == nil {
					resp.Body.Close()
				}
			}
			if took := time.Since(began); last.Reason != c.reason || last.Attempt != c.attempts || took < c.atLeast {
				t.Errorf("%q: after %v, %+v", c.file, took, last)
			}
		})
	}
}

func TestABadFileIsRefusedWithItsKey(t *testing.T) {
	for file, want := range map[string]string{
		`{"rate": "20/s"}`:                                  `unknown field "rate"`,
		`{"gate": {"rates": "20/s"}}`:                       `unknown field "rates"`,
		`{"gate": {"rate": 20}}`:                            "rate must be text with a unit",
		`{"gate": {"cost_rate": "20"}}`:                     `cost_rate "20": needs a count and a period`,
		`{"gate": {"max_in_flight": 0}}`:                    "MaxInFlight(0)",
		`{"gate": {"budget": 5, "no_budget": true}}`:        "budget cannot go with no_budget",
		`{"gate": {"open_at": [1, 2]}}`:                     "need breaker to be true",
		`{"gate": {"breaker": true, "open_at": [1]}}`:       "open_at needs two numbers",
		`{"gate": {"breaker": true, "probe_every": "ten"}}`: "probe_every",
		`{"gate": true}`:                                    "needs keys with values",
		`{"retry": {"total_timeout": 5}}`:                   "total_timeout",
		`{"idle_timeout": "-1s"}`:                           "idle_timeout",
		`{"throttle_statuses": [200]}`:                      "from 400 to 599",
	} {
		for _, decode := range []func([]byte, any) error{json.Unmarshal, yaml.Unmarshal} {
			if err := decode([]byte(file), new(bidehttp.Config)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %q", file, err, want)
			}
		}
	}
}
