package bidehttp

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/bide-go/bide/internal/dialect"
)

// An Outcome is how one attempt went. It has a Response or an Err, never both;
// a [StatusError] from the base transport shows as its response.
type Outcome struct {
	Request  *http.Request
	Response *http.Response // a predicate must not read its Body
	Err      error
	Attempt  int // from 1
	// Throttled reports that the response is a refusal for going too fast.
	Throttled bool

	passing bool // the fault is known to pass, though its status or error may not show it
}

// A Decision is a [Predicate]'s answer. None of them lifts MaxAttempts.
type Decision int

// The decisions, each of which outranks those before it in [Any].
const (
	NoRetry Decision = iota // no reason to retry
	Retry                   // retry, if the request is safe to resend
	Force                   // retry, and take the request for safe unless the status is 2xx
	Forbid                  // do not retry, whatever other predicates say
)

// A Predicate says whether an outcome is worth another attempt. It sees
// successes too, and must be safe for concurrent use.
type Predicate func(Outcome) Decision

// DefaultPredicate retries 408, 429, 500, 502, 503, 504, 520 to 524 and 529; every
// throttle; the errors that services are known to mark as passing, such as S3's
// RequestTimeout; a 409 that answers the resend of a request with an idempotency key;
// and what [OnNetworkError] does.
func DefaultPredicate(o Outcome) Decision {
	if o.Response == nil {
		return OnNetworkError(o)
	}
	return retryIf(o.Throttled || o.passing || dialect.Read(dialect.Reply{Status: o.Response.StatusCode}).Shows(dialect.Retry))
}

// OnThrottle retries refusals for going too fast.
func OnThrottle(o Outcome) Decision { return retryIf(o.Throttled) }

// OnNetworkError retries the errors that are known to pass: a reset, refused or
// closed connection, a timeout, a temporary DNS failure, an unknown host that has
// just answered, a lack of ports or file descriptors,
// a proxy's 502, 503 or 504 to CONNECT, a damaged TLS record, TLS's
// internal error alert, and HTTP/2's stream errors and GOAWAY.
func OnNetworkError(o Outcome) Decision {
	return retryIf(o.Err != nil && (o.passing || transient(o.Err)))
}

// OnStatus retries the given statuses.
func OnStatus(statuses ...int) Predicate {
	statuses = slices.Clone(statuses)
	return func(o Outcome) Decision {
		return retryIf(o.Response != nil && slices.Contains(statuses, o.Response.StatusCode))
	}
}

// Any retries if one of the predicates does and none forbids it.
func Any(predicates ...Predicate) Predicate {
	predicates = slices.Clone(predicates)
	return func(o Outcome) (d Decision) {
		for _, p := range predicates {
			d = max(d, p(o))
		}
		return d
	}
}

// All retries if each of the predicates does.
func All(predicates ...Predicate) Predicate {
	predicates = slices.Clone(predicates)
	return func(o Outcome) Decision {
		weakest, strongest := Forbid, NoRetry
		for _, p := range predicates {
			d := p(o)
			weakest, strongest = min(weakest, d), max(strongest, d)
		}
		if weakest == NoRetry && strongest != Forbid {
			return NoRetry
		}
		return strongest
	}
}

// ServerOverride lets the server decide through a response header, which is
// X-Should-Retry if header is "". The values true, 1, yes and retry force a
// retry, and false, 0, no and stop forbid one, in any case. Every other outcome
// goes to delegate, or to [DefaultPredicate] if that is nil.
//
// The header is no proof that a write did not run, so using this is consent to resend one.
func ServerOverride(header string, delegate Predicate) Predicate {
	header = cmp.Or(header, "X-Should-Retry")
	if delegate == nil {
		delegate = DefaultPredicate
	}
	return func(o Outcome) Decision {
		if o.Response != nil {
			switch strings.ToLower(strings.TrimSpace(o.Response.Header.Get(header))) {
			case "true", "1", "yes", "retry":
				return Force
			case "false", "0", "no", "stop":
				return Forbid
			}
		}
		return delegate(o)
	}
}

func retryIf(ok bool) Decision {
	if ok {
		return Retry
	}
	return NoRetry
}
