package bideredis_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// delayed returns the address of a proxy to addr, through which a round trip takes rtt.
func delayed(t testing.TB, addr string, rtt time.Duration) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(slowWriter{to, rtt / 2}, from)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(rtt) // TCP's own handshake
				server, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
				if err != nil {
					client.Close()
					return
				}
				go relay(server, client)
				relay(client, server)
			}()
		}
	}()
	return listener.Addr().String()
}

type slowWriter struct {
	io.Writer
	delay time.Duration
}

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(w.delay)
	return w.Writer.Write(p)
}

// connectAt returns a client of the documented ACL's user, to which each node is rtt away.
func connectAt(t *testing.T, server *testserver.Redis, rtt time.Duration) redis.UniversalClient {
	proxies := map[string]string{}
	for _, addr := range server.Addrs() {
		proxies[addr] = delayed(t, addr, rtt)
	}
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: server.Addrs(), Username: "bide", Password: "PASSWORD",
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, proxies[addr])
		},
	})
	t.Cleanup(func() { client.Close() })
	return client
}

// aloneAndClustered runs a test on one server and on a cluster, under the documented ACL.
func aloneAndClustered(t *testing.T, test func(*testing.T, *testserver.Redis)) {
	t.Parallel()
	var tests sync.WaitGroup
	for i, name := range []string{"server", "cluster"} {
		tests.Go(func() {
			t.Run(name, func(t *testing.T) {
				server := testserver.StartRedis(t, testserver.RedisConfig{Cluster: i == 1, Password: "admin"})
				allow(t, server, 1+i)
				test(t, server)
			})
		})
	}
	tests.Wait()
}

func TestShortLivedProcessUsesAFarStore(t *testing.T) {
	testserver.Slow(t)
	aloneAndClustered(t, func(t *testing.T, server *testserver.Redis) {
		client := connectAt(t, server, 130*time.Millisecond)
		p := newProcess(t, client)
		if err := p.get(serve(t, refuseForAnHour())); err == nil || p.lost.Load() > 0 {
			t.Errorf("the call ended with %v, and the store was lost %d times", err, p.lost.Load())
		}
		client.Close() // as if it had exited
		if !slices.Contains(server.Do("DBSIZE"), "1") {
			t.Error("the refusal was not stored")
		}
	})
}
