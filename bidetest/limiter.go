package bidetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/allowance"
)

// An Algorithm is the way a [Limiter] counts requests. Refused requests never count.
type Algorithm int

const (
	// FixedWindow accepts Limit requests in each Window. The windows follow one
	// another from the first request.
	FixedWindow Algorithm = iota
	// SlidingWindow accepts Limit requests in any span of one Window.
	SlidingWindow
	// TokenBucket starts with Burst tokens, and gains Limit in each Window.
	TokenBucket
)

// Limits configure a [Limiter], which keeps its own copy. Limit and Window are required.
type Limits struct {
	Limit  int // requests in each Window, over all clients and paths
	Window time.Duration

	Algorithm Algorithm // FixedWindow by default
	Burst     int       // a TokenBucket's size; 0 means Limit
	Style     Style     // RetryAfter by default

	// Status is a refusal's status. 0 means 429, or 403 in the GitHub style.
	Status int

	// Latency delays every reply. A request is judged, and its headers are
	// worded, when it arrives.
	Latency time.Duration

	// Handler serves the accepted requests. If nil, they get 200 and "ok\n".
	Handler http.Handler
}

// A Verdict is a [Limiter]'s record of one request.
type Verdict struct {
	Time     time.Time
	Accepted bool
}

// A Limiter is a handler that refuses requests over a rate limit. It is safe
// for concurrent use. Make one with [NewLimiter].
type Limiter struct {
	limits Limits

	mu       sync.Mutex
	requests allowance.Allowance
	verdicts []Verdict
	accepted int
}

// NewLimiter returns a Limiter with its whole allowance unspent. Like
// httptest's constructors, it panics if its argument makes no sense.
func NewLimiter(l Limits) *Limiter {
	switch {
	case l.Limit <= 0 || l.Window <= 0:
		panic(fmt.Sprintf("bidetest: Limit and Window must be positive, got %d and %v", l.Limit, l.Window))
	case l.Burst < 0 || l.Burst > 0 && l.Algorithm != TokenBucket:
		panic(fmt.Sprintf("bidetest: Burst must be 0, or positive with TokenBucket, got %d", l.Burst))
	case l.Algorithm < FixedWindow || l.Algorithm > TokenBucket:
		panic(fmt.Sprintf("bidetest: unknown Algorithm %d", l.Algorithm))
	case l.Style < RetryAfter || l.Style > GitHub:
		panic(fmt.Sprintf("bidetest: unknown Style %d", l.Style))
	case l.Status != 0 && (l.Status < 200 || l.Status > 999):
		panic(fmt.Sprintf("bidetest: Status %d is not a final HTTP status", l.Status))
	}
	if l.Style == GitHub {
		l.Status = cmp.Or(l.Status, http.StatusForbidden)
	}
	l.Status = cmp.Or(l.Status, http.StatusTooManyRequests)
	requests := allowance.Allowance{Algorithm: allowance.Algorithm(l.Algorithm), Limit: l.Limit, Size: cmp.Or(l.Burst, l.Limit), Window: l.Window}
	return &Limiter{limits: l, requests: requests}
}

// ServeHTTP judges and records a request, then refuses or serves it.
func (l *Limiter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d := l.judge()
	l.limits.describe(w.Header(), d)
	pause(r.Context(), l.limits.Latency)
	switch {
	case !d.Accepted:
		http.Error(w, "rate limit exceeded", l.limits.Status)
	case l.limits.Handler != nil:
		l.limits.Handler.ServeHTTP(w, r)
	default:
		fmt.Fprintln(w, "ok")
	}
}

// A decision is a Limiter's answer to one request.
type decision struct {
	Verdict
	remaining int
	reset     time.Duration // until remaining next grows
}

func (l *Limiter) judge() (d decision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d.Time = time.Now()
	l.requests.Advance(d.Time)
	d.Accepted = l.requests.Until(1) == 0
	l.verdicts = append(l.verdicts, d.Verdict)
	if d.Accepted {
		l.requests.Take(1)
		l.accepted++
	}
	d.remaining = l.requests.Remaining()
	d.reset = l.requests.Until(d.remaining + 1)
	return d
}

// Verdicts returns a record of each request so far, in order of arrival.
func (l *Limiter) Verdicts() []Verdict {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.verdicts)
}

// Totals counts the requests so far.
func (l *Limiter) Totals() (accepted, refused int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted, len(l.verdicts) - l.accepted
}
