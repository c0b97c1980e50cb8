package bidegrpc_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidegrpc"
	"github.com/bide-go/bide/gate"
)

// bothWays runs test in virtual time, for a unary call and for a stream.
func bothWays(t *testing.T, name string, test func(t *testing.T, call caller)) {
	for way, call := range map[string]caller{"unary": unary, "stream": streaming} {
		t.Run(strings.TrimSpace(name+" "+way), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, call) })
		})
	}
}

func TestWhatIsSentAgain(t *testing.T) {
	const exhausted, unavailable = codes.ResourceExhausted, codes.Unavailable
	daily := &errdetails.QuotaFailure{Violations: []*errdetails.QuotaFailure_Violation{{QuotaId: "RequestsPerDayPerProject"}}}
	relayed := func(grpc.ServerStream, string) error { return status.Error(unavailable, "the connection is draining") }
	for _, c := range []struct {
		name    string
		method  string
		first   step
		options []grpc.CallOption
		code    codes.Code
		reason  bide.Reason // "" if the second request is to succeed
		wait    time.Duration
	}{
		{name: "a fault of a read", method: get, first: fail(unavailable)},
		{name: "a fault of an idempotent write", method: put, first: fail(unavailable)},
		{name: "a fault after headers", method: get, first: headers(fail(unavailable))},
		{name: "a fault of a write", method: create, first: fail(unavailable), code: unavailable, reason: bide.UnsafeToResend},
		{name: "a fault of an unknown method", method: "/other.Other/Do", first: fail(unavailable), code: unavailable, reason: bide.UnsafeToResend},
		{name: "a fault of a listed method", method: "/other.Other/List", first: fail(unavailable)},
		{name: "a fault, with consent", method: create, first: fail(unavailable), options: []grpc.CallOption{bidegrpc.WithResend()}},
		{name: "a fault with a hint is no refusal", method: create, first: pushback(fail(unavailable), "10"), code: unavailable, reason: bide.UnsafeToResend},
		{name: "a transport's words from a server", method: create, first: relayed, code: unavailable, reason: bide.UnsafeToResend},

		{name: "Envoy's throttle", method: create, first: func(s grpc.ServerStream, request string) error {
			s.SetTrailer(metadata.Pairs("x-envoy-ratelimited", "true"))
			return fail(unavailable)(s, request)
		}},
		{name: "a refusal", method: create, first: fail(exhausted)},
		{name: "exhausted after headers", method: create, first: headers(fail(exhausted)), code: exhausted, reason: bide.UnsafeToResend},
		{name: "exhausted after headers, with a hint", method: create, first: headers(pushback(fail(exhausted), "0"))},
		{name: "pushback", method: create, first: pushback(fail(exhausted), "7000"), wait: 7 * time.Second},
		{name: "RetryInfo", method: create, first: fail(exhausted, retryInfo(9*time.Second)), wait: 9 * time.Second},
		{name: "the longer hint", method: get, first: pushback(fail(unavailable, retryInfo(time.Second)), "20000"), wait: 20 * time.Second},
		{name: "a negative RetryInfo", method: get, first: fail(exhausted, retryInfo(-time.Hour))},
		{name: "negative pushback", method: get, first: pushback(fail(exhausted, retryInfo(1)), "-1"), code: exhausted, reason: bide.NotRetryable},
		{name: "unreadable pushback", method: get, first: pushback(fail(unavailable), "soon"), code: unavailable, reason: bide.NotRetryable},
		{name: "two pushbacks", method: get, first: pushback(fail(unavailable), "1", "2"), code: unavailable, reason: bide.NotRetryable},
		{name: "a daily quota", method: get, first: fail(exhausted, daily, retryInfo(time.Second)), code: exhausted, reason: bide.NotRetryable},
		{name: "a long wait", method: get, first: fail(exhausted, retryInfo(time.Hour)), code: exhausted, reason: bide.WaitTooLong},
		{name: "a long wait after a fault", method: get, first: fail(unavailable, retryInfo(time.Hour)), code: exhausted, reason: bide.WaitTooLong},

		{name: "a final code", method: get, first: pushback(fail(codes.NotFound), "1"), code: codes.NotFound, reason: bide.NotRetryable},
		{name: "INTERNAL", method: get, first: fail(codes.Internal), code: codes.Internal, reason: bide.NotRetryable},
		{name: "a listed code", method: put, first: fail(codes.Aborted, retryInfo(3*time.Second)), wait: 3 * time.Second},
		{name: "a listed code of a write", method: create, first: fail(codes.Aborted), code: codes.Aborted, reason: bide.UnsafeToResend},

		{name: "a slow read", method: get, first: hang, options: []grpc.CallOption{bidegrpc.WithPolicy(policy(bide.AttemptTimeout(time.Second)))}, wait: time.Second},
		{
			name: "a slow write", method: create, first: hang, options: []grpc.CallOption{bidegrpc.WithPolicy(policy(bide.AttemptTimeout(time.Second)))},
			code: codes.DeadlineExceeded, reason: bide.UnsafeToResend, wait: time.Second,
		},
		{
			name: "TotalTimeout", method: get, first: hang, options: []grpc.CallOption{bidegrpc.WithPolicy(policy(bide.TotalTimeout(time.Second)))},
			code: codes.DeadlineExceeded, reason: bide.Deadline, wait: time.Second,
		},
	} {
		bothWays(t, c.name, func(t *testing.T, call caller) {
			s := serve(t, c.first, echo)
			conn := s.connect(t, &bidegrpc.Interceptor{
				RetryCodes: []codes.Code{codes.Aborted},
				Idempotent: func(method string) bool { return strings.HasSuffix(method, "/List") },
			})
			start := time.Now()
			reply, err := call(t.Context(), conn, c.method, "hello", c.options...)
			wantEnding(t, err, c.code, c.reason)
			wantReply, wantRequests := "hello", 2
			if c.reason != "" {
				wantReply, wantRequests = "", 1
			}
			if took := time.Since(start); reply != wantReply || s.requests() != wantRequests || took < c.wait || took > c.wait+3*time.Second {
				t.Errorf("got %q after %d requests and %v, want %q after %d and %v", reply, s.requests(), took, wantReply, wantRequests, c.wait)
			}
		})
	}
}

func TestAMessageOverASizeLimitIsFinal(t *testing.T) {
	for name, c := range map[string]struct {
		server grpc.ServerOption
		call   grpc.CallOption
	}{
		"client sends":    {grpc.EmptyServerOption{}, grpc.MaxCallSendMsgSize(2)},
		"server receives": {grpc.MaxRecvMsgSize(2), grpc.EmptyCallOption{}},
		"server sends":    {grpc.MaxSendMsgSize(2), grpc.EmptyCallOption{}},
		"client receives": {grpc.EmptyServerOption{}, grpc.MaxCallRecvMsgSize(2)},
	} {
		bothWays(t, name, func(t *testing.T, call caller) {
			conn := serveOn(t, bufconn.Listen(1<<16), []step{echo}, c.server).connect(t, new(bidegrpc.Interceptor))
			_, err := call(t.Context(), conn, get, "hello", c.call)
			wantEnding(t, err, codes.ResourceExhausted, bide.NotRetryable)
		})
	}
}

func TestAWriteThatNeverLeftIsSentAgain(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		s := serve(t, echo)
		dial, up := s.dial, time.Now().Add(time.Second/2)
		s.dial = func(ctx context.Context, address string) (net.Conn, error) {
			if time.Now().Before(up) {
				return nil, errors.New("connection refused")
			}
			return dial(ctx, address)
		}
		conn := s.connect(t, &bidegrpc.Interceptor{Policy: policy(bide.InitialDelay(time.Second))})
		if reply, err := call(t.Context(), conn, create, "hello"); reply != "hello" || s.requests() != 1 {
			t.Errorf("got %q and %v after %d requests", reply, err, s.requests())
		}
	})
}

func TestAWriteWhoseConnectionIsCutIsNotSentAgain(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		wires := make(chan net.Conn, 8)
		s := serve(t, func(grpc.ServerStream, string) error { return (<-wires).Close() }, echo)
		dial := s.dial
		s.dial = func(ctx context.Context, address string) (net.Conn, error) {
			wire, err := dial(ctx, address)
			wires <- wire
			return wire, err
		}
		_, err := call(t.Context(), s.connect(t, new(bidegrpc.Interceptor)), create, "hello")
		wantEnding(t, err, codes.Unavailable, bide.UnsafeToResend)
	})
}

func TestAnInterceptorThatDropsOptionsProvesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := serve(t, fail(codes.Unavailable), echo).connect(t, new(bidegrpc.Interceptor), grpc.WithChainUnaryInterceptor(
			func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
				return invoke(ctx, method, req, reply, cc)
			}))
		_, err := unary(t.Context(), conn, create, "hello")
		wantEnding(t, err, codes.Unavailable, bide.UnsafeToResend)
	})
}

// serveFrames answers each stream below gRPC, as a proxy may.
func serveFrames(t *testing.T, answer func(f *http2.Framer, stream uint32) error) *server {
	l := bufconn.Listen(1 << 16)
	t.Cleanup(func() { l.Close() })
	talk := func(conn net.Conn) {
		defer conn.Close()
		f := http2.NewFramer(conn, conn)
		_, err := conn.Read(make([]byte, len(http2.ClientPreface)))
		for err = errors.Join(err, f.WriteSettings()); err == nil; {
			var frame http2.Frame
			frame, err = f.ReadFrame()
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				err = answer(f, data.StreamID)
			}
		}
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go talk(conn)
		}
	}()
	return reach(l)
}

func TestWhatAProxySaysOfAWrite(t *testing.T) {
	type answer = func(*http2.Framer, uint32) error
	reset := func(code http2.ErrCode) answer {
		return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
	}
	plain := func(code string) answer {
		return func(f *http2.Framer, stream uint32) error {
			var block strings.Builder
			return errors.Join(hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: code}),
				f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte(block.String()), EndHeaders: true, EndStream: true}))
		}
	}
	for name, c := range map[string]struct {
		answer answer
		code   codes.Code
		reason bide.Reason
	}{
		"REFUSED_STREAM":    {reset(http2.ErrCodeRefusedStream), codes.Unavailable, bide.AttemptsSpent},
		"GOAWAY":            {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, codes.Unavailable, bide.AttemptsSpent},
		"429":               {plain("429"), codes.Unavailable, bide.AttemptsSpent},
		"504":               {plain("504"), codes.Unavailable, bide.UnsafeToResend},
		"ENHANCE_YOUR_CALM": {reset(http2.ErrCodeEnhanceYourCalm), codes.ResourceExhausted, bide.UnsafeToResend},
	} {
		bothWays(t, name, func(t *testing.T, call caller) {
			_, err := call(t.Context(), serveFrames(t, c.answer).connect(t, new(bidegrpc.Interceptor)), create, "hello")
			wantEnding(t, err, c.code, c.reason)
		})
	}
}

func TestTheCallerLearnsOfTheLastAttemptOnce(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		last := fail(codes.Unavailable, &errdetails.ErrorInfo{Reason: "DOWN"})
		s := serve(t, pushback(fail(codes.Unavailable), "1"), fail(codes.Unavailable), headers(pushback(last, "3")))
		var (
			header, trailer metadata.MD
			from            peer.Peer
			ends            []error
		)
		_, err := call(t.Context(), s.connect(t, new(bidegrpc.Interceptor)), get, "hello",
			grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from), grpc.OnFinish(func(err error) { ends = append(ends, err) }))

		wantEnding(t, err, codes.Unavailable, bide.AttemptsSpent)
		if want := last(nil, ""); !proto.Equal(status.Convert(err).Proto(), status.Convert(want).Proto()) || !errors.Is(err, want) {
			t.Errorf("the status became %v", status.Convert(err).Proto())
		}
		if len(header["request"]) != 1 || !slices.Equal(trailer["grpc-retry-pushback-ms"], []string{"3"}) || from.Addr == nil || !slices.Equal(ends, []error{err}) {
			t.Errorf("header %v, trailer %v, peer %v, OnFinish %v", header, trailer, from.Addr, ends)
		}
		for i, want := range [][]string{nil, {"1"}, {"2"}} {
			if got := s.seen[i]["grpc-previous-rpc-attempts"]; !slices.Equal(got, want) {
				t.Errorf("request %d told of %v attempts before it", i+1, got)
			}
		}
	})
}

// enoughToProve is more refusals in a row than the gate needs before it ends a call unsent.
const enoughToProve = 12

func TestOurOwnEndingsHaveFittingCodes(t *testing.T) {
	bothWays(t, "cancelled in a wait", func(t *testing.T, call caller) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := call(ctx, serve(t, fail(codes.ResourceExhausted, retryInfo(time.Minute))).connect(t, new(bidegrpc.Interceptor)), get, "")
		wantEnding(t, err, codes.Canceled, bide.Cancelled)
	})
	bothWays(t, "deadline", func(t *testing.T, call caller) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := call(ctx, serve(t, hang).connect(t, new(bidegrpc.Interceptor)), get, "")
		wantEnding(t, err, codes.DeadlineExceeded, bide.Deadline)
	})
	bothWays(t, "too costly", func(t *testing.T, call caller) {
		conn := serve(t, echo).connect(t, &bidegrpc.Interceptor{Gate: newGate(gate.CostRate(10, time.Second))})
		_, err := call(bide.WithCost(t.Context(), 11), conn, get, "")
		wantEnding(t, err, codes.ResourceExhausted, bide.TooCostly)
	})
	bothWays(t, "a turn that is far off", func(t *testing.T, call caller) {
		s := serve(t, fail(codes.ResourceExhausted, retryInfo(time.Minute)))
		conn := s.connect(t, new(bidegrpc.Interceptor))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := call(ctx, conn, get, "")
		wantEnding(t, err, codes.ResourceExhausted, bide.Deadline)
		for range enoughToProve {
			_, err = call(ctx, conn, get, "")
		}
		wantEnding(t, err, codes.DeadlineExceeded, bide.Deadline)
		sent := s.requests()
		_, err = call(ctx, conn, get, "", bidegrpc.WithPolicy(policy(bide.MaxWait(0))))
		wantEnding(t, err, codes.ResourceExhausted, bide.WaitTooLong)
		details := status.Convert(err).Details()
		if s.requests() != sent || len(details) != 1 || details[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration().Round(time.Millisecond) < time.Minute {
			t.Errorf("%d requests, and the details %v", s.requests(), details)
		}
	})
}

func TestStackedInterceptorsDoNotMultiply(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		s, inner := serve(t, fail(codes.Unavailable)), new(bidegrpc.Interceptor)
		conn := s.connect(t, new(bidegrpc.Interceptor), grpc.WithChainUnaryInterceptor(inner.Unary), grpc.WithChainStreamInterceptor(inner.Stream))
		_, err := call(t.Context(), conn, get, "")
		wantEnding(t, err, codes.Unavailable, bide.AttemptsSpent)
		if s.requests() != bide.DefaultMaxFailures {
			t.Errorf("%d requests", s.requests())
		}
	})
}

func TestAPauseHoldsOnlyThoseThatItConcerns(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		refused := func(s grpc.ServerStream, request string) error {
			if request == "" {
				return echo(s, request)
			}
			return fail(codes.ResourceExhausted, retryInfo(time.Hour))(s, request)
		}
		conn := serve(t, refused).connect(t, &bidegrpc.Interceptor{
			GateKey: func(_ context.Context, method string) string { return map[string]string{put: "writes"}[method] },
		})
		as := func(token string) context.Context {
			return metadata.AppendToOutgoingContext(t.Context(), "Authorization", token)
		}
		for range enoughToProve {
			_, _ = call(as("a"), conn, get, "refuse")
		}
		_, err := call(as("a"), conn, get, "")
		wantEnding(t, err, codes.ResourceExhausted, bide.WaitTooLong)
		_, rootTenant := call(bide.WithGateKey(as("a"), "another"), conn, get, "")
		_, otherToken := call(as("b"), conn, get, "")
		_, otherTenant := call(as("a"), conn, get, "", bidegrpc.WithGateKey("tenant"))
		_, otherKey := call(as("a"), conn, put, "")
		_, otherMethod := call(as("a"), conn, create, "")
		if err := errors.Join(rootTenant, otherToken, otherTenant, otherKey, otherMethod); err != nil {
			t.Error(err)
		}
	})
}

func TestOnlyFaultsDrawOnTheBudget(t *testing.T) {
	for code, wantSpent := range map[codes.Code]bool{codes.Unavailable: true, codes.Aborted: false} {
		bothWays(t, code.String(), func(t *testing.T, call caller) {
			conn := serve(t, fail(code)).connect(t, &bidegrpc.Interceptor{RetryCodes: []codes.Code{codes.Aborted}})
			var (
				spent atomic.Bool
				all   sync.WaitGroup
			)
			for range 200 {
				all.Go(func() {
					_, err := call(t.Context(), conn, get, "")
					if e, _ := errors.AsType[*bide.Error](err); e.Reason == bide.BudgetSpent {
						spent.Store(true)
					}
					if status.Code(err) != code {
						t.Error(err)
					}
				})
				time.Sleep(10 * time.Millisecond)
			}
			if all.Wait(); spent.Load() != wantSpent {
				t.Errorf("the budget was spent: %v", spent.Load())
			}
		})
	}
}

func TestOnlyFaultsOpenTheBreaker(t *testing.T) {
	for code, opens := range map[codes.Code]bool{
		codes.Unavailable: true, codes.DeadlineExceeded: true,
		codes.ResourceExhausted: false, codes.Aborted: false, codes.NotFound: false, codes.Internal: false, codes.Canceled: false,
	} {
		for _, method := range []string{get, create} {
			bothWays(t, code.String()+method, func(t *testing.T, call caller) {
				conn := serve(t, fail(code), fail(code), fail(code), echo).connect(t, &bidegrpc.Interceptor{
					Policy: policy(bide.MaxAttempts(1)), RetryCodes: []codes.Code{codes.Aborted},
					Gate: newGate(gate.Breaker(gate.OpenAt(3, 3), gate.ProbeEvery(time.Hour))),
				})
				for range 3 {
					if _, err := call(t.Context(), conn, method, ""); status.Code(err) != code {
						t.Errorf("got %v", err)
					}
				}
				if _, err := call(t.Context(), conn, method, ""); opens {
					wantEnding(t, err, codes.Unavailable, bide.BreakerOpen)
				} else if err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestAnErrorsTextHasTheServersWords(t *testing.T) {
	for _, method := range []string{get, create} {
		bothWays(t, method, func(t *testing.T, call caller) {
			conn := serve(t, fail(codes.Aborted)).connect(t, &bidegrpc.Interceptor{RetryCodes: []codes.Code{codes.Aborted}})
			if _, err := call(t.Context(), conn, method, ""); !strings.HasSuffix(err.Error(), "code = Aborted desc = the server's words") {
				t.Errorf("got %q", err)
			}
		})
	}
}

func TestForeverOutlastsAnInterceptorUnlessAWriteMayHaveRun(t *testing.T) {
	for _, c := range []struct {
		method string
		step   step
		want   codes.Code
	}{
		{get, fail(codes.Unavailable), codes.OK},
		{get, hang, codes.OK},
		{create, fail(codes.ResourceExhausted, retryInfo(time.Hour)), codes.OK},
		{create, fail(codes.Unavailable), codes.Unavailable},
		{create, hang, codes.DeadlineExceeded},
	} {
		bothWays(t, c.method, func(t *testing.T, call caller) {
			conn := serve(t, c.step, c.step, c.step, c.step, echo).connect(t, &bidegrpc.Interceptor{Policy: policy(bide.TotalTimeout(time.Minute))})
			err := bide.Do(t.Context(), policy(bide.Forever()), func(ctx context.Context) error {
				_, err := call(ctx, conn, c.method, "")
				return err
			})
			if status.Code(err) != c.want {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}
