package bidehttp_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func signedFor(url string, life time.Duration) string {
	return fmt.Sprintf("%s/?Expires=%d&Signature=secret", url, time.Now().Add(life).Unix())
}

func TestASignatureThatExpiresInAWaitIsNotSent(t *testing.T) {
	for life, sends := range map[time.Duration]int{time.Minute: 1, time.Hour: 2, -time.Minute: 2} {
		inBubble(t, life.String(), func(t *testing.T) {
			script, bodies := bidetest.NewScript(replyOf(429, "Retry-After", "120"), replyOf(200)), new(ledger)
			s := inMemory(t, script)
			req := requestOf(t.Context(), "PUT", signedFor(s.url, life), bodies.track(strings.NewReader("part")))
			got := complete(s.client(&bidehttp.Transport{Base: bodies.over(s.base)}), req)
			wantEqual(t, "sends", len(script.Requests()), sends)
			if sends == 1 && !strings.Contains(fmt.Sprint(got.err), "in the Transport's Base") {
				t.Errorf("the error does not say what to change: %v", got.err)
			}
			bodies.wantSettled(t)
		})
	}
}

func TestASignatureThatExpiresInTheQueueIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(replyOf(200))
		s := inMemory(t, script)
		g, _ := gate.New(gate.Rate(1, 2*time.Minute))
		client := s.client(&bidehttp.Transport{Gate: g})
		getFrom(t, client, s.url).want(t, 200, "", 1)
		got := getFrom(t, client, signedFor(s.url, time.Minute))
		wantEqual(t, "reason", got.report.Reason, bide.NotRetryable)
		wantEqual(t, "sends", len(script.Requests()), 1)
	})
}

func TestACallLeavesATargetWhoseTokenHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Minute).Unix()))
		script, bodies := bidetest.NewScript(replyOf(429, "Retry-After", "120"), replyOf(429, "Retry-After", "200"), replyOf(200)), new(ledger)
		s := inMemory(t, script)
		pool := must(bidehttp.NewOrderedPool(s.url, token("eyJ9."+claims+".x"), token("lasting")))
		req := requestOf(t.Context(), "POST", s.url, bodies.track(strings.NewReader("charge")))
		got := complete(s.client(&bidehttp.Transport{Pool: pool}), req)
		wantEqual(t, "status and target", fmt.Sprint(got.status, " ", got.report.Target), "200 lasting")
		wantEqual(t, "sends", len(script.Requests()), 3)
		bodies.wantSettled(t)
	})
}
