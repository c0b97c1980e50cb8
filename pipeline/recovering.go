package pipeline

import (
	"fmt"
	"net/http"
	"slices"
)

// A phase is a step's place in a recovery-aware pipeline.
type phase int

const (
	requesting phase = iota + 1
	authorizing
	responding
	recovering
)

// NewRecovering returns a recovery-aware pipeline that sends through base, or
// through a copy of [http.DefaultTransport] if that is nil. Request steps run first, then
// [Auth] steps around base, then response steps, then recovery steps, [Retry]
// among them; each kind in the order given. The error names every mistake.
func NewRecovering(base http.RoundTripper, steps ...Step) (*Pipeline, error) {
	return newPipeline(recoveryAware, base, steps)
}

// OnRequest returns a request step, which runs once a call and returns the
// request to send. Its error goes straight to the recovery steps.
func OnRequest(name string, f func(*http.Request) (*http.Request, error)) Step {
	if f == nil {
		return Step{name: name, problem: noFunction}
	}
	return Step{name: name, phase: requesting, build: f}.failingTo(nil)
}

// failingTo returns a request step whose own error goes to the given recovery steps. It passes
// the retry step by, as there is no request to send.
func (s Step) failingTo(recoveries []Step) Step {
	s.run = func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		built, err := s.build(req)
		if err == nil && built != nil && built.URL != nil {
			return next.RoundTrip(built)
		}
		if err == nil {
			err = fmt.Errorf("pipeline: step %q returned neither a request with a URL nor an error", s.name)
		}
		var chain http.RoundTripper = failure{err}
		for _, recovery := range recoveries {
			if recovery.retry == nil {
				chain = &link{recovery, chain}
			}
		}
		unsent := *req
		unsent.Body = nil // the step's link closes it
		return chain.RoundTrip(&unsent)
	}
	return s
}

// A failure stands in for the base when there is no request to send.
type failure struct{ err error }

func (f failure) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

// OnResponse returns a response step. It is given each response, of any status,
// unless an earlier step has failed, and returns it, another one or an error.
func OnResponse(name string, f func(*http.Response) (*http.Response, error)) Step {
	if f == nil {
		return Step{name: name, problem: noFunction}
	}
	return Step{name: name, phase: responding, run: func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		return f(resp)
	}}
}

// Recover returns a recovery step. It is given every outcome of the steps before
// it, and returns the outcome's own Response and Err, others in their place, or
// those of [Outcome.Resend].
func Recover(name string, f func(*Outcome) (*http.Response, error)) Step {
	if f == nil {
		return Step{name: name, problem: noFunction}
	}
	return Step{name: name, phase: recovering, run: func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		o := &Outcome{Request: req, next: next}
		o.Response, o.Err = next.RoundTrip(clone(req))
		return f(o)
	}}
}

// An Outcome is what reaches a recovery step: a Response or an Err, never both.
// It is valid until the step returns, and is not safe for concurrent use.
type Outcome struct {
	// Request is as the request steps built it, and may be changed for a resend.
	// Its Body is spent; GetBody, if set, gives it again.
	Request  *http.Request
	Response *http.Response
	Err      error

	next http.RoundTripper
}

// Resend closes o's response, and sends o's request again through all that lies
// between the request steps and this one. It returns the new outcome, which o
// then holds. The step vouches that the request is safe to repeat.
//
// If the body cannot be sent whole again, the error matches [ErrNotReplayable]
// and o is left as it was. If a request step failed, nothing is sent, and the
// outcome is that failure again.
func (o *Outcome) Resend() (*http.Response, error) {
	req, err := replay(o.Request)
	if err != nil {
		return nil, err
	}
	discard(o.Response)
	o.Response, o.Err = o.next.RoundTrip(req)
	return o.Response, o.Err
}

// nestPhases puts each step that follows the send around those that run before
// it, which makes them the Base of a retry step and the way of a resend.
func nestPhases(steps []Step) []Step {
	of := func(p phase) []Step {
		return slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.phase != p })
	}
	requests, recoveries := of(requesting), of(recovering)
	for i := range requests {
		requests[i] = requests[i].failingTo(recoveries)
	}
	afterSend := slices.Concat(of(responding), recoveries)
	slices.Reverse(afterSend)
	return slices.Concat(requests, afterSend, of(authorizing))
}
