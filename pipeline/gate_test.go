package pipeline_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/pipeline"
)

func TestAHerdGetsThroughALimit(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Second, Style: bidetest.XRateLimit})
		p := build(serve(t, limiter), pipeline.Retry(nil), pipeline.CheckStatus(), bearerStep())
		for _, got := range herd(100, func(int) result { return get(t.Context(), p) }) {
			got.want(t, 200)
		}
	})
}

func TestTheIdentityIsTheGateKey(t *testing.T) {
	for name, c := range map[string]struct {
		first, second string // identities
		key           string // the second caller's own
		held          bool
	}{
		"one identity":         {first: "alice", second: "alice", held: true},
		"two identities":       {first: "alice", second: "bob"},
		"two unnamed steps":    {},
		"the caller's own key": {first: "alice", second: "alice", key: "search"},
	} {
		for _, gateKey := range []func(*http.Request) string{nil, func(*http.Request) string { return "named" }} {
			t.Run(name, func(t *testing.T) {
				inBothStyles(t, func(t *testing.T, build style) {
					// The quota is spent by the token t2, and the second caller sends another.
					_, base := script(t, reply(401), reply(200, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "60"), reply(200))
					g := new(gate.Gate)
					retry := pipeline.Retry(&bidehttp.Transport{Gate: g, GateKey: gateKey, Policy: policy(bide.Jitter(0))})
					get(t.Context(), build(base, retry, pipeline.Bearer(c.first, new(counter).token))).want(t, 200)

					start := time.Now()
					other := pipeline.Bearer(c.second, func(context.Context) (string, error) { return "other", nil })
					get(bidehttp.WithGateKey(t.Context(), c.key), build(base, retry, other)).want(t, 200)
					if wait := time.Since(start); c.held != (wait > 0) {
						t.Errorf("the second caller's first send waited %v", wait)
					}
					if states := fmt.Sprint(g.Snapshot()); strings.Contains(states, "alice") {
						t.Errorf("the identity shows in %s", states)
					}
				})
			})
		}
	}
}

func TestAnExtendedPipelineSharesTheGate(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		_, base := script(t, reply(200, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "60"), reply(200))
		p := build(base, pipeline.Retry(nil), bearerStep())
		start := time.Now()
		get(t.Context(), p).want(t, 200)
		get(t.Context(), must(p.With(pipeline.CheckStatus()))).want(t, 200)
		if time.Since(start) == 0 {
			t.Error("the second call did not wait for the spent quota")
		}
	})
}
