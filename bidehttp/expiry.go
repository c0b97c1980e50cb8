package bidehttp

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// transitTime is allowed for a request to reach the server, or a tenth of its life if less.
const transitTime = 2 * time.Second

// sendBy returns when it is too late to send req, and what expires then. It is zero if that
// had expired when the call began: that is not our doing, and our clock may be wrong.
func sendBy(req *http.Request, began time.Time) wire.Expiry {
	expiry := wire.ExpiryOf(req)
	life := expiry.At.Sub(began)
	if life <= 0 {
		return wire.Expiry{}
	}
	expiry.At = expiry.At.Add(-min(transitTime, life/10))
	return expiry
}

// watchExpiry notes when a call began, if its credential may not last.
func (c *call) watchExpiry() {
	if c.routes == nil && !wire.MayExpire(c.req) {
		return
	}
	req, began := c.req, time.Now()
	c.began = began
	if c.routes == nil {
		c.loop.SendBy = func() time.Time { return sendBy(req, began).At }
	}
}

// expired returns an error if the call has waited until its credential is no good.
func (c *call) expired(attempt int) error {
	if c.began.IsZero() || attempt == 1 && c.loop.End.Waited == 0 {
		return nil
	}
	expiry := sendBy(c.req, c.began)
	if expiry.At.IsZero() || !time.Now().After(expiry.At) {
		return nil
	}
	return fmt.Errorf("%s %w; %s", expiry.What, wire.ErrExpired, expiry.Remedy)
}
