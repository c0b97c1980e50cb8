package bideredis

import (
	"context"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/store"
	"github.com/bide-go/bide/internal/testkit/storetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func startServer(tb testing.TB) (*testserver.Redis, *redis.Client) {
	server := testserver.StartRedis(tb, testserver.RedisConfig{})
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), PoolSize: 64})
	tb.Cleanup(func() { client.Close() })
	return server, client
}

func subject(t *testing.T, server *testserver.Redis, admin redis.UniversalClient, s *redisStore) storetest.Subject {
	const step = `local value = redis.call('GET', KEYS[1])
		if value then
			value = string.gsub(value, '"sec":(%d+)', function(sec) return string.format('"sec":%.0f', sec - ARGV[1]) end)
			redis.call('SET', KEYS[1], value, 'KEEPTTL')
		end
		return 1`
	must := func(cmd redis.Cmder) {
		if cmd.Err() != nil {
			t.Error(cmd.Err())
		}
	}
	return storetest.Subject{
		Open: func() store.Store { return s },
		Step: func(key store.Key, d time.Duration) {
			must(admin.Eval(t.Context(), step, []string{s.name(format, key)}, d.Seconds()))
		},
		Overwrite: func(key store.Key, value string) { must(admin.Set(t.Context(), s.name(format, key), value, 0)) },
		Freeze: func() func() {
			server.Freeze()
			return server.Thaw
		},
	}
}

func TestAServerKeepsTheContract(t *testing.T) {
	t.Parallel()
	server, client := startServer(t)
	storetest.Conform(t, subject(t, server, client, &redisStore{client, "test:"}))
}

func TestAClusterKeepsTheContract(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	server := testserver.StartRedis(t, testserver.RedisConfig{Cluster: true})
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: server.Addrs()})
	defer client.Close()
	storetest.Conform(t, subject(t, server, client, &redisStore{client, "test:"}))

	for _, prefix := range []string{"", "{a}", "a{", "[*]"} {
		s := &redisStore{client, prefix}
		want := []store.Key{{1}, {2}, {3}, {4}}
		for _, key := range want {
			mustSync(t, s, store.Request{Key: key, First: true, Turns: hourly})
		}
		keys, err := s.Keys(t.Context())
		slices.SortFunc(keys, func(a, b store.Key) int { return slices.Compare(a[:], b[:]) })
		if !slices.Equal(keys, want) {
			t.Errorf("with the prefix %q the keys are %x, %v", prefix, keys, err)
		}
	}
}

var hourly = []store.Turn{{Name: "t", Count: 1, Gap: time.Hour, Within: store.MaxTime}}

func mustSync(tb testing.TB, s store.Store, r store.Request) *store.Reply {
	tb.Helper()
	reply, err := s.Sync(tb.Context(), &r)
	if err != nil {
		tb.Fatal(err)
	}
	return reply
}

// resender sends each script twice, as go-redis does when it has lost a reply.
type resender struct{ *redis.Client }

func (r resender) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	r.Client.EvalSha(ctx, sha, keys, args...)
	return r.Client.EvalSha(ctx, sha, keys, args...)
}

func TestAResentRequestCountsOnce(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	s := &redisStore{resender{client}, ""}
	for i := range int64(3) {
		reply := mustSync(t, s, store.Request{Turns: hourly, Draws: []store.Draw{{Name: "d", Least: 1, Most: 1, Room: 3, Window: time.Hour}}})
		if reply.Turns[0].Wait.Round(time.Hour) != time.Duration(i)*time.Hour || reply.Draws[0] != (store.Result{Granted: 1, Drawn: i + 1}) {
			t.Errorf("request %d gave %+v", i, reply)
		}
	}
}

func TestAKeyLastsAsLongAsItsCells(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	s := &redisStore{client, "bide:"}
	mustSync(t, s, store.Request{First: true})
	if n := client.DBSize(t.Context()).Val(); n != 0 {
		t.Errorf("a read left %d keys", n)
	}
	const name = "bide:v3:00000000000000000000000000000000"
	client.LPush(t.Context(), name, "of another type")
	if mustSync(t, s, store.Request{Turns: hourly}).Damage == nil {
		t.Error("no damage was reported")
	}
	if life := client.PTTL(t.Context(), name).Val(); life.Round(time.Hour) != time.Hour {
		t.Errorf("the key lasts %v, want an hour", life)
	}
}

// BenchmarkServer gives the operations a second that one server takes, on keys with a fact of
// 400 bytes. Beside it is a plain SET of that fact.
func BenchmarkServer(b *testing.B) {
	_, client := startServer(b)
	s := &redisStore{client, "test:"}
	fact := store.Fact{Name: "f", Data: slices.Repeat([]byte("1"), 400), Keep: time.Minute}
	for name, write := range map[string]func(store.Key) error{
		"sync": func(key store.Key) error {
			_, err := s.Sync(b.Context(), &store.Request{Key: key, Puts: []store.Fact{fact}, Turns: hourly})
			return err
		},
		"SET": func(key store.Key) error {
			return client.Set(b.Context(), string(key[:]), fact.Data, time.Minute).Err()
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				key := store.Key([]byte(rand.Text()))
				for pb.Next() {
					if err := write(key); err != nil {
						b.Error(err)
					}
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
		})
	}
}

func TestGatesShareAServer(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	storetest.RunInRealTime(t, &redisStore{client, "test:"})
}
