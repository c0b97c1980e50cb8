package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/bide-go/bide/bidehttp"
)

// Bearer returns the [Auth] step named "bearer", which sets the Authorization
// header. It calls token for the first request, and keeps the result until a
// server answers 401. Then it calls token once, for all concurrent callers, and
// resends without spending an attempt. A second 401 is final, and so is the first
// if the body cannot be sent again.
//
// Calls of token never overlap. Each serves many callers, so its context has none
// of their values, and ends when those who were waiting for it have all left. Its
// error or panic ends their calls with a [*TokenError], so it does its own retrying.
//
// identity names the account, and stands in for its changing tokens in the gate's
// key. Steps with the same identity share a limit if they share a gate or its
// store. If it is "", the step has an identity of its own.
func Bearer(identity string, token func(context.Context) (string, error)) Step {
	tokens := &tokenCache{source: token}
	s := Step{name: "bearer", stage: Auth, phase: authorizing, run: tokens.authorize, identity: cmp.Or(identity, rand.Text())}
	if token == nil {
		s.problem = noFunction
	}
	return s
}

func (c *tokenCache) authorize(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	token, err := c.get(req.Context(), false)
	if err != nil {
		return nil, err
	}
	resp, err := send(clone(req), token, next)
	if !unauthorized(resp, err) {
		return resp, err
	}
	second := callOf(req).renewed.Swap(true)
	if second {
		return resp, err
	}

	c.reject(token)
	again, replayErr := replay(req)
	if replayErr != nil {
		return resp, err
	}
	discard(resp) // first, as the token function may need the connection
	token, err = c.get(req.Context(), true)
	if err != nil {
		closeBody(again.Body)
		return nil, err
	}
	return send(again, token, next)
}

func send(req *http.Request, token *fetch, next http.RoundTripper) (*http.Response, error) {
	req.Header.Set("Authorization", "Bearer "+token.value)
	resp, err := next.RoundTrip(req)
	if err == nil && resp.StatusCode < 400 {
		callOf(req).renewed.Store(false) // the token may expire again before a resume
	}
	return resp, err
}

func unauthorized(resp *http.Response, err error) bool {
	if e, ok := errors.AsType[*bidehttp.StatusError](err); ok {
		return e.StatusCode == http.StatusUnauthorized
	}
	return err == nil && resp.StatusCode == http.StatusUnauthorized
}
