package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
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

// Guard returns h behind the rules, and with the access log.
func (p *Proxy) Guard(h http.Handler, rules access.Rules) http.Handler {
	log, spaced := p.config.Log, &rate.Sometimes{Interval: time.Minute}
	return log.Requests(rules.Guard(h, func(req *http.Request, why string) {
		p.refused.Add(1)
		spaced.Do(func() { log.Warnings.Printf("refused %s: %s", req.RemoteAddr, why) })
	}))
}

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
	status, h := http.StatusBadGateway, x.w.Header()
	if e, ok := errors.AsType[*refusal](err); ok {
		status, err = e.status, e
		setRetryAfter(h, e.retryAt)
		r.proxy.refused.Add(1)
	} else if x.in.Context().Err() != nil {
		panic(http.ErrAbortHandler) // the client has left; to return would send a 200
	} else {
		if e, ok := errors.AsType[*bide.Error](err); ok {
			explain(h, e.Reason, e.RetryAt)
			status = statusOf(e)
		}
		if errors.Is(err, wire.ErrExpired) {
			status = http.StatusServiceUnavailable // at which an SDK signs the request anew
		}
		r.tally.update(func(h *HostTotals) {
			h.GaveUp++
			h.Unanswered++
		})
	}
	if x.forwarded && status == http.StatusBadGateway {
		x.unanswered = err
		return
	}
	h.Set("Cache-Control", "no-store")
	http.Error(x.w, "bide proxy: "+termtext.Line(r.proxy.config.Limits.Explain(err)), status)
}

func statusOf(e *bide.Error) int {
	if e.Reason == bide.WaitTooLong || e.Reason == bide.Deadline && !e.RetryAt.IsZero() {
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
