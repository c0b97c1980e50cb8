package bide_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

func TestAFutureGivesEveryWaiterItsOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		future := new(bide.Retrier[int]).Go(t.Context(), newScript(errDown, nil).op)
		synctest.Wait()
		select {
		case <-future.Done():
			t.Fatal("done during its wait")
		default:
		}
		<-future.Done()
		future.Cancel() // too late to matter
		for range 2 {
			result, err := future.Wait()
			expect(t, "result", result, 2)
			expect(t, "error", err, nil)
		}
	})
}

func TestCancellingAFutureEndsItAtOnce(t *testing.T) {
	for name, op := range map[string]func(context.Context) (int, error){
		"in a wait":     newScript(asksFor(time.Minute)).op,
		"in an attempt": func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				future := new(bide.Retrier[int]).Go(t.Context(), op)
				synctest.Wait()
				future.Cancel()
				_, err := future.Wait()
				expect(t, "took", time.Since(start), 0)
				expect(t, "attempts", endingOf(t, err).Attempts, 1)
				expect(t, "is Canceled", errors.Is(err, context.Canceled), true)
				expect(t, "the caller's context", t.Context().Err(), nil)
			})
		})
	}
}

func TestGoAddsNoRetriesAndEndsItsContext(t *testing.T) {
	ctx, err := bide.Go(t.Context(), func(ctx context.Context) (context.Context, error) { return ctx, errDown }).Wait()
	expect(t, "error", err, errDown)
	expect(t, "context", ctx.Err(), context.Canceled)
}
