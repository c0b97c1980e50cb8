package callflags

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bide-go/bide"
)

// Limits are the settings that a call can run into. They let a message name the
// flag to change, where the library's own would name an option. The zero Limits
// names the flags without their values.
type Limits struct {
	MaxWait, TotalTimeout, AttemptTimeout time.Duration
	MaxAttempts                           int
	// ReplayBuffer is how many bytes of a request's body are kept for a resend. It
	// is 0 for a command whose bodies are not streams.
	ReplayBuffer uint64
}

// Limits returns the limits that the parsed flags set.
func (f *Flags) Limits() Limits {
	p := &f.policy
	return Limits{MaxWait: p.maxWait, TotalTimeout: p.totalTimeout, AttemptTimeout: p.attemptTimeout, MaxAttempts: p.maxAttempts}
}

// Explain returns err's message for a user of the command. If err is or wraps a
// [*bide.Error], that part is worded by [Limits.Why].
func (l Limits) Explain(err error) string {
	text := err.Error()
	if e, ok := errors.AsType[*bide.Error](err); ok {
		// What wraps an ending says where it happened, as in "body cut at byte 9: ".
		if where, ok := strings.CutSuffix(text, e.Error()); ok {
			worded := *e
			worded.Detail = l.Why(e)
			text = where + worded.Error()
		}
	}
	return strings.TrimPrefix(text, "bidehttp: ")
}

// Why says why a call ended, without its attempts and its last error. For a
// response, give it the Reason, Detail and RetryAt of the bidehttp.Report.
func (l Limits) Why(e *bide.Error) string {
	wait := "the next wait"
	if left := time.Until(e.RetryAt).Round(time.Second); left > 0 {
		wait = fmt.Sprintf("a wait of %v", left)
	}
	switch {
	case e.Reason == bide.WaitTooLong:
		return fmt.Sprintf("rate limited: %s would go over %s", wait, withValue("--max-wait", l.MaxWait))
	case e.Reason == bide.Deadline && e.Cause == nil && e.RetryAt.IsZero():
		return "no time is left before " + l.deadline()
	case e.Reason == bide.Deadline && e.Cause == nil:
		return fmt.Sprintf("rate limited: %s would pass %s", wait, l.deadline())
	case e.Reason == bide.NotRetryable && triedEnough(e.Attempts, e):
		return "the server has never answered"
	case e.Reason == bide.BodyNotReplayable && l.ReplayBuffer > 0:
		return "the request's body cannot be sent again: it is cut short or over " + humanize.IBytes(l.ReplayBuffer)
	}
	return cmp.Or(e.Detail, string(e.Reason)) // the other details name no option
}

// deadline names --total-timeout only if it is set, as a context may have a deadline too.
func (l Limits) deadline() string {
	if l.TotalTimeout == 0 {
		return "the deadline"
	}
	return "the deadline of " + withValue("--total-timeout", l.TotalTimeout)
}

func withValue(flag string, d time.Duration) string {
	if d == 0 {
		return flag
	}
	return fmt.Sprint(flag, " ", d)
}
