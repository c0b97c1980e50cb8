package callflags_test

import (
	"testing"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/setting"
)

type declared struct {
	n   int
	per time.Duration
}

func parseRate(text string) (r declared, err error) {
	r.n, r.per, err = setting.ParseRate(text)
	return r, err
}

var goodRates = map[string]declared{
	"20/s": {20, time.Second}, "100/m": {100, time.Minute}, "100/min": {100, time.Minute}, "5000/h": {5000, time.Hour},
	"20/2s": {20, 2 * time.Second}, " 20 / 2 Sec ": {20, 2 * time.Second}, "1/DAY": {1, day}, "9/15 minutes": {9, 15 * time.Minute},
	"1/1.5 s": {1, 1500 * time.Millisecond}, "3/1h30m": {3, 90 * time.Minute}, "1/250ms": {1, 250 * time.Millisecond},
	"1/365d": {1, longestPeriod},
}

var badRates = []string{
	"", "20", "20/", "/s", "0/s", "-1/s", "0.5/s", "1,000/h", "1 0/s", "20/0s", "20/0", "20/-1s", "20/2", "20/1 0s", "20/month",
	"20/s/s", "1/366d", "1/213504d", "99999999999999999999/s",
}

const (
	day           = 24 * time.Hour
	longestPeriod = 365 * day
)

func TestRateIsReadAsPeopleWriteIt(t *testing.T) {
	for text, want := range goodRates {
		if got, err := parseRate(text); err != nil || got != want {
			t.Errorf("%q: %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range badRates {
		if got, err := parseRate(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzRate(f *testing.F) {
	for text := range goodRates {
		f.Add(text)
	}
	for _, text := range badRates {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRate(text)
		if err != nil {
			return
		}
		if _, err := gate.New(gate.Rate(r.n, r.per)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	})
}
