package bideotel

import (
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"weak"

	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"
	"go.opentelemetry.io/otel/trace"
)

// Annotate returns a RoundTripper to put under otelhttp's. It sends through base,
// or [http.DefaultTransport] if that is nil, and is safe for concurrent use.
//
// In a call whose policy comes from [Instrument], it gives the span of each
// resend its http.request.resend_count, which counts retries and redirects alike.
// It also takes the query, which may hold a secret, out of the span's url.full.
func Annotate(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return &annotator{base: base}
}

type annotator struct {
	base http.RoundTripper

	// Each redirect is a call of its own, tied to the one before by nothing but its
	// Request.Response. So the retries that a redirect took are kept by response,
	// for as long as that lives.
	retriesBefore sync.Map // of weak.Pointer[http.Response] to int
}

func (a *annotator) RoundTrip(req *http.Request) (*http.Response, error) {
	s, ok := req.Context().Value(sendsKey{}).(*sends)
	if !ok {
		return a.base.RoundTrip(req)
	}
	retries := s.count(req)
	// A request that otelhttp filters out has no span of its own.
	if span := trace.SpanFromContext(req.Context()); span.IsRecording() && span.SpanContext().SpanID() != s.callSpan {
		span.SetAttributes(semconv.URLFull(withoutSecrets(*req.URL)))
		if resends := a.earlierHops(req) + retries; resends > 0 {
			span.SetAttributes(semconv.HTTPRequestResendCount(resends))
		}
	}

	resp, err := a.base.RoundTrip(req)
	if retries > 0 && resp != nil && resp.StatusCode/100 == 3 {
		key := weak.Make(resp)
		a.retriesBefore.Store(key, retries)
		runtime.AddCleanup(resp, a.retriesBefore.Delete, any(key))
	}
	return resp, err
}

// earlierHops counts the sends of the redirects that led to req.
func (a *annotator) earlierHops(req *http.Request) (n int) {
	for ; req != nil && req.Response != nil; req = req.Response.Request {
		n++
		if retries, ok := a.retriesBefore.Load(weak.Make(req.Response)); ok {
			n += retries.(int)
		}
	}
	return n
}

func withoutSecrets(u url.URL) string {
	u.User, u.Fragment = nil, ""
	if u.RawQuery != "" {
		u.RawQuery = "REDACTED"
	}
	return u.String()
}
