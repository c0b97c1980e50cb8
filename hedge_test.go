package bide_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

const hedgeDelay = 50 * time.Millisecond

type operation = func(context.Context) (int, error)

// takes returns an operation that gives its attempt's number and err, unless it is cancelled.
func takes(d time.Duration, err error) operation {
	return func(ctx context.Context) (int, error) {
		select {
		case <-time.After(d):
			return bide.AttemptNumber(ctx), err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// byAttempt runs the operations in turn, and then repeats the last.
func byAttempt(ops ...operation) operation {
	return func(ctx context.Context) (int, error) { return ops[min(bide.AttemptNumber(ctx), len(ops))-1](ctx) }
}

func newGate(t *testing.T, options ...gate.Option) *gate.Gate {
	t.Helper()
	g, err := gate.New(options...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestTheFirstGoodAnswerWins(t *testing.T) {
	slow, quick := takes(time.Second, nil), takes(0, nil)
	for name, c := range map[string]struct {
		op      operation
		options []bide.Option
		want    string
	}{
		"in time":            {op: takes(hedgeDelay, nil), want: "1 <nil> 50ms"},
		"the hedge":          {op: byAttempt(slow, quick), want: "2 <nil> 50ms"},
		"the first":          {op: slow, want: "1 <nil> 1s"},
		"the hedge fails":    {op: byAttempt(slow, takes(0, errDown)), want: "1 <nil> 1s"},
		"the first fails":    {op: byAttempt(takes(time.Second/2, errDown), slow), want: "2 <nil> 1.05s"},
		"both fail":          {op: byAttempt(takes(time.Second, errDown), takes(0, errDown), quick), want: "3 <nil> 1.2s"},
		"the hedge's hint":   {op: byAttempt(takes(time.Second, errDown), takes(0, asksFor(time.Minute)), quick), want: "3 <nil> 1m0.05s"},
		"not ready":          {op: byAttempt(takes(time.Hour, nil), takes(0, bide.NotReady(time.Second)), quick), want: "3 <nil> 1.05s"},
		"permanent":          {op: byAttempt(slow, takes(0, bide.Permanent(errDown))), want: "2 not retryable 50ms"},
		"after a throttle":   {op: byAttempt(takes(0, asksFor(time.Second)), slow, quick), want: "2 <nil> 2s"},
		"one attempt only":   {byAttempt(slow, quick), []bide.Option{bide.MaxAttempts(1)}, "1 <nil> 1s"},
		"turned off":         {byAttempt(slow, quick), []bide.Option{bide.Hedge(0)}, "1 <nil> 1s"},
		"a timeout for both": {slow, []bide.Option{bide.TotalTimeout(time.Second / 2)}, "0 deadline 500ms"},
	} {
		inBothForms(t, name, func(t *testing.T, run form) {
			start := time.Now()
			n, err := run(&bide.Retrier[int]{Policy: exactPolicy(t, append([]bide.Option{bide.Hedge(hedgeDelay)}, c.options...)...)}, t.Context(), c.op)
			if err != nil {
				err = errors.New(string(endingOf(t, err).Reason))
			}
			expect(t, "result, error and time", fmt.Sprint(n, err, time.Since(start).Round(time.Millisecond)), c.want)
		})
	}
}

func TestDoHedges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := bide.DoValue(t.Context(), exactPolicy(t, bide.Hedge(hedgeDelay)), byAttempt(takes(time.Second, nil), takes(0, nil)))
		expect(t, "the attempt that answered", n, 2)
		began, op := time.Now(), byAttempt(takes(time.Second, nil), takes(0, nil))
		_ = bide.Do(t.Context(), exactPolicy(t, bide.Hedge(hedgeDelay)), func(ctx context.Context) error {
			_, err := op(ctx)
			return err
		})
		expect(t, "the time that Do took", time.Since(began).Round(time.Millisecond), hedgeDelay)
		time.Sleep(time.Second) // for the losers
	})
}

// A logBook keeps what the default logger is given.
type logBook struct{ atomic.Value }

func (b *logBook) Write(line []byte) (int, error) { b.Store(string(line)); return len(line), nil }

func TestTheLoserIsCancelledAndReleased(t *testing.T) {
	var book logBook
	defer log.SetOutput(log.Writer())
	log.SetOutput(&book)

	late := func(ctx context.Context) (int, error) { <-ctx.Done(); time.Sleep(time.Second); return 1, nil }
	boom := func(context.Context) (int, error) { panic("boom") }
	lateBoom := func(ctx context.Context) (int, error) { <-ctx.Done(); panic("late boom") }
	for name, c := range map[string]struct {
		op       operation
		panicked any
		released int64
		logged   bool
	}{
		"it answers late":   {op: byAttempt(late, takes(0, nil)), released: 1},
		"the winner panics": {op: byAttempt(late, boom), panicked: "boom", released: 1},
		"it panics":         {op: byAttempt(lateBoom, takes(0, nil)), logged: true},
		"both panic":        {op: byAttempt(lateBoom, boom), panicked: "boom", logged: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				book.Store("")
				var released atomic.Int64
				r := bide.Retrier[int]{
					Policy: exactPolicy(t, bide.Hedge(hedgeDelay)), Gate: newGate(t, gate.MaxInFlight(2)),
					Release: func(n int) { released.Add(int64(n)) },
				}
				start := time.Now()
				func() {
					defer func() { expect(t, "panic", recover(), c.panicked) }()
					_, _ = r.Do(t.Context(), c.op)
				}()
				expect(t, "took", time.Since(start).Round(time.Millisecond), hedgeDelay)
				time.Sleep(time.Minute)
				expect(t, "released", released.Load(), c.released)
				expect(t, "logged", strings.Contains(book.Load().(string), "late boom"), c.logged)

				n, _ := r.Do(t.Context(), byAttempt(takes(time.Second, nil), takes(0, nil)))
				expect(t, "the next winner, with both places in flight free", n, 2)
			})
		})
	}
}

func TestAHedgeNeverQueuesOrMeetsAThrottle(t *testing.T) {
	for name, c := range map[string]struct {
		limit  gate.Option
		before operation
	}{
		"MaxInFlight": {gate.MaxInFlight(1), takes(0, nil)},
		"a rate":      {gate.Rate(1, time.Second/2), takes(0, nil)},
		"throttling":  {gate.Option{}, byAttempt(takes(0, asksFor(0)), takes(0, asksFor(0)), takes(0, nil))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := bide.Retrier[int]{Policy: exactPolicy(t, bide.Hedge(hedgeDelay)), Gate: newGate(t, c.limit)}
				_, _ = r.Do(t.Context(), c.before)
				n, _ := r.Do(t.Context(), byAttempt(takes(time.Second, nil), takes(0, nil)))
				expect(t, "the attempt that answered", n, 1)
			})
		})
	}
}

func TestAHedgeThatCouldNotGoIsNotCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bide.Retrier[int]{Policy: exactPolicy(t, bide.Hedge(hedgeDelay)), Gate: newGate(t, gate.MaxInFlight(2))}
		hog := r.Go(t.Context(), byAttempt(takes(time.Hour, nil), takes(0, errDown)))
		time.Sleep(time.Second)
		for range 8 {
			_, _ = r.Do(t.Context(), takes(time.Second, nil))
		}
		_, _ = hog.Wait()
		n, _ := r.Do(t.Context(), byAttempt(takes(time.Second, nil), takes(0, nil)))
		expect(t, "the attempt that answered", n, 2)
	})
}

func TestHedgesCutTheTailAndStayFew(t *testing.T) {
	const calls = 2000
	for name, c := range map[string]struct {
		hedge               bide.Option
		slowShare           float64
		mostExtra, mostSlow int64
	}{
		"3% slow":               {bide.Hedge(hedgeDelay), 0.03, calls * 6 / 100, calls / 100},
		"3% slow, a percentile": {bide.HedgeAtPercentile(95), 0.03, calls * 7 / 100, calls / 100},
		"all slow":              {bide.Hedge(hedgeDelay), 1, calls / 10, calls},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := bide.Retrier[int]{Policy: exactPolicy(t, c.hedge), Gate: newGate(t)}
				var sent, slow atomic.Int64
				var all sync.WaitGroup
				for i := range uint64(calls) {
					all.Go(func() {
						start, dice := time.Now(), rand.New(rand.NewPCG(1, i))
						var ops []operation
						for range 2 {
							took := 10*time.Millisecond + time.Duration(dice.Int64N(int64(10*time.Millisecond)))
							if dice.Float64() < c.slowShare {
								took = time.Second
							}
							ops = append(ops, func(ctx context.Context) (int, error) { sent.Add(1); return takes(took, nil)(ctx) })
						}
						if _, err := r.Do(t.Context(), byAttempt(ops...)); err != nil || time.Since(start) >= time.Second {
							slow.Add(1)
						}
					})
					time.Sleep(10 * time.Millisecond)
				}
				all.Wait()
				t.Logf("%d hedges and %d slow calls in %d", sent.Load()-calls, slow.Load(), calls)
				if sent.Load()-calls > c.mostExtra || slow.Load() > c.mostSlow {
					t.Errorf("want at most %d and %d", c.mostExtra, c.mostSlow)
				}
			})
		})
	}
}

func TestAPercentileFollowsEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bide.Retrier[int]{Policy: exactPolicy(t, bide.HedgeAtPercentile(90)), Gate: newGate(t)}
		for _, c := range []struct {
			key   string
			usual time.Duration
		}{{"a", 10 * time.Millisecond}, {"b", time.Second}, {"b", 30 * time.Millisecond}} {
			ctx := bide.WithGateKey(t.Context(), c.key)
			for range 400 {
				_, _ = r.Do(ctx, takes(c.usual, nil))
			}
			start := time.Now()
			_, _ = r.Do(ctx, byAttempt(takes(time.Minute, nil), takes(0, nil)))
			expect(t, "the hedge's delay", time.Since(start).Round(time.Millisecond), c.usual)
		}
	})
}

func TestAHedgeShowsInEventsAndTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kinds []bide.EventKind
		note := bide.OnEvent(func(_ context.Context, e bide.Event) { kinds = append(kinds, e.Kind) })
		r := bide.Retrier[int]{Policy: exactPolicy(t, bide.Hedge(hedgeDelay), bide.MaxFailures(2), note)}
		_, err := r.Do(t.Context(), takes(time.Second, errDown))
		e := endingOf(t, err)
		expectAll(t, "attempts, hedges and errors", []int{e.Attempts, e.Hedges, len(e.Errors)}, []int{2, 1, 2})
		expectAll(t, "events", kinds, []bide.EventKind{bide.EventAttempt, bide.EventHedge, bide.EventAttempt, bide.EventEnd})
	})
}
