package bidellm

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/bide-go/bide/internal/wire"
)

// A sendFunc sends one attempt.
type sendFunc = func(*http.Request) (*http.Response, error)

// A call is what the layers above and below the retries share of one request.
type call struct {
	prompt prompt
	next   sendFunc // the rest of an SDK's middleware; nil under a transport
}

type callKey struct{}

// callOf returns the zero call if a hook of the policy has dropped the caller's context.
func callOf(ctx context.Context) call {
	c, _ := ctx.Value(callKey{}).(call)
	return c
}

func isPrompt(req *http.Request) bool {
	return callOf(req.Context()).prompt.asks || takesMedia(req.URL.Path)
}

var errNoNext = errors.New("bidellm: the policy's CallContext must derive its context from the one that it is given")

// A sender is the base under the retries. It reads the start of each answer.
type sender struct {
	base    http.RoundTripper // nil under a middleware
	history history
}

func (s *sender) RoundTrip(req *http.Request) (*http.Response, error) {
	c := callOf(req.Context())
	input := s.history.guessInput(c.prompt) // before another reply can change what is cached
	resp, err := s.send(wire.ForEnd(req), c.next)
	if err != nil || resp == nil || resp.StatusCode != http.StatusOK || resp.Body == nil {
		return resp, err
	}
	if req.Method == http.MethodGet || isRepeatable(req.URL.Path) {
		return whole(req.Context(), resp)
	}
	if req.Method != http.MethodPost {
		return resp, nil
	}
	start, reported := readOpening(req.Context(), resp, c.prompt)
	switch {
	case reported != nil:
		resp.Body = failedBody{resp.Body, reported}
	case c.prompt.asks:
		s.history.cached(c.prompt)
		s.history.meter(resp, c.prompt, input, start)
	}
	return resp, nil
}

func (s *sender) send(req *http.Request, next sendFunc) (*http.Response, error) {
	switch {
	case s.base != nil:
		return s.base.RoundTrip(req)
	case next == nil:
		return nil, errNoNext
	}
	return next(req.Clone(req.Context())) // a middleware may change it
}

// A failedBody is that of a 200 with an error in place of its answer.
type failedBody struct {
	io.ReadCloser
	reported value
}

func errorIn(_ *http.Request, resp *http.Response) []byte {
	body, failed := resp.Body.(failedBody)
	if !failed {
		return nil
	}
	return slices.Concat([]byte(`{"error":`), body.reported, []byte("}"))
}
