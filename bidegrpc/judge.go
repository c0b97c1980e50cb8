package bidegrpc

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/redact"
)

// Some statuses differ from others of their code only in their message. The tests
// provoke grpc-go's, so that a change of wording shows.
var (
	// broken is how grpc-go says that a stream ended with no status.
	broken = []string{"stream terminated by RST_STREAM", "server closed the stream without sending trailers"}
	// unprocessed is how grpc-go says that HTTP/2 turned the stream away.
	unprocessed = []string{"error code: REFUSED_STREAM", "the connection is draining", "server is draining the connection"}
	// proxyRefusal is how grpc-go says UNAVAILABLE of a plain HTTP 429.
	proxyRefusal = []string{"HTTP status code received from server: 429"}
)

func says(s *status.Status, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s.Message(), phrase) })
}

// judge gives the verdict on an attempt that was made under ctx.
func (c *call) judge(ctx context.Context, a *attempt) loop.Verdict {
	if a.err == nil {
		return loop.Verdict{Outcome: limit.Succeeded}
	}
	// The server has the deadline too, and its answer can beat the context's timer.
	if expired(ctx) {
		<-ctx.Done()
	}
	v := loop.Verdict{Err: redact.Brief(a.err)}
	if inner, ok := errors.AsType[*bide.Error](a.err); ok && inner.GaveUp() {
		v.Stop, v.Detail, v.Hint = loop.Reason(inner.Reason), loop.InnerDetail, max(time.Until(inner.RetryAt), 0)
		return v
	}

	retry := classify(a, &v)
	v.Answered = v.Outcome == limit.Succeeded
	switch {
	case v.Detail != "" || !retry && !slices.Contains(c.interceptor.RetryCodes, status.Code(a.err)):
		v.Stop, v.Hint = loop.NotRetryable, 0
	case v.NotRun || c.safe:
		v.Retry = true
	default:
		v.Stop = loop.UnsafeToResend
		v.Detail = "unsafe to resend: the server may have run " + c.method + ", which is not marked idempotent"
	}
	return v
}

func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}

// classify notes in v what a failed attempt shows, whatever the method and the settings, and
// reports whether its fault may pass. It sets Detail if no retry will help.
func classify(a *attempt, v *loop.Verdict) (mayPass bool) {
	s := status.Convert(a.err)
	found := dialect.Read(asReply(s, a))
	// A server can pass on the status of a call of its own, so the words of this
	// client's transport count only if the server sent nothing.
	own := !a.answered()
	v.Hint, v.Detail, v.NotRun = found.Wait, found.Final, a.unsent || own && says(s, unprocessed)

	switch code := s.Code(); {
	case a.timedOut:
		v.Outcome = limit.Failed
	case code == codes.ResourceExhausted && found.Final != "":
	case code == codes.ResourceExhausted:
		v.Outcome = limit.Throttled
		// Headers show that a handler began. Only its asking for a retry outweighs that.
		v.NotRun = v.NotRun || !own && (len(a.header) == 0 || found.HasWait)
	case code == codes.Unavailable && (found.Shows(dialect.NotRun) || own && says(s, proxyRefusal)):
		v.Outcome, v.NotRun = limit.Throttled, true
	case code == codes.Unavailable && found.HasWait:
		v.Outcome = limit.Throttled
	case code == codes.Unavailable, (code == codes.Internal || code == codes.Canceled) && says(s, broken):
		v.Outcome = limit.Failed
	case code == codes.DeadlineExceeded:
		v.Outcome = limit.Failed
		return false
	case !own:
		v.Outcome = limit.Succeeded
	}
	return v.Outcome == limit.Failed || v.Outcome == limit.Throttled
}

// asReply returns a status as the same service would send it over HTTP, where a wait is read
// alike for every code but RESOURCE_EXHAUSTED.
func asReply(s *status.Status, a *attempt) dialect.Reply {
	reply := dialect.Reply{Status: http.StatusServiceUnavailable, Header: http.Header{}}
	if s.Code() == codes.ResourceExhausted {
		reply.Status = http.StatusTooManyRequests
	}
	for name, values := range a.trailer {
		reply.Header[http.CanonicalHeaderKey(name)] = values
	}
	// Details of a type that is not linked in cannot be written as JSON, nor can a bad message.
	p := s.Proto()
	p.Message = strings.ToValidUTF8(p.Message, "")
	p.Details = slices.DeleteFunc(p.Details, func(detail *anypb.Any) bool {
		_, err := protojson.Marshal(detail)
		return err != nil
	})
	reply.Body, _ = protojson.Marshal(p)
	return reply
}
