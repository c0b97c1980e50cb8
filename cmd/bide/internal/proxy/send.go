package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/wire"
)

const (
	// lateWait is the longest hold for a request that came after the proxy was told to stop.
	lateWait = time.Second
	// negligibleWait spares most requests a policy of their own.
	negligibleWait = 50 * time.Millisecond
)

// connect makes the way to r's upstream. It sets no deadline of its own: the policy's
// MaxWait bounds a hold, and an attempt lasts for as long as a client waits for it.
func (r *route) connect() {
	c := r.proxy.config
	r.pool = wire.NewPool(cmp.Or(c.Base, onward.Transport(r.TLS)))
	var attempts http.RoundTripper = counter{r}
	if r.Login != nil {
		attempts = signer{r.Login, attempts, c.Log}
	}
	t := c.Transport.WithBase(&wire.Chain{RoundTripper: attempts, End: r.pool, MayPause: r.mayPause})
	t.IdleTimeout = c.IdleTimeout
	if c.OneLimit {
		origin := r.url.Scheme + "://" + r.url.Host
		t.GateKey = func(*http.Request) string { return origin }
	}
	t.Policy = with(t.Policy, bide.OnEvent(share.Observe), bide.OnEvent(r.observe))
	r.policy, r.transport = t.Policy, t
	// A read that gets no headers is sent again beside the first, as the upstream may only be slow.
	r.forReads = with(r.policy, bide.Hedge(c.IdleTimeout))
	if c.LLM {
		r.transport = bidellm.NewTransport(t)
	}
}

// mayPause tells a live stream, in which a pause is no fault, from a file. A download from a host
// that nobody named is left alone too, if to cut it could only fail it.
func (r *route) mayPause(req *http.Request, resp *http.Response) bool {
	_, validator, strong := wire.Validator(resp.Header)
	switch {
	case req.Method != http.MethodGet:
		return true
	case r.unnamed:
		return !strong || resp.Header.Get("Accept-Ranges") != "bytes"
	}
	return resp.ContentLength <= 0 && validator == ""
}

// with adds options that are known to be valid.
func with(policy *bide.Policy, options ...bide.Option) *bide.Policy {
	policy, err := policy.With(options...)
	if err != nil {
		panic(err)
	}
	return policy
}

func reads(req *http.Request) bool {
	return (req.Method == http.MethodGet || req.Method == http.MethodHead) && req.ContentLength == 0
}

// policyFor returns the policy of a request whose client has waited since the given time.
func (r *route) policyFor(req *http.Request, since time.Time) *bide.Policy {
	policy := r.policy
	if reads(req) {
		policy = r.forReads
	}
	if exchangeOf(req.Context()).late {
		return with(policy, bide.MaxWait(lateWait), bide.MaxFailures(1))
	}
	limits, spent := r.proxy.config.Limits, time.Since(since)
	if !reads(req) || spent < negligibleWait { // only a read waits for another's fetch
		return policy
	}
	left := []bide.Option{bide.MaxWait(max(limits.MaxWait-spent, 0))}
	if limits.TotalTimeout > 0 {
		left = append(left, bide.TotalTimeout(max(limits.TotalTimeout-spent, 1)))
	}
	return with(policy, left...)
}

// send makes one call to r's upstream, for a client that has waited since the given time.
func (r *route) send(req *http.Request, since time.Time) (*http.Response, error) {
	req = req.WithContext(bidehttp.WithPolicy(req.Context(), r.policyFor(req, since)))
	resp, err := r.transport.RoundTrip(req)
	if report, _ := bidehttp.ReportOf(resp); report.Truncated {
		// The client gets the reason for giving up, and not half of an error's body.
		resp, err = nil, errors.Unwrap(bidehttp.CheckResponse(resp))
	}
	r.logEnding(req, resp, err)
	if err != nil {
		return nil, err
	}
	r.hideQuery(resp.Header)
	return resp, nil
}
