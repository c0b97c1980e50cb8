package loop_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/loop"
)

const (
	ms   = time.Millisecond
	sec  = time.Second
	ever = time.Duration(math.MaxInt64)
)

// These are the worked values of docs/policy.md.
func TestJitterSpansItsBand(t *testing.T) {
	for _, tt := range []struct {
		retry     int
		hint      time.Duration
		capHints  bool
		low, high time.Duration
	}{
		{1, 0, false, 180 * ms, 220 * ms},
		{2, 0, false, 360 * ms, 440 * ms},
		{6, 0, false, 5760 * ms, 7040 * ms},
		{7, 0, false, 7200 * ms, 8 * sec},
		{math.MaxInt, 0, false, 7200 * ms, 8 * sec},
		{1, 100 * ms, false, 180 * ms, 220 * ms},
		{1, 5 * sec, false, 5 * sec, 5500 * ms},
		{1, 41 * sec, false, 41 * sec, 43 * sec},
		{1, 41 * sec, true, 7200 * ms, 8 * sec},
		{1, 7900 * ms, true, 7900 * ms, 8 * sec},
		{1, 8 * sec, true, 8 * sec, 8 * sec},
	} {
		r := loop.Rules{InitialDelay: 200 * ms, MaxDelay: 8 * sec, Multiplier: 2, Jitter: 0.2, CapHints: tt.capHints}
		for random, want := range map[float64]time.Duration{0: tt.low, 0.5: (tt.low + tt.high) / 2, math.Nextafter(1, 0): tt.high} {
			if got := r.Wait(tt.retry, tt.hint, random).Duration(); got.Round(time.Microsecond) != want {
				t.Errorf("%+v at %v: got %v, want %v", tt, random, got, want)
			}
		}
	}
}

func TestFitDropsJitterBeforeItGivesUp(t *testing.T) {
	hinted := loop.Wait{Backoff: sec, Unspread: sec, Hint: 11 * sec, Floor: 10 * sec}
	plain := loop.Wait{Backoff: 1100 * ms, Unspread: sec}
	for name, tt := range map[string]struct {
		wait                loop.Wait
		maxWait, toDeadline time.Duration
		want                time.Duration
		reason              loop.Reason
	}{
		"all fits":                      {hinted, 11 * sec, 11*sec + 1, 11 * sec, ""},
		"jitter over MaxWait":           {hinted, 10 * sec, ever, 10 * sec, ""},
		"jitter reaches the deadline":   {hinted, ever, 11 * sec, 10 * sec, ""},
		"hint over MaxWait":             {hinted, 10*sec - 1, ever, 0, loop.WaitTooLong},
		"hint reaches the deadline":     {hinted, ever, 10 * sec, 0, loop.Deadline},
		"backoff's jitter is too late":  {plain, ever, 1050 * ms, sec, ""},
		"backoff reaches the deadline":  {plain, ever, sec, 0, loop.Deadline},
		"backoff after MaxWait overran": {plain, -ms, ever, 1100 * ms, ""},
	} {
		got, reason := tt.wait.Fit(tt.maxWait, tt.toDeadline)
		if reason != tt.reason || reason == "" && got.Duration() != tt.want {
			t.Errorf("%s: got %v, %q; want %v, %q", name, got.Duration(), reason, tt.want, tt.reason)
		}
	}
}

func TestNoWaitIsUnderItsHintAndNoBackoffOverTheCap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	// Every order of magnitude is as likely as the next, and so is each extreme.
	upTo := func(most int64) int64 {
		return pick(rng, 0, most, rng.Int64N(most)>>rng.IntN(63), rng.Int64N(most)>>rng.IntN(63))
	}
	setting := func() time.Duration { return time.Duration(upTo(int64(loop.LongestDelay))) }

	for range 200_000 {
		a, b := setting(), setting()
		r := loop.Rules{
			InitialDelay: min(a, b), MaxDelay: max(a, b), CapHints: pick(rng, false, true),
			Multiplier: pick(rng, 1, 2, 1+rng.ExpFloat64(), math.MaxFloat64), Jitter: pick(rng, 0, 1, rng.Float64()),
		}
		retry := 1 + int(upTo(math.MaxInt-1))
		hint := pick(rng, setting(), setting(), r.MaxDelay, ever, -ever)
		w := r.Wait(retry, hint, pick(rng, 0, rng.Float64(), math.Nextafter(1, 0)))
		maxWait, toDeadline := setting(), pick(rng, setting(), ever)
		fitted, reason := w.Fit(maxWait, toDeadline)

		check := func(property string, holds bool) {
			if !holds {
				t.Fatalf("not so that %s: %+v, retry %d, hint %v: %+v, fitted into %v and %v as %+v",
					property, r, retry, hint, w, maxWait, toDeadline, fitted)
			}
		}
		asked := min(max(hint, 0), loop.LongestDelay)
		for _, w := range []loop.Wait{w, fitted} {
			check("the backoff is from 0 to the cap", 0 <= w.Backoff && w.Backoff <= r.MaxDelay)
			check("the hint is a floor", w.Duration() >= asked || r.CapHints && hint > r.MaxDelay)
			check("jitter adds 2 s at most to a hint", w.Hint <= asked+2*sec)
			check("a capped wait is under the cap", !r.CapHints || w.Duration() <= r.MaxDelay)
		}
		check("the backoff never shrinks", w.Unspread <= r.Wait(max(retry, retry+1), 0, 0).Unspread)
		check("a wait that is kept fits", reason != "" || fitted.Hint <= maxWait && fitted.Duration() < toDeadline)
		check("jitter ends no call", reason == "" || w.Floor > maxWait || max(w.Floor, w.Unspread) >= toDeadline)
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }
