package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutageCountsEachLibrarysAttempts(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// Too few callers to spend a budget or trip a breaker.
		few := crowd{callers: 3, gap: time.Millisecond}
		outages := runOutages(t.Context(), inMemory, few)
		defaults := map[string]float64{libBide: 3, libRetryable: 5, libFailsafe: 3, libAzcore: 4}
		for _, o := range outages {
			want, ends := defaults[o.library]
			if strings.HasPrefix(o.setup, likeBide.name) {
				want, ends = 3, true
			}
			if ends && o.down.sends != want || ends != (o.down.abandoned == 0) || o.down.lost() != few.callers {
				t.Errorf("%v in the outage: %+v", o.entry, o.down)
			}
		}
		// With no delay, failsafe-go's attempts all fall inside the blip.
		if text := outageReport(outages).markdown; !strings.Contains(text, "| failsafe-go | defaults | 3.00 | 0.1 s | 3 | 3.00 |") {
			t.Errorf("got:\n%s", text)
		}
	})
}
