package bide_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bide-go/bide"
)

var formats = map[string]struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}{"JSON": {json.Marshal, json.Unmarshal}, "YAML": {yaml.Marshal, yaml.Unmarshal}}

func TestAPolicySurvivesARoundTrip(t *testing.T) {
	const backoff = "initial_delay=200ms max_delay=8s multiplier=2 jitter=0.2"
	for want, options := range map[string][]bide.Option{
		"max_failures=3 " + backoff + " max_wait=5m0s":                        nil,
		"max_attempts=7 " + backoff + " max_wait=5m0s hedge=50ms":             {bide.MaxAttempts(7), bide.Hedge(50 * time.Millisecond)},
		"forever=true " + backoff + " healthy_after=1m0s":                     {bide.Forever(), bide.HealthyAfter(time.Minute)},
		"forever=true " + backoff + " max_wait=5m0s hedge_at_percentile=99.5": {bide.Forever(), bide.MaxWait(5 * time.Minute), bide.HedgeAtPercentile(99.5)},
		"max_failures=3 " + backoff + " max_wait=5m0s total_timeout=1h0m0s":   {bide.MaxWait(5 * time.Minute), bide.TotalTimeout(time.Hour)},
		"max_failures=2 max_attempts=9 initial_delay=0s max_delay=0s multiplier=1 jitter=0 max_wait=0s attempt_timeout=1.5µs cap_hints=true": {
			bide.MaxFailures(2), bide.MaxAttempts(9), bide.MaxDelay(0), bide.Multiplier(1), bide.Jitter(0), bide.MaxWait(0), bide.AttemptTimeout(1500), bide.CapHints(),
		},
	} {
		policy, _ := bide.NewPolicy(options...)
		expect(t, "printed", policy.String(), want)
		type file struct {
			Config  bide.Config
			Pointer *bide.Policy
			Value   bide.Policy
		}
		for name, format := range formats {
			var read file
			text, err := format.marshal(file{policy.Config(), policy, *policy})
			err = errors.Join(err, format.unmarshal(text, &read))
			built, badConfig := read.Config.Policy()
			if err := errors.Join(err, badConfig); err != nil {
				t.Fatalf("%s: %v in\n%s", name, err, text)
			}
			for _, got := range []*bide.Policy{built, read.Pointer, &read.Value} {
				if !reflect.DeepEqual(got.Config(), policy.Config()) {
					t.Errorf("%s: got %v, want %v from\n%s", name, got, policy, text)
				}
			}
		}
	}
	expect(t, "the nil policy", (*bide.Policy)(nil).String(), "max_failures=3 "+backoff+" max_wait=5m0s")
}

func TestAMaxWaitFromAFileAddsUpEvenIfItIsTheDefault(t *testing.T) {
	inBothForms(t, "5m", func(t *testing.T, run form) {
		var policy bide.Policy
		expect(t, "error", yaml.Unmarshal([]byte("max_wait: 5m\ntotal_timeout: 1h"), &policy), nil)
		_, err := run(&bide.Retrier[int]{Policy: &policy}, t.Context(), takes(0, bide.NotReady(time.Minute)))
		expect(t, "reason", endingOf(t, err).Reason, bide.WaitTooLong)
	})
}

// These texts are JSON, and so YAML too.
func TestABadSettingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"max_atempts": 5}`:                         `unknown field "max_atempts"`,
		`{"retry": {"max_attempts": 5}}`:             `unknown field "retry"`,
		`{"max_attempts": 0}`:                        "MaxAttempts(0): must be at least 1",
		`{"max_failures": 2.5}`:                      "max_failures must be a whole number, not 2.5",
		`{"jitter": "20%"}`:                          `jitter must be a number, not "20%"`,
		`{"forever": "yes"}`:                         `forever must be true or false, not "yes"`,
		`{"multiplier": 0}`:                          "Multiplier(0)",
		`{"jitter": 20}`:                             "Jitter(20)",
		`{"total_timeout": 30}`:                      `total_timeout: "30" is no duration: give a number and its unit`,
		`{"max_wait": "1 day"}`:                      `"1 day" is no duration`,
		`{"max_wait": "1 5s"}`:                       `"1 5s" is no duration`,
		`{"hedge": "-1s"}`:                           "Hedge(-1s)",
		`{"hedge_at_percentile": 0.95}`:              "must be from 50 to under 100",
		`{"hedge": "1s", "hedge_at_percentile": 95}`: "hedge cannot go with",
		`{"forever": true, "max_attempts": 5}`:       "forever cannot go with",
		`[5]`:                                        "needs keys with values, not [5]",
	} {
		for name, format := range formats {
			if err := format.unmarshal([]byte(text), new(bide.Policy)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s as %s: got %v, want %q", text, name, err, want)
			}
		}
	}
}

func TestSettingsMayBeTypedLoosely(t *testing.T) {
	var policy bide.Policy
	err := yaml.Unmarshal([]byte("\ufeff# retries\r\nMax_Failures: 5 \r\n\r\ninitial_delay: 0\r\ntotal_timeout: 1M 30 s\r\nhedge:\r\n"), &policy)
	expect(t, "error", err, nil)
	expect(t, "policy", policy.String(), "max_failures=5 initial_delay=0s max_delay=8s multiplier=2 jitter=0.2 max_wait=5m0s total_timeout=1m30s")
}

func TestDecodingKeepsWhatTheFileLeavesOut(t *testing.T) {
	for name, format := range formats {
		events := 0
		policy := exactPolicy(t, bide.MaxDelay(0), bide.OnEvent(func(context.Context, bide.Event) { events++ }))
		expect(t, name, format.unmarshal([]byte(`{"max_attempts": 4}`), policy), nil)
		_, err := bide.DoValue(t.Context(), policy, takes(0, errDown))
		expectAll(t, "attempts, events and wait", []int{endingOf(t, err).Attempts, events, int(*policy.Config().MaxDelay)}, []int{4, 8, 0})
	}
}

func TestAFileCanSwitchOffWhatTheCodeSwitchedOn(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                     "forever=true, cap_hints=true, max_failures=false",
		`{"forever": false, "cap_hints": false}`: "forever=false, cap_hints=false, max_failures=true",
		`{"forever": false, "max_attempts": 9}`:  "forever=false, cap_hints=true, max_failures=false",
	} {
		policy := exactPolicy(t, bide.Forever(), bide.CapHints())
		expect(t, "error", json.Unmarshal([]byte(text), policy), nil)
		c := policy.Config()
		expect(t, text, fmt.Sprintf("forever=%v, cap_hints=%v, max_failures=%v", c.Forever, c.CapHints, c.MaxFailures != nil), want)
	}
}
