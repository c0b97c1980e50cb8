package bideotel_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

func TestQueueLengthFollowsTheGateAndReturnsToZero(t *testing.T) {
	const callers = 5
	for name, op := range map[string]func(cancel func()) error{
		"served":    func(func()) error { return nil },
		"cancelled": func(cancel func()) error { time.AfterFunc(time.Second/2, cancel); return nil },
		"refused":   func(func()) error { time.Sleep(time.Second / 2); return bide.RetryAfter(errBusy, time.Hour) },
		"panicking": func(func()) error { panic("boom") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tel := newTelemetry(t)
				g, err := gate.New(gate.Rate(1, time.Second))
				if err != nil {
					t.Fatal(err)
				}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				r := bide.Retrier[int]{Policy: tel.policy(), Gate: g, Key: "db"}
				var wg sync.WaitGroup
				for range callers {
					wg.Go(func() {
						defer func() { _ = recover() }()
						_, _ = r.Do(ctx, func(context.Context) (int, error) { return 0, op(cancel) })
					})
				}

				synctest.Wait()
				equal(t, "waiting in the gate", g.Waiting(), callers-1)
				tel.wantSeries("bide.queue.length", map[string]string{"bide.wait.cause=gate": fmt.Sprint(callers - 1)})
				wg.Wait()
				tel.wantSeries("bide.queue.length", map[string]string{"bide.wait.cause=gate": "0"})
				tel.spans(callers)
			})
		})
	}
}
