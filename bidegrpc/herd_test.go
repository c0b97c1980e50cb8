package bidegrpc_test

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/test/bufconn"

	"github.com/bide-go/bide/bidegrpc"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// refusals are the ways to refuse a call that may come back after a wait.
var refusals = map[string]func(wait time.Duration) step{
	"pushback": func(wait time.Duration) step {
		return pushback(fail(codes.ResourceExhausted), ms(wait+time.Millisecond))
	},
	"RetryInfo": func(wait time.Duration) step { return fail(codes.ResourceExhausted, retryInfo(wait)) },
	"neither":   func(time.Duration) step { return fail(codes.ResourceExhausted) },
}

// herd sends 200 writes at once, at the defaults, to a server that allows 20 in each second.
// The first burst forces 380 requests, and callers that each retried alone would send 1,100.
func herd(t *testing.T, l net.Listener, call caller, refuse func(time.Duration) step, maxRequests int) {
	const callers, perSecond = 200, 20
	var (
		mu     sync.Mutex
		start  = time.Now()
		counts = map[time.Duration]int{}
		runs   = map[string]int{}
	)
	s := serveOn(t, l, []step{after(5*time.Millisecond, func(s grpc.ServerStream, request string) error {
		mu.Lock()
		defer mu.Unlock()
		now := time.Since(start)
		if counts[now/time.Second]++; counts[now/time.Second] > perSecond {
			return refuse(time.Second-now%time.Second)(s, request)
		}
		runs[request]++
		return echo(s, request)
	})})
	conn := s.connect(t, new(bidegrpc.Interceptor))

	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			request := strconv.Itoa(i)
			reply, err := call(t.Context(), conn, create, request)
			mu.Lock()
			defer mu.Unlock()
			if err != nil || reply != request || runs[request] != 1 {
				t.Errorf("call %d ran %d times, and got %q and %v", i, runs[request], reply, err)
			}
		})
	}
	all.Wait()
	t.Logf("%d requests in %v", s.requests(), time.Since(start).Round(100*time.Millisecond))
	if s.requests() > maxRequests {
		t.Errorf("%d requests", s.requests())
	}
}

func TestAHerdGetsThrough(t *testing.T) {
	for name, refuse := range refusals {
		bothWays(t, name, func(t *testing.T, call caller) { herd(t, bufconn.Listen(1<<16), call, refuse, 450) })
	}
}

func TestAHerdGetsThroughOverTCP(t *testing.T) {
	testserver.Slow(t)
	// These mostly wait, so they run all at once, however few the processors.
	var all sync.WaitGroup
	for name, refuse := range refusals {
		for way, call := range map[string]caller{"unary": unary, "stream": streaming} {
			all.Go(func() {
				t.Run(name+" "+way, func(t *testing.T) { herd(t, must(net.Listen("tcp", "127.0.0.1:0")), call, refuse, 700) })
			})
		}
	}
	all.Wait()
}

// steady offers 30 writes a second, each with a deadline, to a server that allows 20.
func steady(t *testing.T, i *bidegrpc.Interceptor, call caller, refuse func(time.Duration) step) (share float64, requests int) {
	const seconds, allowed = 10, 20
	var (
		start     = time.Now()
		counts    [2 * seconds]atomic.Int32
		succeeded atomic.Int32
		all       sync.WaitGroup
	)
	s := serve(t, after(5*time.Millisecond, func(s grpc.ServerStream, request string) error {
		if now := time.Since(start); counts[now/time.Second].Add(1) > allowed {
			return refuse(time.Second-now%time.Second)(s, request)
		}
		return echo(s, request)
	}))
	conn := s.connect(t, i)
	for range 30 * seconds {
		all.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			if _, err := call(ctx, conn, create, ""); err == nil {
				succeeded.Add(1)
			}
		})
		time.Sleep(time.Second / 30)
	}
	all.Wait()
	return float64(succeeded.Load()) / (allowed * seconds), s.requests()
}

// A call that cannot wait is sent all the same, so the gate saves few requests here.
func TestSteadyTrafficWithDeadlinesUsesTheLimit(t *testing.T) {
	testserver.Slow(t)
	for name, refuse := range refusals {
		bothWays(t, name, func(t *testing.T, call caller) {
			share, requests := steady(t, new(bidegrpc.Interceptor), call, refuse)
			_, ungated := steady(t, &bidegrpc.Interceptor{DisableGate: true}, call, refuse)
			t.Logf("%.2f of the limit, with %d requests against %d with no gate", share, requests, ungated)
			if share < 0.9 || requests > ungated {
				t.Error("want 90% of the limit, with no more requests than without a gate")
			}
		})
	}
}
