package bidegrpc_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidegrpc"
)

// away makes s refuse connections for a while, and returns a count of its dials.
func (s *server) away(d time.Duration) *atomic.Int64 {
	dials, dial, back := new(atomic.Int64), s.dial, time.Now().Add(d)
	s.dial = func(ctx context.Context, address string) (net.Conn, error) {
		dials.Add(1)
		if time.Now().Before(back) {
			return nil, syscall.ECONNREFUSED
		}
		return dial(ctx, address)
	}
	return dials
}

func TestTheFirstRetryFindsThatAServerIsBack(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		s := serve(t, echo)
		s.away(50 * time.Millisecond)
		conn := s.connect(t, &bidegrpc.Interceptor{Policy: policy(bide.MaxAttempts(2))})
		_, err := call(t.Context(), conn, create, "hello")
		wantEnding(t, err, codes.OK, "")
	})
}

func TestManyRetriesShareADial(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		s := serve(t, echo)
		dials := s.away(time.Hour)
		conn := s.connect(t, &bidegrpc.Interceptor{DisableGate: true})
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				_, err := call(t.Context(), conn, get, "hello")
				wantEnding(t, err, codes.Unavailable, bide.AttemptsSpent)
			})
		}
		calls.Wait()
		if dials.Load() > 8 {
			t.Errorf("%d dials", dials.Load())
		}
	})
}

func TestAResetStreamIsRetriedIfThatIsSafe(t *testing.T) {
	for method, reason := range map[string]bide.Reason{get: bide.AttemptsSpent, create: bide.UnsafeToResend} {
		bothWays(t, method, func(t *testing.T, call caller) {
			l := bufconn.Listen(1 << 16)
			proxy := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				panic(http.ErrAbortHandler)
			})}
			proxy.Protocols.SetUnencryptedHTTP2(true)
			go proxy.Serve(l) //nolint:errcheck // It ends with Close.
			defer proxy.Close()
			_, err := call(t.Context(), reach(l).connect(t, new(bidegrpc.Interceptor)), method, "hello")
			wantEnding(t, err, codes.Internal, reason)
		})
	}
}

func TestATokenThatExpiredInTheWaitIsNotSent(t *testing.T) {
	bothWays(t, "", func(t *testing.T, call caller) {
		s := serve(t, fail(codes.ResourceExhausted, retryInfo(2*time.Minute)), echo)
		claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Minute).Unix())
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer eyJ9."+base64.RawURLEncoding.EncodeToString(claims)+".x")
		_, err := call(ctx, s.connect(t, new(bidegrpc.Interceptor)), get, "hello")
		wantEnding(t, err, codes.Unauthenticated, bide.NotRetryable)
		if s.requests() != 1 {
			t.Errorf("%d requests", s.requests())
		}
	})
}
