package run

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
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

// waitGroup names the group of a pattern that captures how long to wait.
const waitGroup = "wait"

// Patterns are regular expressions, of which a line must match one.
type Patterns []*regexp.Regexp

// Add parses the value of a flag.
func (p *Patterns) Add(text string) error {
	if text == "" {
		return errors.New("an empty pattern would match every line")
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(pattern.SubexpNames(), func(name string) bool { return name != "" && name != waitGroup }) {
		return fmt.Errorf("the only name that a group may have is %q", waitGroup)
	}
	*p = append(*p, pattern)
	return nil
}

func (p Patterns) match(line []byte) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.Match(line) })
}

// Codes are ranges of exit codes.
type Codes []codeRange

type codeRange struct{ first, last uint64 }

// Add parses the value of a flag, such as 1,64-78. Windows has codes of 32 bits.
func (c *Codes) Add(text string) error {
	for field := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(field, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 32)
		last, err2 := strconv.ParseUint(strings.TrimSpace(to), 10, 32)
		if err1 != nil || err2 != nil || first < 1 || last < first {
			return errors.New("needs exit codes from 1, or ranges of them, such as 1,64-78")
		}
		*c = append(*c, codeRange{first, last})
	}
	return nil
}

func (c Codes) has(code exit.Code) bool {
	return slices.ContainsFunc(c, func(r codeRange) bool { return r.first <= uint64(code) && uint64(code) <= r.last })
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
		for i, group := range pattern.FindSubmatch(line) {
			text := strings.TrimSpace(string(group))
			if pattern.SubexpNames()[i] != waitGroup || text == "" {
				continue
			}
			wait, ok := parseWait(text, time.Now())
			f.add(findings{throttle: true, hint: wait})
			if !ok {
				f.add(findings{badHint: text})
			}
			break
		}
	}
	return f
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
	allowed := len(r.RetryOn)+len(r.RetryOnExit) == 0 || a.timedOut || a.found.retry || r.RetryOnExit.has(a.code)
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
	case !allowed:
		return final("which matches no --retry-on or --retry-on-exit")
	case a.found.limit:
		return bide.RetryAfter(fmt.Errorf("%w, rate limited", failure), max(a.found.statedWait, guessWait(limitsMet)))
	}
	return failure
}
