// Package queue_test measures what a caller costs while it waits at a gate.
package queue_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit"
)

// crowd starts n goroutines, has each call wait, and once queued says that they
// all wait, calls release. It returns the heap that each took while it waited,
// beyond its goroutine, and times the queueing and the release.
func crowd(b *testing.B, n int, wait func(), queued func() bool, release func()) (bytes float64) {
	b.StopTimer()
	var ready, done sync.WaitGroup
	start := make(chan struct{})
	ready.Add(n)
	for range n {
		done.Go(func() {
			ready.Done()
			<-start
			wait()
		})
	}
	ready.Wait()
	before := testkit.HeapInUse()

	b.StartTimer()
	close(start)
	for !queued() {
		time.Sleep(time.Millisecond)
	}
	b.StopTimer()
	bytes = (testkit.HeapInUse() - before) / float64(n)
	b.StartTimer()
	release()
	done.Wait()
	return bytes
}

// BenchmarkQueue has callers queue at a closed gate and then go through it. Beside
// it, as many wait on x/time/rate's Limiter, and are cancelled.
func BenchmarkQueue(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		run := func(name string, once func(*testing.B) float64) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				var bytes float64
				for range b.N {
					bytes = once(b)
				}
				b.ReportMetric(bytes, "B/caller")
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/caller")
			})
		}
		run("bide", func(b *testing.B) float64 { return queueAtGate(b, n) })
		run("rate.Limiter", func(b *testing.B) float64 {
			limiter := rate.NewLimiter(rate.Every(time.Hour), 1)
			limiter.Allow()
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			return crowd(b, n, func() { _ = limiter.Wait(ctx) }, func() bool { return limiter.Tokens() < 1-float64(n) }, cancel)
		})
	}
}

// queueAtGate lets one call spend a quota, and another read it again as ample.
func queueAtGate(b *testing.B, n int) float64 {
	quota := func(remaining, reset string) http.Header {
		return http.Header{"X-Ratelimit-Remaining": {remaining}, "X-Ratelimit-Reset": {reset}}
	}
	g, policy := new(gate.Gate), must(bide.NewPolicy(bide.MaxWait(24*time.Hour)))
	req := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "http://api.test/", nil)
	send := func(t *bidehttp.Transport) {
		if _, err := t.RoundTrip(req); err != nil {
			b.Error(err)
		}
	}
	through := func(base http.RoundTripper) *bidehttp.Transport {
		return &bidehttp.Transport{Base: base, Gate: g, Policy: policy}
	}

	// The second call takes the last of the quota, and the crowd waits for its reply.
	send(through(replyWith(quota("1", "3600"))))
	late := lateReply{replyWith(quota("1000000", "3600")), make(chan struct{})}
	var opener sync.WaitGroup
	defer opener.Wait()
	opener.Go(func() { send(through(late)) })
	late.turn <- struct{}{}

	transport := through(replyWith(nil))
	return crowd(b, n, func() { send(transport) }, func() bool { return g.Waiting() == n }, func() { close(late.turn) })
}

// A lateReply takes one turn when its request comes, and replies at the next.
type lateReply struct {
	replyWith
	turn chan struct{}
}

func (r lateReply) RoundTrip(req *http.Request) (*http.Response, error) {
	<-r.turn
	<-r.turn
	return r.replyWith.RoundTrip(req)
}

type replyWith http.Header

func (h replyWith) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header(h), Body: http.NoBody}, nil
}

// BenchmarkQueueBehindADeadline has callers join and leave a queue whose end is far
// beyond the deadline of some who are ahead of them.
func BenchmarkQueueBehindADeadline(b *testing.B) {
	const hurried = 20
	nothing := func(context.Context) (int, error) { return 0, nil }
	for _, n := range []int{2500, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for range b.N {
				g := must(gate.New(gate.Rate(1, time.Minute)))
				ctx, cancel := context.WithCancel(b.Context())
				caller := func(maxWait time.Duration) func() {
					retrier := bide.Retrier[int]{Gate: g, Policy: must(bide.NewPolicy(bide.MaxWait(maxWait)))}
					return func() { _, _ = retrier.Do(ctx, nothing) }
				}
				caller(0)() // takes the first slot
				var ahead sync.WaitGroup
				for range hurried {
					ahead.Go(caller(time.Hour))
				}
				for g.Waiting() < hurried {
					time.Sleep(time.Millisecond)
				}
				crowd(b, n, caller(30*24*time.Hour), func() bool { return g.Waiting() == hurried+n }, cancel)
				ahead.Wait()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/caller")
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
