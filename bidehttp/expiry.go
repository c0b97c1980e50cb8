package bidehttp

import (
	"fmt"
	"time"

	"github.com/bide-go/bide/internal/wire"
)

// watchExpiry notes when a call began, if its credential may not last.
func (c *call) watchExpiry() {
	if c.routes == nil && !wire.MayExpire(c.req) {
		return
	}
	req, began := c.req, time.Now()
	c.began = began
	if c.routes == nil {
		c.loop.SendBy = func() time.Time { return wire.SendBy(req, began) }
	}
}

// expired returns an error if the call has waited until its credential is no good.
func (c *call) expired(attempt int) error {
	if c.began.IsZero() || attempt == 1 && c.loop.End.Waited == 0 {
		return nil
	}
	err := wire.CheckExpiry(c.req, c.began)
	switch {
	case err == nil:
		return nil
	case c.t.models() != nil:
		return fmt.Errorf("%w: use bidellm.NewMiddleware, or sign in the Transport's Base", err)
	}
	return fmt.Errorf("%w: put the signer, or the oauth2.Transport, in the Transport's Base", err)
}
