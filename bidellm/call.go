package bidellm

import (
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/bide-go/bide/internal/wire"
)

// A sendFunc sends one attempt.
type sendFunc = func(*http.Request) (*http.Response, error)

// A call is what the layers above and below the retries share of one request.
type call struct {
	prompt prompt
	next   sendFunc              // the rest of an SDK's middleware; nil under a transport
	input  atomic.Pointer[guess] // as it stood when the latest attempt was sent
}

type callKey struct{}

// callOf returns an empty call if a hook of the policy has dropped the caller's context.
func callOf(req *http.Request) *call {
	if c, ok := req.Context().Value(callKey{}).(*call); ok {
		return c
	}
	return new(call)
}

func isPrompt(req *http.Request) bool { return callOf(req).prompt.asks || takesMedia(req.URL.Path) }

var errNoNext = errors.New("bidellm: the policy's CallContext must derive its context from the one that it is given")

// A sender is the base under the retries.
type sender struct {
	base    http.RoundTripper // nil under a middleware
	history history
}

func (s *sender) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	c := callOf(req)
	c.input.Store(new(s.history.guessInput(c.prompt))) // before another reply can change what is cached
	req = wire.ForEnd(req)
	switch {
	case s.base != nil:
		resp, err = s.base.RoundTrip(req)
	case c.next != nil:
		resp, err = c.next(req.Clone(req.Context())) // a middleware may change it
	default:
		return nil, errNoNext
	}
	if err == nil && resp != nil && onlyReads(req) {
		return whole(req.Context(), resp)
	}
	return resp, err
}

// errorIn reads the start of a 200, and returns the error that stands in place of its
// answer. If there is none, the answer will teach the history what the prompt cost.
func (s *sender) errorIn(req *http.Request, resp *http.Response) []byte {
	if req.Method != http.MethodPost || onlyReads(req) {
		return nil
	}
	c := callOf(req)
	start, reported := readOpening(req.Context(), resp, c.prompt)
	if reported != nil {
		return slices.Concat([]byte(`{"error":`), reported, []byte("}"))
	}
	if c.prompt.asks {
		s.history.cached(c.prompt)
		s.history.meter(resp, c.prompt, *c.input.Load(), start)
	}
	return nil
}

func onlyReads(req *http.Request) bool {
	return req.Method == http.MethodGet || isRepeatable(req.URL.Path)
}
