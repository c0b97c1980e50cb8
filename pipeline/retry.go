package pipeline

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/wire"
)

// Retry returns the step named "retry". It has t's settings and shares its gate;
// nil is the defaults. t must have no Base, since its Base is every step that
// runs on each attempt. Those steps also see the Range requests, and their 206
// replies, by which it resumes a cut body.
func Retry(t *bidehttp.Transport) Step {
	if t == nil {
		t = new(bidehttp.Transport)
	}
	s := Step{name: "retry", stage: retrying, phase: recovering, retry: t.WithBase(nil)}
	if t.Base != nil {
		s.problem = "has a Transport with a Base; give that base to the pipeline instead"
	}
	return s
}

// retryThrough returns a Transport like settings that sends through rest. A
// non-empty identity is that of a [Bearer] step in rest.
func retryThrough(settings *bidehttp.Transport, rest http.RoundTripper, identity string) *bidehttp.Transport {
	t := settings.WithBase(rest)
	if identity != "" {
		t.GateKey = keyedBy(identity, t.GateKey)
		if t.Retry == nil {
			t.Retry = bidehttp.DefaultPredicate
		}
		t.Retry = bidehttp.Any(onTokenError, t.Retry)
	}
	return t
}

// keyedBy adds identity to a gate key's name. That leaves [bide.WithGateKey]
// to the caller, who may divide one identity's calls further.
func keyedBy(identity string, name func(*http.Request) string) func(*http.Request) string {
	// A name shows in snapshots and stores, and an identity may be private.
	digest := sha256.Sum256([]byte(identity))
	suffix := fmt.Sprintf(" %x", digest[:8])
	return func(req *http.Request) string {
		if name != nil {
			if given := name(req); given != "" {
				return given + suffix
			}
		}
		return wire.Origin(req.URL) + suffix
	}
}

// onTokenError leaves the retrying of a token to its function.
func onTokenError(o bidehttp.Outcome) bidehttp.Decision {
	if _, ok := errors.AsType[*TokenError](o.Err); ok {
		return bidehttp.Forbid
	}
	return bidehttp.NoRetry
}

// finalStatus keeps a [bide.Do] around the pipeline from retrying a StatusError
// that the Transport would not. One made outside the Transport does that itself.
type finalStatus struct{ retry *bidehttp.Transport }

func (f finalStatus) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := f.retry.RoundTrip(req)
	_, isStatus := errors.AsType[*bidehttp.StatusError](err)
	if end, ok := errors.AsType[*bide.Error](err); ok && isStatus && end.Reason == bide.NotRetryable {
		err = bide.Permanent(err)
	}
	return resp, err
}
