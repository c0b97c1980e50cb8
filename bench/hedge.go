package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/bide-go/bide"
)

const (
	hedgeCalls = 3000
	hedgeAfter = 2 * latency
	slowReply  = time.Second

	fewSlow, allSlow = 0.03, 1.0 // shares of the replies
)

var (
	bideHedge     = viaBide(must(bide.NewPolicy(bide.Hedge(hedgeAfter))))
	failsafeHedge = viaFailsafe(func() policies { return policies{hedgepolicy.NewWithDelay[*http.Response](hedgeAfter)} })
)

// A tail is what one contender made of a server with slow replies.
type tail struct {
	p99   time.Duration
	extra float64 // requests beyond one for each call, in 100
}

func hedgeSection(t *testing.T) report {
	rows := [][]string{{"Library", "3% slow: p99", "Extra requests", "All slow: extra requests"}}
	for _, c := range []contender{{"no hedging", viaStandard}, {"bide", bideHedge}, {"failsafe-go", failsafeHedge}} {
		few, all := runTail(t, c.connect, fewSlow), runTail(t, c.connect, allSlow)
		rows = append(rows, []string{c.name, few.p99.String(), fmt.Sprintf("%.1f%%", few.extra), fmt.Sprintf("%.1f%%", all.extra)})
	}
	return report{markdown: table(1, rows)}
}

// runTail sends steady traffic, in virtual time, to a server that is slow for a random share of its requests.
func runTail(t *testing.T, connect connector, slow float64) (result tail) {
	synctest.Test(t, func(t *testing.T) {
		luck := rand.New(rand.NewPCG(1, 2))
		takes := make(chan time.Duration, 2*hedgeCalls)
		for range cap(takes) {
			if luck.Float64() < slow {
				takes <- slowReply
			} else {
				takes <- latency
			}
		}
		var requests atomic.Int64
		calls := crowd{hedgeCalls, callGap}.run(inMemory(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			_ = sleep(r.Context(), <-takes) // the loser of a hedge leaves early
		})), connect)
		if calls.lost > 0 {
			t.Fatalf("%d calls failed, so their times mean nothing", calls.lost)
		}
		result.p99 = time.Duration(calls.durations.quantile(0.99)).Round(time.Millisecond)
		result.extra = 100 * float64(requests.Load()-hedgeCalls) / hedgeCalls
	})
	return result
}
