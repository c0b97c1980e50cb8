package bidehttp

import (
	"context"
	"net/http"

	"github.com/bide-go/bide"
)

// Go sends req through client on a goroutine of its own. Cancelling the future
// ends an attempt or a wait at once, but not a body that has already arrived:
// call Wait, and close the body of any response that it returns.
func Go(client *http.Client, req *http.Request) *bide.Future[*http.Response] {
	return bide.Go(req.Context(), func(pending context.Context) (*http.Response, error) {
		// The future's context ends with this function, and the body must outlive it.
		ctx, cancel := context.WithCancel(req.Context())
		stop := context.AfterFunc(pending, func() {
			if req.Context().Err() == nil {
				cancel()
			}
		})
		resp, err := client.Do(req.WithContext(ctx))
		stop()
		if err != nil {
			cancel()
			return resp, err
		}
		resp.Body = onEnd(resp.Body, cancel)
		return resp, nil
	})
}
