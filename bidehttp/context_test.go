package bidehttp_test

import (
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func TestOneCallCanFollowItsOwnPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(500)))
		client := s.client(&bidehttp.Transport{Policy: briskly(bide.MaxAttempts(7))})

		once := bidehttp.WithPolicy(t.Context(), briskly(bide.MaxAttempts(1)))
		complete(client, requestOf(once, "GET", s.url, nil)).want(t, 500, bide.AttemptsSpent, 1)
		complete(client, requestOf(bidehttp.WithPolicy(once, nil), "GET", s.url, nil)).want(t, 500, bide.AttemptsSpent, bide.DefaultMaxAttempts)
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
