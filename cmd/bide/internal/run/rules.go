package run

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/setting"
)

// Rules say which failures are retried. The zero Rules retries them all.
type Rules struct {
	// A failure that matches a stop rule is final, whatever else it matches.
	StopOn     Patterns
	StopOnExit Codes
	// ThrottleOn marks a failure as a throttle, which is retried.
	ThrottleOn Patterns
	// If there are retry rules, any other failure must match one, or have timed out.
	RetryOn     Patterns
	RetryOnExit Codes
}

// findings are what an attempt's output has shown.
type findings struct {
	// By the user's patterns:
	stop, retry, throttle bool
	hint                  time.Duration // the longest
	badHint               string        // the first that is no length of time

	// By the tools' own words:
	limit      bool
	statedWait time.Duration
	noVersions bool // pip found none, which may be for a limit
}

func (f *findings) add(more findings) {
	f.stop, f.retry, f.throttle = f.stop || more.stop, f.retry || more.retry, f.throttle || more.throttle
	f.hint, f.badHint = max(f.hint, more.hint), cmp.Or(f.badHint, more.badHint)
	f.limit, f.noVersions = f.limit || more.limit, f.noVersions || more.noVersions
	f.statedWait = max(f.statedWait, more.statedWait)
}

func (r *Rules) readOutput() bool { return len(r.StopOn)+len(r.ThrottleOn)+len(r.RetryOn) > 0 }

// find matches one line. A retry pattern that captures a wait marks a throttle too.
func (r *Rules) find(line []byte) findings {
	f := findings{stop: r.StopOn.match(line), retry: r.RetryOn.match(line), throttle: r.ThrottleOn.match(line)}
	if !f.retry && !f.throttle {
		return f
	}
	for _, pattern := range slices.Concat(r.ThrottleOn, r.RetryOn) {
		if text := capturedWait(pattern, line); text == "" {
			continue
		} else if wait, ok := parseWait(text, time.Now()); ok {
			f.add(findings{throttle: true, hint: wait})
		} else {
			f.add(findings{throttle: true, badHint: text})
		}
	}
	return f
}

// capturedWait returns the text of the first group named "wait" that matched.
func capturedWait(pattern *regexp.Regexp, line []byte) string {
	for i, text := range pattern.FindSubmatch(line) {
		if pattern.SubexpNames()[i] == waitGroup && len(text) > 0 {
			return strings.TrimSpace(string(text))
		}
	}
	return ""
}

// parseWait reads whatever Retry-After may hold, or a length such as "2 minutes".
func parseWait(text string, now time.Time) (time.Duration, bool) {
	if wait, ok := setting.ParsePeriod(text); ok {
		return wait, true
	}
	return hint.RetryAfter(&http.Response{Header: http.Header{"Retry-After": {text}}}, now)
}

// judge returns the error of an attempt that failed, marked for the loop. The command
// has met limitsMet rate limits before.
func (r *Rules) judge(a *attempt, limitsMet int) error {
	failure := errors.New(a.status)
	final := func(why string) error { return bide.Permanent(fmt.Errorf("%w, %s", failure, why)) }
	// A timed-out attempt's exit code is bide's doing, so it matches no rule.
	switch {
	case a.found.stop:
		return final("and the output matches --stop-on")
	case !a.timedOut && r.StopOnExit.has(a.code):
		return final("which is in --stop-on-exit")
	case a.found.throttle && a.found.badHint != "":
		return bide.RetryAfter(fmt.Errorf("%w, throttled (%.40q is not a wait)", failure, a.found.badHint), a.found.hint)
	case a.found.throttle:
		return bide.RetryAfter(fmt.Errorf("%w, throttled", failure), a.found.hint)
	case !r.allowRetry(a):
		return final("which matches no --retry-on or --retry-on-exit")
	case a.found.limit:
		return bide.RetryAfter(fmt.Errorf("%w, rate limited", failure), max(a.found.statedWait, guessWait(limitsMet)))
	}
	return failure
}

func (r *Rules) allowRetry(a *attempt) bool {
	return len(r.RetryOn)+len(r.RetryOnExit) == 0 || a.timedOut || a.found.retry || r.RetryOnExit.has(a.code)
}
