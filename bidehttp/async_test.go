package bidehttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func TestGoReturnsABodyThatOutlivesTheFuture(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		body := numbered(300 << 10)
		s := serve(t, bidetest.NewScript(replyOf(503), bidetest.Reply{Body: body}))
		future := bidehttp.Go(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "GET", s.url, nil))
		resp, err := future.Wait()
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		future.Cancel()

		got, err := io.ReadAll(resp.Body)
		result{body: string(got), readErr: err}.wantBody(t, body)
		report, _ := bidehttp.ReportOf(resp)
		wantEqual(t, "attempts", report.Attempts, 2)
	})
}

func TestCancellingAFutureStopsTheCall(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{
		"in an attempt": staySilent,
		"in a wait":     bidetest.NewScript(replyOf(429, "Retry-After", "60")).ServeHTTP,
	} {
		inBubble(t, name, func(t *testing.T) {
			handler, start := turns(first, sayOK), time.Now()
			s := inMemory(t, handler)
			future := bidehttp.Go(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "GET", s.url, nil))
			time.AfterFunc(time.Second, future.Cancel)
			_, err := future.Wait()
			wantEqual(t, "cancelled", errors.Is(err, context.Canceled), true)
			wantEqual(t, "took", time.Since(start), time.Second)
			time.Sleep(time.Hour)
			wantEqual(t, "sends", handler.served.Load(), 1)
		})
	}
}

func TestGoKeepsTheRequestsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, http.HandlerFunc(staySilent))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := bidehttp.Go(s.client(&bidehttp.Transport{}), requestOf(ctx, "GET", s.url, nil)).Wait()
		wantEqual(t, "deadline", errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled), true)
	})
}
