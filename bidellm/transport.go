package bidellm

import (
	"context"
	"net/http"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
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
// A request's bytes are sent unchanged, but for a pool target's own model. One that
// names no model, starts a batch job, is not JSON or is over 32 MiB has a cost of 1.
//
// A stream's response is returned once its first content has come, or after 15
// seconds or 512 KiB without any. If the retries of an error inside a stream
// give up, the caller gets that stream as the server sent it.
func NewTransport(t *bidehttp.Transport) http.RoundTripper {
	if t != nil && t.Base != nil {
		return newTransport(t, t.Base)
	}
	return newTransport(t, new(wire.Pool))
}

// NewMiddleware is [NewTransport] as a middleware for Anthropic's and OpenAI's SDKs.
// Each attempt passes through the middleware that is registered later, after its wait,
// so a signature such as Bedrock's is fresh however long the queue was.
// The SDK's HTTP client sends it, and t.Base is not used.
func NewMiddleware(t *bidehttp.Transport) func(*http.Request, func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	return newTransport(t, nil).do
}

type transport struct {
	retrying *bidehttp.Transport
	sender   sender
}

// newTransport takes a nil base for a middleware.
func newTransport(settings *bidehttp.Transport, base http.RoundTripper) *transport {
	if settings == nil {
		settings = new(bidehttp.Transport)
	}
	t := &transport{sender: sender{base: base}}
	t.retrying = settings.WithBase(&wire.ModelAPI{
		RoundTripper: &wire.Chain{RoundTripper: &t.sender, End: base},
		IsPrompt:     isPrompt, ErrorIn: t.sender.errorIn, WithModel: withModel,
	})
	t.retrying.Retry = predicate(settings.Retry)
	return t
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) { return t.do(req, nil) }

func (t *transport) do(req *http.Request, next sendFunc) (*http.Response, error) {
	if req.URL == nil {
		return t.retrying.RoundTrip(req) // which refuses it
	}
	own := *req
	body, err := readBody(&own)
	if err != nil {
		return nil, err
	}
	return t.start(&own, &call{prompt: parsePrompt(req.URL, body), next: next})
}

// start adds c's prompt to what the caller asks of the gate, and runs the call. The caller's
// own cost stands.
func (t *transport) start(req *http.Request, c *call) (*http.Response, error) {
	d := *admit.DemandOf(req.Context())
	d.Patient = true
	if c.prompt.model != "" {
		d.Label, d.ColdStart = c.prompt.model, true
		if d.Cost == (limit.Cost{}) {
			d.Estimate = func() limit.Cost { return t.sender.history.cost(c.prompt) }
		}
	}
	ctx := admit.WithDemand(context.WithValue(req.Context(), callKey{}, c), d)
	if isRepeatable(req.URL.Path) {
		ctx = bidehttp.WithResend(ctx)
	}
	return t.retrying.RoundTrip(req.WithContext(ctx))
}

func (t *transport) CloseIdleConnections() {
	if base, ok := t.sender.base.(interface{ CloseIdleConnections() }); ok {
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
// creates something. So it makes only a prompt safe to resend, and not one that timed out.
func predicate(own bidehttp.Predicate) bidehttp.Predicate {
	if own == nil {
		own = bidehttp.Any(bidehttp.DefaultPredicate, onConflictOrServerError)
	}
	header := bidehttp.ServerOverride("", func(bidehttp.Outcome) bidehttp.Decision { return bidehttp.NoRetry })
	return func(o bidehttp.Outcome) bidehttp.Decision {
		told := header(o)
		if told == bidehttp.Force && (!isPrompt(o.Request) || o.Response.StatusCode == http.StatusRequestTimeout) {
			told = bidehttp.Retry
		}
		return max(told, own(o))
	}
}
