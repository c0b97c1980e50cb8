package bideotel_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bideotel"
)

var errBusy = errors.New("busy")

func TestACallIsASpanWithItsWaitsAsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		ctx, parent := tel.tracers.Tracer("test").Start(t.Context(), "parent")
		var inAttempt trace.SpanID
		op := failing(errBusy, bide.RetryAfter(errBusy, 41*time.Second))
		r := bide.Retrier[int]{Policy: tel.policy(), Key: "db"}
		if _, err := r.Do(ctx, func(ctx context.Context) (int, error) {
			inAttempt = trace.SpanContextFromContext(ctx).SpanID()
			return 0, op(ctx)
		}); err != nil {
			t.Fatal(err)
		}

		span := tel.spans(1)[0]
		equal(t, "name", span.Name, "bide.call")
		equal(t, "kind", span.SpanKind, trace.SpanKindInternal)
		equal(t, "parent", span.Parent.SpanID(), parent.SpanContext().SpanID())
		equal(t, "the attempts' span", inAttempt, span.SpanContext.SpanID())
		equal(t, "status", span.Status.Code, codes.Unset)
		equal(t, "duration", span.EndTime.Sub(span.StartTime), 41200*time.Millisecond)
		equal(t, "attributes", text(span.Attributes), "bide.attempts=3,bide.outcome=success,bide.target=db,bide.waited=41.2")
		var events string
		for _, e := range span.Events {
			events += fmt.Sprintln(e.Name, text(e.Attributes))
		}
		equal(t, "events", events, `bide.wait bide.attempt=1,bide.error=busy,bide.wait.cause=backoff,bide.wait.duration=0.2
bide.wait bide.attempt=2,bide.error=busy,bide.limit=hint,bide.limit.proven=false,bide.retry_at=2000-01-01T00:00:41.2Z,bide.wait.cause=hint,bide.wait.duration=41
`)

		tel.wantSeries("bide.calls", map[string]string{"bide.outcome=success": "1"})
		tel.wantSeries("bide.call.duration", map[string]string{"bide.outcome=success": "1 in 41.2s"})
		tel.wantSeries("bide.attempts", map[string]string{"bide.retry=false": "1", "bide.retry=true": "2"})
		tel.wantSeries("bide.wait.duration", map[string]string{"bide.wait.cause=backoff": "1 in 0.2s", "bide.wait.cause=hint": "1 in 41s"})
		tel.wantSeries("bide.queue.length", nil)
	})
}

func TestEachEndingHasAnOutcomeFromAFixedSet(t *testing.T) {
	for outcome, err := range map[string]error{
		"attempts_spent":      errBusy,
		"not_retryable":       bide.Permanent(errBusy),
		"wait_too_long":       bide.RetryAfter(errBusy, time.Hour),
		"deadline":            bide.RetryAfter(errBusy, time.Minute),
		"unsafe_to_resend":    &bide.Error{Reason: bide.UnsafeToResend},
		"body_not_replayable": &bide.Error{Reason: bide.BodyNotReplayable},
		"budget_spent":        &bide.Error{Reason: bide.BudgetSpent},
		"_OTHER":              &bide.Error{Reason: "user 1234 is away"},
	} {
		t.Run(outcome, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tel := newTelemetry(t)
				_ = bide.Do(t.Context(), tel.policy(bide.TotalTimeout(time.Second)), failing(err, err, err))
				span := tel.spans(1)[0]
				equal(t, "status", span.Status.Code, codes.Error)
				equal(t, "error.type", valueOf(span, "error.type"), outcome)
				tel.wantSeries("bide.calls", map[string]string{"bide.outcome=" + outcome: "1"})
			})
		})
	}
}

func TestACancelledCallIsNoErrorAndItsWaitCountsAsItLasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(3*time.Second, cancel)
		_ = bide.Do(ctx, tel.policy(), failing(bide.RetryAfter(errBusy, time.Minute)))

		equal(t, "status", tel.spans(1)[0].Status.Code, codes.Unset)
		tel.wantSeries("bide.calls", map[string]string{"bide.outcome=cancelled": "1"})
		tel.wantSeries("bide.wait.duration", map[string]string{"bide.wait.cause=hint": "1 in 3s"})
	})
}

func TestAPanickingOperationEndsItsSpan(t *testing.T) {
	tel := newTelemetry(t)
	defer func() {
		equal(t, "panic", recover(), "boom")
		tel.spans(1)
	}()
	_ = bide.Do(t.Context(), tel.policy(), func(context.Context) error { panic("boom") })
}

func TestAPanickingHintFunctionIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		r := bide.Retrier[int]{Policy: tel.policy(), Hint: func(int, error) (time.Duration, bool) { panic("boom") }}
		op := failing(errBusy)
		_, _ = r.Do(t.Context(), func(ctx context.Context) (int, error) { return 0, op(ctx) })

		equal(t, "first event", tel.spans(1)[0].Events[0].Name, "bide.hint_panic")
		tel.wantSeries("bide.faults", map[string]string{"bide.fault=hint_panic": "1"})
	})
}

func TestAnInnerCallLeavesTheOuterSpanOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		policy := tel.policy()
		for name, inner := range map[string]*bide.Policy{"same": policy, "other": tel.policy()} {
			tel.exporter.Reset()
			_ = bide.Do(t.Context(), policy, func(ctx context.Context) error {
				_ = bide.Do(ctx, inner, failing(errBusy))
				time.Sleep(time.Second)
				return nil
			})
			spans := tel.spans(2)
			equal(t, name+": parent", spans[0].Parent.SpanID(), spans[1].SpanContext.SpanID())
			equal(t, name+": inner waits", len(spans[0].Events), 1)
			equal(t, name+": outer waits", len(spans[1].Events), 0)
			equal(t, name+": outer outlasts inner by", spans[1].EndTime.Sub(spans[0].EndTime), time.Second)
		}
	})
}

func TestAPolicyInstrumentedTwiceReportsToBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newTelemetry(t), newTelemetry(t)
		_ = bide.Do(t.Context(), second.instrument(first.policy()), failing(errBusy))
		for _, tel := range []*telemetry{first, second} {
			equal(t, "waits", len(tel.spans(1)[0].Events), 1)
			tel.wantSeries("bide.calls", map[string]string{"bide.outcome=success": "1"})
		}
	})
}

func TestFixedAttributesAreOnSpansAndMetrics(t *testing.T) {
	tel := newTelemetry(t)
	_ = bide.Do(t.Context(), tel.instrument(nil, bideotel.WithAttributes(attribute.String("client", "billing"))), failing())
	equal(t, "client", valueOf(tel.spans(1)[0], "client"), "billing")
	tel.wantSeries("bide.calls", map[string]string{"bide.outcome=success,client=billing": "1"})
}

func TestErrorsReachSpansAsValidTextWithoutSecrets(t *testing.T) {
	tel := newTelemetry(t)
	err := errors.New("\xff from https://me:hunter2@example.com/a?key=hunter2")
	_ = bide.Do(t.Context(), tel.policy(bide.MaxAttempts(1)), failing(err))
	equal(t, "error", valueOf(tel.spans(1)[0], "bide.error"), "\uFFFD from https://example.com/a?key=xxxxx")
}

func TestNilAndZeroOptionsMeanTheGlobalProviders(t *testing.T) {
	policy, err := bideotel.Instrument(nil, bideotel.Option{}, bideotel.WithTracerProvider(nil), bideotel.WithMeterProvider(nil))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "error", bide.Do(t.Context(), policy, failing()), nil)
}
