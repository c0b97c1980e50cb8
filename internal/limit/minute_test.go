package limit

import (
	"math"
	"testing"
	"time"
)

// minuteRig plays sends of estimated cost against one quota.
type minuteRig struct {
	q   *Quota
	now Time
}

func newMinuteRig() *minuteRig { return &minuteRig{&Quota{timing: new(Timing)}, Start} }

func (r *minuteRig) send(tokens int) Send {
	s := Send{At: r.now, Load: Cost{1, tokens, tokens, tokens}.Load(), Estimated: true}
	r.q.Sent(&s)
	return s
}

func (r *minuteRig) reply(s Send, stated ...Reading) {
	r.q.Landed(r.now, &Reply{Send: s, Outcome: Succeeded, Quotas: stated})
}

func (r *minuteRig) wait(tokens int) time.Duration {
	return max(r.q.Next(r.now, Cost{1, tokens, tokens, tokens}.Load()).Until.Sub(r.now), 0).Round(time.Millisecond)
}

// perMinute reads as a bucket that refills 1,000 in a second.
func perMinute(name string, unit Unit, left int) Reading {
	return Reading{Name: name, Unit: unit, Limit: 60_000, Remaining: left, Reset: time.Duration(60_000-left) * time.Millisecond}
}

func TestOneReadingShowsAMinuteBucket(t *testing.T) {
	for name, c := range map[string]struct {
		reading Reading
		took    time.Duration
		want    bool
	}{
		"OpenAI":                   {Reading{Unit: Tokens, Limit: 30_000, Remaining: 29_250, Reset: 1500 * time.Millisecond}, time.Minute, true},
		"Anthropic, at once":       {Reading{Unit: InputTokens, Limit: 40_000, Remaining: 20_000, Reset: 31 * time.Second, Coarse: true}, 0, true},
		"Anthropic, a slow answer": {Reading{Unit: InputTokens, Limit: 40_000, Remaining: 20_000, Coarse: true}, 40 * time.Second, true},
		"overdrawn output":         {Reading{Unit: OutputTokens, Limit: 8000, Reset: 90 * time.Second, Coarse: true}, 0, true},
		"a window":                 {Reading{Unit: Tokens, Limit: 30_000, Remaining: 29_250, Reset: time.Minute}, 0, false},
		"a day's bucket":           {Reading{Unit: Requests, Limit: 14_400, Remaining: 14_399, Reset: 6 * time.Second}, 0, false},
		"a second's bucket":        {Reading{Unit: Requests, Limit: 10, Remaining: 5, Reset: 500 * time.Millisecond}, 0, false},
		"no limit":                 {Reading{Unit: Tokens, Remaining: 5, Reset: time.Second}, 0, false},
	} {
		r := newMinuteRig()
		s := r.send(100)
		r.now = r.now.Add(c.took)
		if r.reply(s, c.reading); r.q.ledgers[0].minute.holds() != c.want {
			t.Errorf("%s: got %+v", name, r.q.ledgers[0].minute)
		}
	}
}

func TestAMinuteBucketKeepsAMarginForEstimates(t *testing.T) {
	r := newMinuteRig()
	r.reply(r.send(100), perMinute("tokens", Tokens, 5500))
	if got := r.wait(1000); got != 0 {
		t.Errorf("a send that fits waits %v", got)
	}
	// 13,000 for the send and 3,000 to spare, less the 5,500 that are there.
	if got := r.wait(10_000); got != 10500*time.Millisecond {
		t.Errorf("a larger one waits %v", got)
	}
	if got := r.wait(1e6); got != 54500*time.Millisecond {
		t.Errorf("one over the limit waits %v, want until the bucket is full", got)
	}
	if r.send(1000); r.wait(10_000) != 11800*time.Millisecond {
		t.Errorf("after an unanswered send it waits %v", r.wait(10_000))
	}
}

func TestAMinuteBucketLearnsTheServersCount(t *testing.T) {
	for _, scale := range []float64{0.1, 0.7, 1.3, 3} {
		r := newMinuteRig()
		for range 200 {
			r.reply(r.send(int(2000/scale)), perMinute("tokens", Tokens, 10_500))
			r.now = r.now.Add(2 * time.Second)
		}
		if got := r.q.ledgers[0].minute.scale(); math.Abs(got/scale-1) > 0.02 {
			t.Errorf("got %.3f, want %v", got, scale)
		}
	}
}

func TestARefillThatOverflowsIsNotTakenForCost(t *testing.T) {
	r := newMinuteRig()
	for range 100 {
		r.reply(r.send(100), perMinute("tokens", Tokens, 59_900))
		r.now = r.now.Add(10 * time.Second)
	}
	if got := r.q.ledgers[0].minute.scale(); got != 1 {
		t.Errorf("the scale is %v", got)
	}
}

func TestAQuotaThatRestatesOthersHoldsNobody(t *testing.T) {
	for limit, held := range map[int]bool{60_000: false, 120_000: false, 30_000: true} {
		r := newMinuteRig()
		r.reply(r.send(100), perMinute("input", InputTokens, 50_000), perMinute("output", OutputTokens, 50_000),
			Reading{Name: "tokens", Unit: Tokens, Limit: limit, Reset: time.Minute})
		if got := r.wait(1000); (got > 0) != held {
			t.Errorf("with a limit of %d, a send waits %v", limit, got)
		}
	}
}

func TestNoCallIsGivenUpOnAnEstimate(t *testing.T) {
	r := newMinuteRig()
	r.reply(r.send(100), perMinute("requests", Requests, 500), perMinute("tokens", Tokens, 500))
	if hold := r.q.Next(r.now, Load{Requests: 1, Tokens: 1e9}); hold.Until <= r.now || hold.Stated != 0 {
		t.Errorf("got %+v, want a hold that is no statement of the server's", hold)
	}
}
