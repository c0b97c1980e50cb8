package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/bide-go/bide/internal/redact"
)

// left returns why the caller has left; nil if it has not.
func (c *Call) left(ctx context.Context) error {
	err := ctx.Err()
	if err == nil && c.Cancel != nil {
		select {
		case <-c.Cancel:
			// http.Client closes Cancel at its Timeout, racing the context.
			err = context.Canceled
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
				err = context.DeadlineExceeded
			}
		default:
		}
	}
	return err
}

// interrupted ends the call if the caller has left or its time is up.
func (c *Call) interrupted(ctx context.Context) bool {
	if err := c.left(ctx); err != nil {
		c.leftBy(err, context.Cause(ctx))
		return true
	}
	if !c.timeout.IsZero() && time.Until(c.timeout) <= 0 {
		c.stop(Deadline, fmt.Sprintf("TotalTimeout %v is over", c.Rules.TotalTimeout))
		return true
	}
	return false
}

func (c *Call) leftBy(err, cause error) {
	c.End.Cause = err
	if cause != nil && !errors.Is(err, cause) {
		c.End.Cause = fmt.Errorf("%w: %w", err, redact.Error(cause))
	}
	reason := Reason(Cancelled)
	if errors.Is(err, context.DeadlineExceeded) {
		reason = Deadline
	}
	c.stop(reason, c.End.Cause.Error())
}

// toDeadline is the time until the context's deadline or the end of TotalTimeout.
func (c *Call) toDeadline(ctx context.Context) time.Duration {
	left := time.Duration(math.MaxInt64)
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	if !c.timeout.IsZero() {
		left = min(left, time.Until(c.timeout))
	}
	return left
}
