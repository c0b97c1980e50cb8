package bidellm

import (
	"context"
	"net/http"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/wire"
)

// NewClient returns a client for a model API's SDK that retries under policy;
// nil is the defaults. Share it among all the callers of that API.
func NewClient(policy *bide.Policy) *http.Client {
	return &http.Client{Transport: NewTransport(&bidehttp.Transport{Policy: policy})}
}

// NewTransport returns a transport for a model API that has t's settings and
// shares its gate; nil is the defaults. It is safe for concurrent use.
//
// A request's bytes are sent unchanged. One that names no model, is not JSON or
// is over 32 MiB has a cost of 1.
//
// A stream's response is returned once its first content has come, or after 15
// seconds or 512 KiB without any. If the retries of an error inside a stream
// give up, the caller gets that stream as the server sent it.
func NewTransport(t *bidehttp.Transport) http.RoundTripper {
	var base http.RoundTripper = new(wire.Pool)
	if t != nil && t.Base != nil {
		base = t.Base
	}
	return &transport{newFront(t, base), base}
}

// NewMiddleware is [NewTransport] as a middleware for Anthropic's and OpenAI's SDKs.
// Each attempt passes through the middleware that is registered later, after its wait,
// so Bedrock's signature and Azure's token are fresh however long the queue was.
// The SDK's HTTP client sends it, and t.Base is not used.
func NewMiddleware(t *bidehttp.Transport) func(*http.Request, func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	f := newFront(t, nil)
	return func(req *http.Request, next sendFunc) (*http.Response, error) {
		return f.do(req, func(attempt *http.Request) (*http.Response, error) {
			return next(attempt.Clone(attempt.Context())) // a middleware may change it
		})
	}
}

// A front puts prompts through a Transport.
type front struct {
	retrying *bidehttp.Transport
	history  history
}

// newFront takes the transport that ends each attempt; nil if that is not known.
func newFront(t *bidehttp.Transport, end http.RoundTripper) *front {
	if t == nil {
		t = new(bidehttp.Transport)
	}
	retrying := t.WithBase(&wire.Chain{RoundTripper: attempts{}, End: end})
	retrying.Retry = predicate(t.Retry)
	return &front{retrying: retrying}
}

func (f *front) do(req *http.Request, send sendFunc) (*http.Response, error) {
	if req.URL == nil {
		return f.retrying.RoundTrip(req) // which refuses it
	}
	own := *req
	body, err := readBody(&own)
	if err != nil {
		return nil, err
	}
	return f.ask(&own, parsePrompt(req.URL, body), send)
}

func (f *front) ask(req *http.Request, p prompt, send sendFunc) (*http.Response, error) {
	c := &call{prompt: p, history: &f.history, send: send}
	ctx := withDemand(context.WithValue(req.Context(), callKey{}, c), p, &f.history)
	if countsTokens(req.URL.Path) {
		ctx = bidehttp.WithResend(ctx)
	}
	resp, err := f.retrying.RoundTrip(req.WithContext(ctx))
	if err == nil {
		c.restore(resp)
	}
	return resp, err
}

type transport struct {
	*front
	base http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.do(req, t.base.RoundTrip)
}

func (t *transport) CloseIdleConnections() {
	if base, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// onConflictOrServerError retries what OpenAI's and Anthropic's SDKs do. Their 409 is a
// lock that timed out.
func onConflictOrServerError(o bidehttp.Outcome) bidehttp.Decision {
	if o.Response != nil && (o.Response.StatusCode == http.StatusConflict || o.Response.StatusCode >= http.StatusInternalServerError) {
		return bidehttp.Retry
	}
	return bidehttp.NoRetry
}

// predicate adds X-Should-Retry to own, which may still forbid a retry. That header does
// not say that nothing ran, and Anthropic's own SDK does not heed it for a request that
// creates something. So it makes only a prompt safe to resend.
func predicate(own bidehttp.Predicate) bidehttp.Predicate {
	if own == nil {
		own = bidehttp.Any(bidehttp.DefaultPredicate, onConflictOrServerError)
	}
	header := bidehttp.ServerOverride("", func(bidehttp.Outcome) bidehttp.Decision { return bidehttp.NoRetry })
	return func(o bidehttp.Outcome) bidehttp.Decision {
		c, ok := callOf(o.Request.Context())
		asks := ok && c.prompt.asks
		told, d := header(o), own(o)
		if told == bidehttp.Force && !asks {
			told = bidehttp.Retry
		}
		if d == bidehttp.Retry && asks && c.streamBehind(o.Response) != nil {
			d = bidehttp.Force
		}
		return max(told, d)
	}
}
