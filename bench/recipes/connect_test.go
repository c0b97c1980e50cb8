package recipes_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

type (
	text       = wrapperspb.StringValue
	pingClient = *connect.Client[text, text]
)

const pingProcedure = "/ping.v1.PingService/Ping"

// newPingServiceClient stands for the constructor that connect-go generates.
func newPingServiceClient(client connect.HTTPClient, baseURL string, options ...connect.ClientOption) pingClient {
	return connect.NewClient[text, text](client, strings.TrimSuffix(baseURL, "/")+pingProcedure, options...)
}

func newConnect(baseURL string, options ...connect.ClientOption) pingClient {
	client := newPingServiceClient(bidehttp.NewClient(nil), baseURL, options...)
	return client
}

// connectReply is what connect-go's own handler sends for err, in one of its protocols.
func connectReply(contentType string, err error) bidetest.Reply {
	handler := connect.NewUnaryHandlerSimple(pingProcedure, func(context.Context, *text) (*text, error) { return wrapperspb.String("pong"), err })
	body := ""
	if strings.Contains(contentType, "grpc") {
		body = "\x00\x00\x00\x00\x00" // an empty message
	}
	req, w := httptest.NewRequest(http.MethodPost, pingProcedure, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", contentType)
	handler.ServeHTTP(w, req)
	resp := w.Result()
	defer resp.Body.Close()
	return bidetest.Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(must(io.ReadAll(resp.Body)))}
}

func connectErrors(contentType string) []apiError {
	delayed := connect.NewError(connect.CodeResourceExhausted, errors.New("wait"))
	delayed.AddDetail(must(connect.NewErrorDetail(&errdetails.RetryInfo{RetryDelay: durationpb.New(50 * time.Millisecond)})))
	oversize := connect.NewError(connect.CodeResourceExhausted, errors.New("message size 9 is larger than configured max 4"))
	all := []apiError{{"RetryInfo", refused, connectReply(contentType, delayed)}, {"an oversize message", final, connectReply(contentType, oversize)}}

	classes := map[connect.Code]class{
		connect.CodeResourceExhausted: refused,
		connect.CodeUnavailable:       failed, connect.CodeDeadlineExceeded: failed, connect.CodeAborted: failed,
		connect.CodeInternal: failed, connect.CodeUnknown: failed, connect.CodeDataLoss: failed,
	}
	for code := connect.CodeCanceled; code <= connect.CodeUnauthenticated; code++ {
		c, passing := classes[code]
		if !passing {
			c = final
		}
		all = append(all, apiError{code.String(), c, connectReply(contentType, connect.NewError(code, errors.New("no")))})
	}
	return all
}

func connectOperations() []operation {
	with := func(name string, e effect, contentType string, options ...connect.ClientOption) operation {
		s := sdk[pingClient]{
			own:  func(url string) pingClient { return newPingServiceClient(http.DefaultClient, url, options...) },
			ours: func(url string) pingClient { return newConnect(url, options...) },
		}
		return s.operation("connect-go: "+name, e, connectReply(contentType, nil), connectErrors(contentType), func(ctx context.Context, c pingClient) error {
			return errorOf(c.CallUnary(ctx, connect.NewRequest(wrapperspb.String("ping"))))
		})
	}
	return []operation{
		with("a call", writes, "application/proto"),
		with("a call by GET", reads, "application/proto", connect.WithIdempotency(connect.IdempotencyNoSideEffects), connect.WithHTTPGet()),
		with("gRPC-Web", writes, "application/grpc-web+proto", connect.WithGRPCWeb()),
	}
}
