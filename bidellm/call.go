package bidellm

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/bide-go/bide/internal/wire"
)

// A sendFunc sends one attempt.
type sendFunc = func(*http.Request) (*http.Response, error)

// A call is what the layers above and below the retries share of one request.
type call struct {
	prompt  prompt
	history *history
	send    sendFunc

	mu      sync.Mutex
	streams map[*http.Response]*http.Response // by the refusal that stands for each
}

type callKey struct{}

func callOf(ctx context.Context) (*call, bool) {
	c, ok := ctx.Value(callKey{}).(*call)
	return c, ok
}

var errNoCall = errors.New("bidellm: the policy's CallContext must derive its context from the one that it is given")

// attempts is the base under the retries.
type attempts struct{}

func (attempts) RoundTrip(req *http.Request) (*http.Response, error) {
	c, ok := callOf(req.Context())
	if !ok {
		return nil, errNoCall
	}
	input := c.history.guessInput(c.prompt)
	resp, err := c.send(wire.ForEnd(req))
	if err != nil || resp == nil || resp.StatusCode != http.StatusOK || resp.Body == nil || req.Method != http.MethodPost {
		return resp, err
	}
	start, reported := readOpening(req.Context(), resp, c.prompt)
	if f, failed := failureOf(reported); failed {
		resp.Body.Close()
		resp.Body, _ = getterOf(start)()
		refusal := refusalFor(resp, f)
		c.remember(refusal, resp)
		return refusal, nil
	}
	if reported == nil && c.prompt.asks {
		c.history.cached(c.prompt)
		c.history.meter(resp, c.prompt, input, start)
	}
	return resp, nil
}
