package bide_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/gate"
)

func TestEventsTellTheCallInOrder(t *testing.T) {
	inBothForms(t, "success", func(t *testing.T, run form) {
		var got []bide.Event
		record := bide.OnEvent(func(_ context.Context, e bide.Event) { got = append(got, e) })
		long, short := asksFor(time.Second), asksFor(time.Millisecond)
		start := time.Now()
		_, _ = run(&bide.Retrier[int]{Policy: exactPolicy(t, record), Key: "db"}, t.Context(), newScript(long, short, nil).op)

		expectAll(t, "events", got, []bide.Event{
			{Kind: bide.EventAttempt, Target: "db", Attempt: 1},
			{Kind: bide.EventWait, Target: "db", Attempt: 1, Err: long, Wait: time.Second, Cause: bide.CauseHint, RetryAt: start.Add(time.Second), Throttles: 1, Limit: gate.Limit{Kind: "hint"}},
			{Kind: bide.EventAttempt, Target: "db", Attempt: 2, Waited: time.Second, Throttles: 1},
			{
				Kind: bide.EventWait, Target: "db", Attempt: 2, Err: short, Waited: time.Second, Throttles: 2,
				Wait: 400 * time.Millisecond, Cause: bide.CauseBackoff, RetryAt: start.Add(1001 * time.Millisecond),
			},
			{Kind: bide.EventAttempt, Target: "db", Attempt: 3, Waited: 1400 * time.Millisecond, Throttles: 2},
			{Kind: bide.EventEnd, Target: "db", Attempt: 3, Waited: 1400 * time.Millisecond, Throttles: 2},
		})
	})
}

func TestEventsComeBeforeWhatTheyAnnounce(t *testing.T) {
	inBothForms(t, "failure", func(t *testing.T, run form) {
		start := time.Now()
		var got []string
		note := func(what ...any) { got = append(got, fmt.Sprint(time.Since(start), what)) }
		r := &bide.Retrier[int]{
			Policy:  exactPolicy(t, bide.OnEvent(func(_ context.Context, e bide.Event) { note(e.Kind, e.Err) })),
			Hint:    func(int, error) (time.Duration, bool) { panic("boom") },
			Release: func(int) { note("release") },
		}
		s := newScript(errDown, bide.Permanent(errDown))
		_, _ = run(r, t.Context(), func(ctx context.Context) (int, error) { note("op"); return s.op(ctx) })

		expectAll(t, "steps", got, []string{
			"0s [attempt <nil>]", "0s [op]", "0s [hint panic hint function panicked: boom]", "0s [release]", "0s [wait down]",
			"200ms [attempt <nil>]", "200ms [op]", "200ms [end down]",
		})
	})
}

func TestACallWithoutAnAttemptStillEnds(t *testing.T) {
	var got []bide.Event
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	policy := exactPolicy(t, bide.OnEvent(func(_ context.Context, e bide.Event) { got = append(got, e) }))
	_, _ = bide.DoValue(ctx, policy, newScript(nil).op)
	expectAll(t, "events", got, []bide.Event{{Kind: bide.EventEnd, Reason: bide.Cancelled}})
}

func TestCallContextReachesAttemptsAndEvents(t *testing.T) {
	type key struct{}
	inBothForms(t, "two functions", func(t *testing.T, run form) {
		derived := 0
		add := func(word string) bide.Option {
			return bide.CallContext(func(ctx context.Context, target string) context.Context {
				derived++
				before, _ := ctx.Value(key{}).(string)
				return context.WithValue(ctx, key{}, before+word+target)
			})
		}
		check := func(ctx context.Context) { expect(t, "value", ctx.Value(key{}), "a/db b/db") }
		policy := exactPolicy(t, add("a/"), bide.OnEvent(func(ctx context.Context, _ bide.Event) { check(ctx) }), add(" b/"))
		_, _ = run(&bide.Retrier[int]{Policy: policy, Key: "db"}, t.Context(), func(ctx context.Context) (int, error) {
			check(ctx)
			return 0, errDown
		})
		expect(t, "contexts derived", derived, 2)
	})
}

// Godoc shows these constants as the loop's, so only their comments can give their values.
func TestEachWordIsQuotedInItsComment(t *testing.T) {
	var quoted []any
	for _, file := range []string{"error.go", "event.go"} {
		source, err := os.ReadFile(file)
		expect(t, "error", err, nil)
		for _, match := range regexp.MustCompile(`= loop\.\w+ +// "(.*?)"`).FindAllSubmatch(source, -1) {
			quoted = append(quoted, string(match[1]))
		}
	}
	expect(t, "the words", fmt.Sprintln(quoted...), fmt.Sprintln(
		bide.AttemptsSpent, bide.NotRetryable, bide.UnsafeToResend, bide.BodyNotReplayable, bide.WaitTooLong,
		bide.Deadline, bide.BudgetSpent, bide.Cancelled, bide.TooCostly, bide.BreakerOpen,
		bide.EventAttempt, bide.EventHedge, bide.EventFailover, bide.EventWait, bide.EventEnd,
		bide.EventHintPanic, bide.EventDisproved, bide.EventStoreLost, bide.EventStoreRestored,
		bide.CauseBackoff, bide.CauseHint, bide.CauseGate, bide.CauseBudget,
	))
}
