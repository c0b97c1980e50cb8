package hint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"time"
)

// Advice is what the body of a refusal says about retrying. The zero Advice
// says nothing. It is a plain value, safe to copy and to read concurrently.
type Advice struct {
	// Wait is how long the body asks its client to wait, if HasWait is true.
	Wait    time.Duration
	HasWait bool

	// Throttle reports a refusal for going too fast, whatever the status.
	Throttle bool

	// Final reports that no wait will help, whatever the headers or the other
	// fields say.
	Final bool
}

// secondaryLimitWait is the least that GitHub's documentation asks for.
const secondaryLimitWait = time.Minute

// FromBody reads the JSON body of a 403 or 429:
//
//   - A message with "secondary rate limit" (GitHub) is a throttle, with a wait
//     of one minute.
//   - The retryDelay of a google.rpc.RetryInfo detail is a wait.
//   - The error code or type insufficient_quota (OpenAI) is final.
//
// These are looked for at the top level and under "error". Of several waits
// the longest counts. Anything but whole, valid JSON gives the zero Advice.
func FromBody(body []byte) Advice {
	var wrapped [1]struct { // Google's streaming endpoints send an array of one
		apiError
		Error apiError `json:"error"`
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	// The error is of no use: Unmarshal fills nothing from invalid JSON, and
	// skips just the fields that have another type.
	if bytes.HasPrefix(body, []byte("[")) {
		_ = json.Unmarshal(body, &wrapped)
	} else {
		_ = json.Unmarshal(body, &wrapped[0])
	}
	var a Advice
	a.add(wrapped[0].apiError)
	a.add(wrapped[0].Error)
	return a
}

type apiError struct {
	Message string `json:"message"`
	Code    string `json:"code"`
	Type    string `json:"type"`
	Details []struct {
		Type       string `json:"@type"`
		RetryDelay string `json:"retryDelay"`
		ProtoName  string `json:"retry_delay"` // Protocol Buffers' JSON allows either name
	} `json:"details"`
}

func (a *Advice) add(e apiError) {
	if strings.Contains(strings.ToLower(e.Message), "secondary rate limit") {
		a.Throttle = true
		a.Wait, a.HasWait = max(a.Wait, secondaryLimitWait), true
	}
	if e.Code == "insufficient_quota" || e.Type == "insufficient_quota" {
		a.Final = true
	}
	for _, detail := range e.Details {
		if path.Base(detail.Type) != "google.rpc.RetryInfo" {
			continue
		}
		if wait, ok := parseDuration(cmp.Or(detail.RetryDelay, detail.ProtoName)); ok {
			a.Wait, a.HasWait = max(a.Wait, wait), true
		}
	}
}
