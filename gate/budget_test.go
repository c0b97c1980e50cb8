package gate_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

// downFor answers 503 for a time from now.
func downFor(d time.Duration) http.Handler {
	until := time.Now().Add(d)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if time.Now().Before(until) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}

func TestOutageIsNotMultiplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder
		g, net := newGate(t), newNetwork(downFor(time.Minute), rtt)
		client := net.client(g, newPolicy(t, events.option()))
		all := herd{callers: 1000}.run(t.Context(), client)
		atMost(t, "sends", net.sends.Load(), 1115)
		atLeast(t, "waits for the budget", len(events.find(bide.EventWait, bide.CauseBudget)), 900)
		ours := 0
		for _, r := range all {
			atMost(t, "a call took", r.took, 3*time.Second)
			if r.status == 503 && r.report.Reason == bide.BudgetSpent && strings.Contains(r.report.Detail, "bide held") {
				ours++
			}
		}
		atLeast(t, "endings that say the refusal was ours", ours, 990)

		// Later calls are still sent once, and do not wait to be refused a retry.
		for _, r := range (herd{callers: 100}).run(t.Context(), client)[10:] {
			atLeast(t, "attempts", r.report.Attempts, 1)
		}
		atMost(t, "sends", net.sends.Load(), 1225)
		assertEmpty(t, g)
	})
}

func TestBlipLosesNoCall(t *testing.T) {
	for _, blip := range []time.Duration{250 * time.Millisecond, 600 * time.Millisecond} { // as long as the policy itself outlasts
		virtual(t, fmt.Sprint(blip), func(t *testing.T) {
			all := herd{callers: 500}.run(t.Context(), newNetwork(downFor(blip), rtt).client(nil, nil))
			atLeast(t, "succeeded %", all.percentOK(), 100)
		})
	}
}

func TestBudgetRecovers(t *testing.T) {
	for name, heal := range map[string]func(*testing.T, *http.Client){
		"with time":      func(*testing.T, *http.Client) { time.Sleep(100 * time.Second) },
		"with successes": func(t *testing.T, c *http.Client) { herd{callers: 100, each: 10}.run(t.Context(), c) },
	} {
		virtual(t, name, func(t *testing.T) {
			server := downFor(time.Hour)
			client := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.ServeHTTP(w, r) }), rtt).client(nil, nil)
			herd{callers: 300}.run(t.Context(), client)
			server = downFor(0)
			heal(t, client)
			server = downFor(time.Hour)
			for _, r := range (herd{callers: 45}).run(t.Context(), client) {
				if r.report.Reason != bide.AttemptsSpent || r.report.Queued > 0 {
					t.Fatalf("got %+v, want every attempt, with no queue", r.report)
				}
			}
		})
	}
}

func TestThrottlesDoNotDrawOnTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder
		client := newNetwork(shedder(2, ""), rtt).client(nil, newPolicy(t, events.option()))
		herd{callers: 100, each: 5}.run(t.Context(), client)
		atMost(t, "waits for the budget", len(events.find(bide.EventWait, bide.CauseBudget)), 0)
	})
}

// However large the crowd, the budget loses no call that its own policy would have saved.
func TestBudgetOnlyDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := newPolicy(t, bide.MaxAttempts(5), bide.InitialDelay(time.Second), bide.Jitter(0))
		net := newNetwork(downFor(14*time.Second), rtt)
		atLeast(t, "succeeded %", herd{callers: 800}.run(t.Context(), net.client(nil, policy)).percentOK(), 100)
		atMost(t, "sends", net.sends.Load(), 800*2+200)
	})
}

func TestBudgetCanBeSizedOrTurnedOff(t *testing.T) {
	for name, c := range map[string]struct {
		option      gate.Option
		least, most int64
	}{"small": {gate.Budget(10), 310, 320}, "large": {gate.Budget(400), 700, 720}, "off": {gate.NoBudget(), 900, 900}} {
		virtual(t, name, func(t *testing.T) {
			net := newNetwork(downFor(time.Hour), rtt)
			herd{callers: 300}.run(t.Context(), net.client(newGate(t, c.option), nil))
			atLeast(t, "sends", net.sends.Load(), c.least)
			atMost(t, "sends", net.sends.Load(), c.most)
		})
	}
	if _, err := gate.New(gate.Budget(0)); err == nil {
		t.Error("a budget of 0 was taken")
	}
}
