package bidegrpc

import (
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/loop"
)

// An ending is a status to package status, and a *bide.Error to package errors.
type ending struct {
	why    *bide.Error
	status *status.Status
}

func (e *ending) Error() string              { return e.why.Error() }
func (e *ending) Unwrap() error              { return e.why }
func (e *ending) GRPCStatus() *status.Status { return e.status }

// error is what the caller gets once the loop has ended; last is nil if no attempt was made.
func (c *call) error(last *attempt) error {
	end := &c.loop.End
	if end.Reason == "" {
		return nil
	}
	if c.loop.MayHaveRun && !c.safe {
		end.MarkWrite()
	}
	why := front.Error(end)
	own, overrules := ownCode(end)
	if last != nil && last.err != nil {
		if s := status.Convert(last.err); !overrules || s.Code() == own {
			return &ending{why, s}
		}
	}
	s := status.New(own, why.Error())
	if wait := time.Until(end.RetryAt); wait > 0 {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)}) // fails only for OK
	}
	return &ending{why, s}
}

// ownCode is the code of an ending that the server gave no status for, and whether it
// also takes the place of a status with another code.
func ownCode(end *loop.Ending[loop.Reason]) (code codes.Code, overrules bool) {
	switch end.Reason {
	case loop.Cancelled:
		return codes.Canceled, true
	case loop.Deadline:
		// While there is time left, the server's status says more.
		return codes.DeadlineExceeded, end.Cause != nil
	case loop.WaitTooLong, loop.TooCostly:
		return codes.ResourceExhausted, true
	case loop.BreakerOpen:
		return codes.Unavailable, true
	}
	return codes.Unavailable, false
}
