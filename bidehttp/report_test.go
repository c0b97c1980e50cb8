package bidehttp_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func TestReportSaysWhatItTook(t *testing.T) {
	for name, c := range map[string]struct {
		replies []bidetest.Reply
		want    bidehttp.Report
		retryIn time.Duration
		gaveUp  bool
	}{
		"first try": {replies: []bidetest.Reply{replyOf(200)}},
		"success": {
			replies: []bidetest.Reply{replyOf(500, "Retry-After", "2"), replyOf(200)},
			want:    bidehttp.Report{Attempts: 2, Waited: 2 * time.Second},
		},
		"final": {
			replies: []bidetest.Reply{replyOf(404)},
			want:    bidehttp.Report{Attempts: 1, Reason: bide.NotRetryable},
		},
		"spent": {
			replies: []bidetest.Reply{replyOf(500, "Retry-After", "2")},
			want:    bidehttp.Report{Attempts: 3, Waited: 4 * time.Second, Reason: bide.AttemptsSpent},
			retryIn: 2 * time.Second, gaveUp: true,
		},
		"too long": {
			replies: []bidetest.Reply{replyOf(429, "Retry-After", "3600")},
			want:    bidehttp.Report{Attempts: 1, Reason: bide.WaitTooLong, Detail: "server asked for 1h0m0s, over MaxWait 5m0s"},
			retryIn: time.Hour, gaveUp: true,
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(c.replies...))
			client := s.client(&bidehttp.Transport{Policy: policyOf(bide.Jitter(0))})
			client.Timeout = 2 * time.Hour // which wraps the body
			report, ok := bidehttp.ReportOf(getFrom(t, client, s.url).resp)
			if c.retryIn > 0 {
				c.want.RetryAt = time.Now().Add(c.retryIn)
			}
			wantEqual(t, "has a report", ok, c.want.Attempts > 0)
			wantEqual(t, "report", report, c.want)
			wantEqual(t, "gave up", report.GaveUp(), c.gaveUp)
		})
	}
}

func TestAReportBelongsToOneResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(500), replyOf(302, "Location", "/next"), replyOf(200)))
		client := s.client(&bidehttp.Transport{})
		last := getFrom(t, client, s.url).resp
		hop := last.Request.Response
		report, _ := bidehttp.ReportOf(hop)
		wantEqual(t, "attempts before the redirect", report.Attempts, 2)

		later := complete(client, requestOf(hop.Request.Context(), "GET", s.url, nil)).resp
		for _, resp := range []*http.Response{last, later, {}, nil} {
			if report, ok := bidehttp.ReportOf(resp); ok {
				t.Errorf("got a stray report %+v", report)
			}
		}
	})
}
