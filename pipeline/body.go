package pipeline

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/wire"
)

// ErrNotReplayable is why [Outcome.Resend] refuses a request whose body it
// cannot get again, from its first byte.
var ErrNotReplayable = errors.New("pipeline: the request's body cannot be sent again")

// replay returns a copy of a request that has been sent, with its whole body.
func replay(req *http.Request) (*http.Request, error) {
	req = clone(req)
	if !wire.HasBody(req) {
		return req, nil
	}
	if req.GetBody == nil {
		return nil, fmt.Errorf("%w: set GetBody, or put the step before Retry", ErrNotReplayable)
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotReplayable, err)
	}
	req.Body = body
	return req, nil
}

// discard closes resp, if there is one. It reads the short body of an error
// first, so that the connection can carry the resend.
func discard(resp *http.Response) {
	if resp != nil && bidehttp.CheckResponse(resp) == nil {
		closeBody(resp.Body)
	}
}

func closeBody(body io.Closer) {
	if body != nil {
		body.Close()
	}
}

// A onceBody is a response body that both a step and the pipeline may close.
type onceBody struct {
	io.ReadCloser
	others []io.ReadCloser
	once   sync.Once
}

// closeOnce returns a body whose first Close closes body and others.
func closeOnce(body io.ReadCloser, others ...io.ReadCloser) io.ReadCloser {
	if _, already := body.(*onceBody); already && len(others) == 0 {
		return body
	}
	return wire.KeepWritable(&onceBody{ReadCloser: body, others: others}, body)
}

func (b *onceBody) Close() (err error) {
	b.once.Do(func() {
		err = b.ReadCloser.Close()
		for _, other := range b.others {
			other.Close()
		}
	})
	return err
}
