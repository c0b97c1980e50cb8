package bidehttp_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func TestOneCallCanFollowItsOwnPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(500)))
		client := s.client(&bidehttp.Transport{Policy: briskly(bide.MaxAttempts(7))})

		once := bidehttp.WithPolicy(t.Context(), briskly(bide.MaxAttempts(1)))
		complete(client, requestOf(once, "GET", s.url, nil)).want(t, 500, bide.AttemptsSpent, 1)
		complete(client, requestOf(bidehttp.WithPolicy(once, nil), "GET", s.url, nil)).want(t, 500, bide.AttemptsSpent, bide.DefaultMaxFailures)
		getFrom(t, client, s.url).want(t, 500, bide.AttemptsSpent, 7)
	})
}

func TestOverridesAddUpAndLeaveTheParentAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(500)))
		client := s.client(&bidehttp.Transport{})
		parent := bidehttp.WithPolicy(t.Context(), briskly(bide.MaxAttempts(5)))
		child := bidehttp.WithGateKey(bidehttp.WithResend(parent), "tenant")

		complete(client, requestOf(child, "POST", s.url, nil)).want(t, 500, bide.AttemptsSpent, 5)
		complete(client, requestOf(parent, "POST", s.url, nil)).want(t, 500, bide.UnsafeToResend, 1)
	})
}

func TestTheRootPackagesGateKeyTellsTenantsApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(200)))
		client := s.client(&bidehttp.Transport{Gate: must(gate.New(gate.Rate(1, time.Minute)))})
		as := func(ctx context.Context) bool { return complete(client, requestOf(ctx, "GET", s.url, nil)).took > 0 }
		wantEqual(t, "the first waits", as(bide.WithGateKey(t.Context(), "a")), false)
		wantEqual(t, "another waits", as(bide.WithGateKey(t.Context(), "b")), false)
		wantEqual(t, "the first waits again", as(bidehttp.WithGateKey(t.Context(), "a")), true)
	})
}
