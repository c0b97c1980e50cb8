package bideotel

import (
	"errors"
	"net"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/bide-go/bide"
)

// Attributes with a fixed set of values, fit for metrics.
const (
	outcomeKey = attribute.Key("bide.outcome")
	causeKey   = attribute.Key("bide.wait.cause")
	retryKey   = attribute.Key("bide.retry")
	faultKey   = attribute.Key("bide.fault")
	limitKey   = attribute.Key("bide.limit")
	provenKey  = attribute.Key("bide.limit.proven")
)

// Attributes that a metric has only so many values of.
const (
	targetKey = attribute.Key("bide.target")
	modelKey  = attribute.Key("gen_ai.request.model")
	quotaKey  = attribute.Key("bide.quota")
)

// other is the conventions' value for what has no value of its own.
const other = "_OTHER"

// Attributes for spans and their events only.
const (
	attemptKey  = attribute.Key("bide.attempt")
	attemptsKey = attribute.Key("bide.attempts")
	errorKey    = attribute.Key("bide.error")
	waitKey     = attribute.Key("bide.wait.duration")
	aheadKey    = attribute.Key("bide.wait.ahead")
	waitedKey   = attribute.Key("bide.waited")
	retryAtKey  = attribute.Key("bide.retry_at")
)

// outcome names an ending. A reason can come from an inner [bide.Error], which
// anyone may build, so an unknown one gets the conventions' catch-all.
func outcome(reason bide.Reason) string {
	switch reason {
	case "":
		return "success"
	case bide.AttemptsSpent, bide.NotRetryable, bide.UnsafeToResend, bide.BodyNotReplayable,
		bide.WaitTooLong, bide.Deadline, bide.BudgetSpent, bide.Cancelled, bide.TooCostly, bide.BreakerOpen:
		return snakeCase(string(reason))
	}
	return other
}

// failureType names the failure of the attempt that e follows; "" if e does not show one. A
// throttle, a poll that is not ready and an error that is the caller's own are no failures.
func failureType(e *bide.Event) string {
	_, isNetwork := errors.AsType[net.Error](e.Err)
	switch {
	case e.Reason == bide.Cancelled || errors.Is(e.Err, bide.NotReady(0)):
		return ""
	case e.Status >= http.StatusInternalServerError:
		return "5xx"
	case e.Err == nil || e.Status != 0:
		return ""
	case isNetwork:
		return "network"
	case e.Cause == bide.CauseHint || e.Reason == bide.NotRetryable:
		return ""
	}
	return other
}

func snakeCase(words string) string { return strings.ReplaceAll(words, " ", "_") }

// validText keeps one bad byte from failing the export of a whole batch of spans.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// appendText adds nothing for an empty text.
func appendText(attrs []attribute.KeyValue, key attribute.Key, text string) []attribute.KeyValue {
	if text == "" {
		return attrs
	}
	return append(attrs, key.String(validText(text)))
}
