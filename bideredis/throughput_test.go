package bideredis_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bideredis"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// BenchmarkDeclaredRate has eight gates, each 5 ms from Redis, share a rate for five seconds.
// The first second, in which they connect, counts only towards the busiest.
func BenchmarkDeclaredRate(b *testing.B) {
	const gates, callersEach, warmUp, measured = 8, 32, time.Second, 4 * time.Second
	for _, perSecond := range []int{20, 5000, 20000} {
		b.Run(fmt.Sprint(perSecond), func(b *testing.B) {
			server := testserver.StartRedis(b, testserver.RedisConfig{})
			ctx, cancel := context.WithCancel(b.Context())
			time.AfterFunc(warmUp+measured, cancel)
			began := time.Now()
			var mu sync.Mutex
			var sent []time.Duration
			byGate := make([]float64, gates)
			var fleet sync.WaitGroup
			for i := range gates {
				client := redis.NewClient(&redis.Options{Addr: delayed(b, server.Addr(), 5*time.Millisecond)})
				defer client.Close()
				g, _ := gate.New(bideredis.Share(client), gate.Rate(perSecond, time.Second))
				r := bide.Retrier[int]{Gate: g, Key: "k"}
				send := func(context.Context) (int, error) {
					mu.Lock()
					defer mu.Unlock()
					sent = append(sent, time.Since(began))
					byGate[i]++
					return 0, nil
				}
				for range callersEach {
					fleet.Go(func() {
						for ctx.Err() == nil {
							_, _ = r.Do(ctx, send)
						}
					})
				}
			}
			fleet.Wait()

			within := func(from, length time.Duration) float64 {
				first, _ := slices.BinarySearch(sent, from)
				end, _ := slices.BinarySearch(sent, from+length)
				return float64(end-first) / length.Seconds() / float64(perSecond)
			}
			var busiest float64
			for _, from := range sent {
				busiest = max(busiest, within(from, time.Second))
			}
			b.ReportMetric(within(warmUp, measured), "×rate")
			b.ReportMetric(busiest, "×rate-in-the-busiest-second")
			b.ReportMetric(slices.Min(byGate)*gates/float64(len(sent)), "×fair-share-at-least")
			b.ReportMetric(scriptCalls(b, connect(b, server))/float64(len(sent)), "store-ops/call")
		})
	}
}
