package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

// The server is well, then down, and then well again, while the calls keep coming.
const (
	wellBefore   = 2 * time.Second
	outageLength = 30 * time.Second
	blipLength   = 500 * time.Millisecond
	wellAfter    = 5 * time.Second

	// No reply comes at the instant when a call starts, as chance would decide their order.
	outageLatency = latency - callGap/2
)

// likeBide has bide's attempts and backoff.
func likeBide() retrypolicy.Builder[*http.Response] {
	return failsafeRetries(bide.DefaultMaxFailures, bide.DefaultInitialDelay, bide.DefaultMaxDelay)
}

// failsafeBreaker has the settings that are nearest to bide's defaults.
var failsafeBreaker = viaFailsafe(func() policies {
	breaker := circuitbreaker.NewBuilder[*http.Response]().
		HandleIf(func(resp *http.Response, err error) bool { return err != nil || resp.StatusCode >= 500 }).
		WithFailureThresholdRatio(11, 20).WithSuccessThreshold(1).WithDelay(time.Second)
	return policies{likeBide().Build(), breaker.Build()}
})

var outageContenders = []contender{
	plainBide,
	plainRetryable,
	{"failsafe-go (budget)", viaFailsafe(func() policies { return policies{likeBide().WithBudget(budget.New()).Build()} })},
	{"bide (breaker)", viaBide(nil, gate.Breaker())},
	{"failsafe-go (breaker)", failsafeBreaker},
}

// An incident is what one contender made of a server that was down for a while.
type incident struct {
	lost     int
	requests int           // while it was down
	recovery time.Duration // from its return until no new call is lost
}

func outageSection(t *testing.T) report {
	rows := [][]string{{"Library", "Requests in the outage", "Recovery", "Calls lost in the blip"}}
	for _, c := range outageContenders {
		outage, blip := runIncident(t, c.connect, outageLength), runIncident(t, c.connect, blipLength)
		rows = append(rows, []string{c.name, fmt.Sprint(outage.requests), fmt.Sprintf("%.1f s", outage.recovery.Seconds()), fmt.Sprint(blip.lost)})
	}
	return report{markdown: table(1, rows)}
}

// runIncident sends steady traffic, in virtual time, to a server that answers a bare 503 for length.
func runIncident(t *testing.T, connect connector, length time.Duration) (i incident) {
	synctest.Test(t, func(*testing.T) {
		var requests atomic.Int64
		start, back := time.Now(), wellBefore+length
		s := inMemory(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if now := time.Since(start); now >= wellBefore && now < back {
				requests.Add(1)
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			time.Sleep(outageLatency)
		}))
		calls := crowd{int((back + wellAfter) / callGap), callGap}.run(s, connect)
		i = incident{calls.lost, int(requests.Load()), max(calls.lastLoss-back, 0)}
	})
	return i
}
