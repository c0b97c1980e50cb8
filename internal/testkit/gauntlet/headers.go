package gauntlet

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A hintStyle gives a refusal's Retry-After, from the true wait and the server's rules.
type hintStyle func(time.Duration, []rule) time.Duration

func noHint(time.Duration, []rule) time.Duration              { return 0 }
func trueHint(wait time.Duration, _ []rule) time.Duration     { return wait }
func oneSecond(time.Duration, []rule) time.Duration           { return time.Second }
func wholePeriod(_ time.Duration, rules []rule) time.Duration { return rules[0].period }

// A quotaStyle is the headers in which every reply states the quotas.
type quotaStyle int

const (
	noQuota      quotaStyle = iota
	resetAsDelay            // X-RateLimit, with a reset in seconds from now
	resetAsTime             // X-RateLimit, with a reset in Unix time, by a clock that is wrong
	ietf                    // RateLimit and RateLimit-Policy
	openAI                  // X-RateLimit for requests and for tokens
)

const clockError = -90 * time.Second

func (q quotaStyle) write(h http.Header, l *limiter, reset time.Duration) {
	trio := func(suffix, reset string) { writeTrio(h, suffix, l.Limit, l.Remaining(), reset) }
	switch q {
	case resetAsDelay:
		trio("", wholeSeconds(reset))
	case resetAsTime:
		now := time.Now().Add(clockError)
		h.Set("Date", now.UTC().Format(http.TimeFormat))
		trio("", wholeSeconds(now.Add(reset).Sub(time.Unix(0, 0))))
	case ietf:
		h.Add("Ratelimit-Policy", fmt.Sprintf(`"per-%v";q=%d;w=%s`, l.Window, l.Limit, wholeSeconds(l.Window)))
		h.Add("Ratelimit", fmt.Sprintf(`"per-%v";r=%d;t=%s`, l.Window, l.Remaining(), wholeSeconds(reset)))
	case openAI:
		unit := "-Requests"
		if l.rule.tokens {
			unit = "-Tokens"
		}
		trio(unit, roundUp(reset, time.Millisecond).String())
	}
}

func writeTrio(h http.Header, suffix string, limit, remaining int, reset string) {
	h.Set("X-Ratelimit-Limit"+suffix, strconv.Itoa(limit))
	h.Set("X-Ratelimit-Remaining"+suffix, strconv.Itoa(remaining))
	h.Set("X-Ratelimit-Reset"+suffix, reset)
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }

func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64(roundUp(d, time.Second)/time.Second), 10)
}
