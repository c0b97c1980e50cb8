package gauntlet

import (
	"math"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

const ms = time.Millisecond

// atOnce is n calls to a server that is 100 ms away and takes 1 s for each.
func atOnce(n int, r rule) scenario {
	s := newDice(1, "test").server(n, r)
	s.hint, s.roundTrip, s.calls = trueHint, 100*ms, slices.Repeat([]call{{work: time.Second}}, n)
	return s
}

func TestTheIdealTimeAgreesWithArithmetic(t *testing.T) {
	sliding := rule{algorithm: allowance.SlidingWindow, limit: 10, period: 5 * time.Second}
	punishing, doubled, oneByOne := atOnce(30, sliding), atOnce(30, sliding), atOnce(30, sliding)
	punishing.rules[0].punitive = true
	doubled.change = change{time.Second, 2}
	oneByOne.workers = 1
	for name, c := range map[string]struct {
		scenario
		want time.Duration
	}{
		"fixed window":   {atOnce(30, rule{algorithm: allowance.FixedWindow, limit: 10, period: 5 * time.Second, offset: 4 * time.Second}), 7050 * ms},
		"sliding window": {atOnce(30, sliding), 11100 * ms},
		"token bucket":   {atOnce(30, rule{algorithm: allowance.TokenBucket, limit: 10, burst: 5, period: time.Second}), 3600 * ms},
		"in flight":      {atOnce(30, atATime(10)), 3100 * ms},
		"punitive":       {punishing, 11100 * ms},
		"doubled":        {doubled, 6100 * ms},
		"one by one":     {oneByOne, 33 * time.Second},
	} {
		if got := c.ideal().finish.Round(ms); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestARudeClientIsScoredAsOne(t *testing.T) {
	twiceAtOnce := func(s Setup) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if resp, err := s.Base.RoundTrip(req); err != nil || resp.StatusCode == http.StatusOK {
				return resp, err
			}
			return s.Base.RoundTrip(req)
		})
	}
	f := Family{draw: func(dice) scenario {
		return atOnce(40, rule{algorithm: allowance.SlidingWindow, limit: 10, period: 3300 * ms})
	}}
	got := f.Play(t, 1, 2, twiceAtOnce)[0]
	if got.Lost != 75 || got.Excess != 75 || got.Waste != 75 || got.Early != 60 || math.Abs(got.Time-0.1) > 0.005 {
		t.Errorf("got %+v", got)
	}
}

func TestAClientThatGivesUpOrDawdlesDoesHarm(t *testing.T) {
	s := atOnce(200, atATime(1))
	plain := result{finish: 5 * time.Second}
	for got, want := range map[result][3]int{
		{lost: 8, finish: 30 * time.Second}: {0, 0, 0},
		{lost: 9}:                           {1, 0, 0},
		{lost: 33}:                          {1, 1, 0},
		{finish: 31 * time.Second}:          {0, 0, 1},
	} {
		var h Harm
		h.add(s, got, plain)
		if [3]int{h.Loses, h.Badly, h.Slower} != want {
			t.Errorf("%+v is judged as %+v", got, h)
		}
	}
}

func TestARefusalStatesTheLimitInEachStyle(t *testing.T) {
	for style, want := range map[quotaStyle]map[string]string{
		noQuota:      {"Retry-After": "3", "X-RateLimit-Limit": ""},
		resetAsDelay: {"X-RateLimit-Limit": "2", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3"},
		resetAsTime:  {"Date": "Sat, 28 Feb 2026 23:58:30 GMT", "X-RateLimit-Reset": "1772323113"},
		ietf:         {"RateLimit-Policy": `"per-5s";q=2;w=5`, "RateLimit": `"per-5s";r=0;t=3`},
		openAI:       {"X-RateLimit-Remaining-Requests": "0", "X-RateLimit-Reset-Requests": "2.5s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := atOnce(3, rule{algorithm: allowance.TokenBucket, limit: 2, burst: 2, period: 5 * time.Second})
			s.quota = style
			time.Sleep(time.Until(startOfRun))
			server := s.newServer()
			server.answer(server.depart(0))
			server.answer(server.depart(1))
			header, accepted := server.answer(server.depart(2))
			for name, value := range want {
				if accepted || header.Get(name) != value {
					t.Errorf("accepted is %v and %s is %q, want a refusal and %q", accepted, name, header.Get(name), value)
				}
			}
		})
	}
}
