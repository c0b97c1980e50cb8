package main

import (
	"testing"
	"time"

	"github.com/bide-go/bide/gate"
)

func TestAnIncidentAgreesWithArithmetic(t *testing.T) {
	t.Parallel()
	if got := runIncident(t, viaStandard, time.Second); got.requests != 100 || got.lost != 100 || got.recovery != 0 {
		t.Errorf("with no retries: %d requests, %d calls lost, recovery in %v", got.requests, got.lost, got.recovery)
	}
}

func TestBideNeitherMultipliesAnOutageNorLosesCallsInABlip(t *testing.T) {
	t.Parallel()
	const calls = int(outageLength / callGap)
	if got := runIncident(t, viaBide(nil), outageLength); got.requests > calls*11/10 {
		t.Errorf("%d calls made %d requests", calls, got.requests)
	}
	if got := runIncident(t, viaBide(nil), blipLength); got.lost > 0 {
		t.Errorf("the blip lost %d calls", got.lost)
	}
}

// bide counts the second between probes from when one leaves, and failsafe-go from its
// answer. So at its defaults bide fits one more probe into the outage.
func TestTheBreakerSparesAServerAsFailsafesDoes(t *testing.T) {
	t.Parallel()
	theirs := runIncident(t, failsafeBreaker, outageLength)
	for name, c := range map[string]struct {
		connect connector
		most    int
	}{
		"with probes as far apart": {viaBide(nil, gate.Breaker(gate.ProbeEvery(time.Second+outageLatency))), theirs.requests},
		"at its defaults":          {viaBide(nil, gate.Breaker()), theirs.requests + 1},
	} {
		if ours := runIncident(t, c.connect, outageLength); ours.requests > c.most || ours.recovery > 3*time.Second {
			t.Errorf("%s, bide sent %d requests and recovered in %v; failsafe-go sent %d", name, ours.requests, ours.recovery, theirs.requests)
		}
	}
}
