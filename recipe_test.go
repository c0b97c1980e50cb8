package bide_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// These tests are the recipes of docs/testing.md.

func TestWaitsAsLongAsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, attempts := time.Now(), 0
		err := bide.Do(t.Context(), nil, func(context.Context) error {
			if attempts++; attempts == 1 {
				return bide.RetryAfter(errors.New("slow down"), time.Minute)
			}
			return nil
		})
		if took := time.Since(start); err != nil || took < time.Minute {
			t.Errorf("got %v after %v, want success after a minute", err, took)
		}
	})
}

func TestRidesOutARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(
			bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"41"}}},
			bidetest.Reply{Body: "ok"},
		)
		server := bidetest.NewMemoryServer(script)
		defer server.Close()
		client := &http.Client{Transport: &bidehttp.Transport{Base: server.Transport}}

		resp, err := client.Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()

		sent := script.Requests()
		if len(sent) != 2 || sent[1].Time.Sub(sent[0].Time) < 41*time.Second {
			t.Errorf("got %v, want two requests 41 s apart", sent)
		}
	})
}

func TestStaysWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Minute, Style: bidetest.GitHub})
		server := bidetest.NewMemoryServer(limiter)
		defer server.Close()
		client := &http.Client{Transport: &bidehttp.Transport{Base: server.Transport}}

		for range 25 {
			resp, err := client.Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
		}
		if accepted, refused := limiter.Totals(); accepted != 25 {
			t.Errorf("%d accepted and %d refused, want all 25 accepted", accepted, refused)
		}
	})
}

func TestRetriesWithoutWaiting(t *testing.T) {
	var production *bide.Policy

	policy, err := production.With(bide.InitialDelay(0), bide.MaxDelay(0), bide.CapHints())
	if err != nil {
		t.Fatal(err)
	}

	synctest.Test(t, func(t *testing.T) {
		s := newScript(errDown, asksFor(time.Hour))
		_, _ = bide.DoValue(t.Context(), policy, s.op)
		expectAll(t, "waits", s.gaps(), millis(0, 0))
	})
}
