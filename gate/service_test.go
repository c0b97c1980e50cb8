package gate_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// blip refuses everything for 200 ms, from the given time, and is healthy otherwise.
func blip(from time.Time) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if since := time.Since(from); since >= 0 && since < 200*time.Millisecond {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

// serviceTraffic makes 50 calls a second with a timeout of 2 s each, whether or not
// earlier ones have ended. The results are in the order that the calls began.
func serviceTraffic(ctx context.Context, client *http.Client, url string, seconds int) results {
	all := make(results, 50*seconds)
	tick := time.NewTicker(time.Second / 50)
	defer tick.Stop()
	var wg sync.WaitGroup
	for i := range all {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			all[i] = get(ctx, client, url)
		})
		<-tick.C
	}
	wg.Wait()
	return all
}

// cutOff ends a request at its deadline, as a real transport does.
type cutOff struct{ http.RoundTripper }

func (c cutOff) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.RoundTripper.RoundTrip(req)
	if req.Context().Err() != nil {
		return nil, req.Context().Err()
	}
	return resp, err
}

func TestServiceRecoversFromABlip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &http.Client{Transport: &bidehttp.Transport{Base: cutOff{newNetwork(blip(time.Now().Add(time.Second)), rtt)}}}
		all := serviceTraffic(t.Context(), client, host, 60)
		atLeast(t, "succeeded %, from 3 s after the blip", all[50*4+10:].percentOK(), 99)
	})
}

// If the probe is always the call with no time left, no answer ever ends the pause.
func TestServiceRecoversWhenAnswersTakeMuchOfTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		server := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if since := time.Since(start); since > time.Second && since < 5*time.Second {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		client := &http.Client{Transport: &bidehttp.Transport{Base: cutOff{newNetwork(server, 600*time.Millisecond)}}}
		all := serviceTraffic(t.Context(), client, host, 60)
		atLeast(t, "succeeded %, from 3 s after the blip", all[50*8:].percentOK(), 99)
	})
}

func TestServiceRecoversFromABlipOnRealSockets(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	refuse := blip(time.Now().Add(time.Second))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse.ServeHTTP(w, r)
		time.Sleep(100 * time.Millisecond)
	}))
	defer server.Close()
	client := bidehttp.NewClient(nil)
	defer client.CloseIdleConnections()
	all := serviceTraffic(t.Context(), client, server.URL, 8)
	t.Logf("%.1f%% of all calls succeeded", all.percentOK())
	atLeast(t, "succeeded %, from 3 s after the blip", all[50*4+10:].percentOK(), 99)
}

func TestCallThatCannotFinishLeavesItsSlotToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(bidetest.NewScript(), 500*time.Millisecond)
		client := net.client(newGate(t, gate.Rate(1, time.Second)), nil)
		get(t.Context(), client, host) // the next slot is about 550 ms after its answer
		ctx, cancel := context.WithTimeout(t.Context(), 800*time.Millisecond)
		defer cancel()
		if r := get(ctx, client, host); !errors.Is(r.err, context.DeadlineExceeded) || r.took > 0 || net.sends.Load() != 1 {
			t.Errorf("got %v after %v and %d sends, want it to end at once and unsent", r.err, r.took, net.sends.Load())
		}
		atMost(t, "the next call queued", get(t.Context(), client, host).report.Queued, 700*time.Millisecond)
	})
}

func TestCallHeldOnAGuessIsSentAtItsLastMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewScript(bidetest.Reply{Status: 429})
		net := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.ServeHTTP(w, r) }), rtt)
		client := net.client(nil, newPolicy(t, bide.MaxWait(time.Minute)))
		herd{callers: 30}.run(t.Context(), client) // the probes are far apart by now
		server = bidetest.NewScript()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if r := get(ctx, client, host+"/items/1"); !r.ok() {
			t.Errorf("got %d, %v", r.status, r.err)
		}
	})
}
