package hint

import (
	"time"

	"github.com/bide-go/bide/internal/dialect"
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

// FromBody reads the JSON or XML body of a refusal, as these services write it:
//
//   - Throttles: GitHub's secondary rate limit, which also waits a minute; the throttling
//     codes of Google, AWS and others; a GraphQL result with nothing but throttling errors.
//   - Waits: google.rpc.RetryInfo, retry_after and its kin, and a message such as "try
//     again in 17 seconds". Of several, the longest counts.
//   - Final: spent credit, a daily quota, or a request that is too large.
//
// A body that is not whole and valid gives the zero Advice.
func FromBody(body []byte) Advice {
	r := dialect.ReadBody(body)
	return Advice{Wait: r.Wait, HasWait: r.HasWait, Throttle: r.Shows(dialect.Throttle), Final: r.Final != ""}
}
