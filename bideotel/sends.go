package bideotel

import (
	"net/http"
	"sync"

	"go.opentelemetry.io/otel/trace"
)

// sends counts how often a call has sent its request. The attempt's number would
// not do: the resend after a token refresh is no attempt, and the refresh itself
// is another request under the same context.
type sends struct {
	host     string
	callSpan trace.SpanID

	mu      sync.Mutex
	earlier int           // sends before the call began, as of a body that it resumes
	byRoute map[route]int // nil before the first attempt and after the end, which the context outlives
}

// A route tells requests apart. It omits the query, which a signer may renew.
type route struct{ method, path string }

// sendsKey finds the innermost call's sends, whichever observer started it.
type sendsKey struct{}

func (s *sends) attempt(number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byRoute == nil {
		s.byRoute, s.earlier = map[route]int{}, number-1
	}
}

func (s *sends) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byRoute = nil
}

// count records a send of req, and returns how many came before it.
func (s *sends) count(req *http.Request) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byRoute == nil || req.URL.Host != s.host {
		return 0
	}
	r := route{req.Method, req.URL.Path}
	before := s.byRoute[r]
	s.byRoute[r]++
	return s.earlier + before
}
