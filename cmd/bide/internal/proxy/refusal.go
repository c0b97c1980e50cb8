package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/internal/wire"
)

// ReasonHeader tells a client why the proxy gave up on its request.
const ReasonHeader = "Bide-Gave-Up"

// A refusal is a request that the proxy will not pass on.
type refusal struct {
	status  int
	why     string
	retryAt time.Time // zero if waiting will not help
}

func (r *refusal) Error() string { return r.why }

// busy refuses a request for which there is no room.
func (p *Proxy) busy() error {
	// There should be room when the latest hold ends.
	retryAt := time.Now().Add(time.Second)
	if until := p.heldUntil.Load(); until != nil && until.After(retryAt) {
		retryAt = *until
	}
	why := fmt.Sprintf("%d requests are waiting already, which is --max-waiting", p.config.MaxWaiting)
	return &refusal{http.StatusServiceUnavailable, why, retryAt}
}

// fail answers a request that has no response from the upstream.
func (r *route) fail(x *exchange, err error) {
	status, h := statusOf(err), x.w.Header()
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case isRefusal:
		status, err = refused.status, refused
		setRetryAfter(h, refused.retryAt)
		r.count(func(c *Counts) { c.Refused++ })
	case x.in.Context().Err() != nil:
		panic(http.ErrAbortHandler) // the client has left; to return would send a 200
	default:
		if e, ok := errors.AsType[*bide.Error](err); ok {
			explain(h, e.Reason, e.RetryAt)
		}
		r.count(func(c *Counts) {
			c.GaveUp++
			c.Unanswered++
		})
	}
	if x.forwarded() && status == http.StatusBadGateway {
		x.unanswered = err
		return
	}
	h.Set("Cache-Control", "no-store")
	http.Error(x.w, "bide proxy: "+termtext.Line(r.proxy.config.Limits.Explain(err)), status)
}

func statusOf(err error) int {
	e, gaveUp := errors.AsType[*bide.Error](err)
	switch {
	case errors.Is(err, wire.ErrExpired):
		return http.StatusServiceUnavailable // at which an SDK signs the request anew
	case gaveUp && (e.Reason == bide.WaitTooLong || e.Reason == bide.Deadline && !e.RetryAt.IsZero()):
		return http.StatusTooManyRequests
	}
	return http.StatusBadGateway
}

// explain tells a client why the proxy gave up, and when to come back if that is
// known. The upstream's own Retry-After is replaced, as it may be minutes old. A
// request that may have run gets none from us: that would invite the client to repeat it.
func explain(h http.Header, reason bide.Reason, retryAt time.Time) {
	h.Set(ReasonHeader, string(reason))
	if reason != bide.UnsafeToResend {
		setRetryAfter(h, retryAt)
	}
}

// setRetryAfter rounds up, so that the client is never early.
func setRetryAfter(h http.Header, at time.Time) {
	if !at.IsZero() {
		seconds := (max(time.Until(at), 0) + time.Second - 1) / time.Second
		h.Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
	}
}
