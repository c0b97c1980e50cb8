package bidehttp

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bide-go/bide/hint"
)

// statusOverloaded is Anthropic's answer when it sheds load.
const statusOverloaded = 529

// A reading is what a response says about retrying.
type reading struct {
	hint     time.Duration
	hasHint  bool
	throttle bool // refused for going too fast
	notRun   bool // the server did not run the request
	final    bool // no wait will help
}

// classify reads resp, given the hint in its headers and the start of its body.
func classify(resp *http.Response, wait time.Duration, hasHint bool, body []byte, moreThrottles []int) reading {
	r := reading{hint: wait, hasHint: hasHint}
	if mayAdviseInBody(resp) {
		advice := hint.FromBody(body)
		if advice.Final {
			return reading{final: true}
		}
		if !hasHint {
			r.hint, r.hasHint = advice.Wait, advice.HasWait
		}
	}

	switch resp.StatusCode {
	case http.StatusRequestTimeout:
		r.notRun = true
	case http.StatusTooManyRequests, statusOverloaded:
		r.throttle, r.notRun = true, true
	case http.StatusForbidden:
		r.throttle, r.notRun = r.hasHint, r.hasHint
	case http.StatusServiceUnavailable:
		// A quota's headers may have been added by a gateway after the request ran.
		r.throttle = r.hasHint
		_, r.notRun = hint.RetryAfter(resp, time.Time{})
	}
	r.throttle = r.throttle || slices.Contains(moreThrottles, resp.StatusCode)
	return r
}

// mayAdviseInBody reports whether resp is a refusal whose body may be JSON.
func mayAdviseInBody(resp *http.Response) bool {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return false
	}
	kind := strings.ToLower(resp.Header.Get("Content-Type"))
	return kind == "" || strings.Contains(kind, "json")
}

func retriedStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, statusOverloaded,
		http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}
