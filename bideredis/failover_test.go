package bideredis_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestSharingOutlivesTheMasterBehindASentinel(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	eventually := func(what string, holds func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("it never came about that ", what)
			}
		}
	}
	master := testserver.StartRedis(t, testserver.RedisConfig{Args: []string{"--repl-diskless-sync-delay", "0"}})
	host, port, _ := net.SplitHostPort(master.Addr())
	heir := testserver.StartRedis(t, testserver.RedisConfig{Args: []string{"--replicaof", host, port}})
	eventually("the replica follows", func() bool { return strings.Contains(heir.Do("INFO", "replication")[0], "link_status:up") })
	sentinelAddr := master.StartSentinel("main", "")
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: sentinelAddr})
	defer sentinel.Close()
	eventually("the sentinel knows the replica", func() bool {
		replicas := sentinel.Replicas(t.Context(), "main").Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	sentinel.Set(t.Context(), "main", "down-after-milliseconds", "1000")
	sentinel.Set(t.Context(), "main", "failover-timeout", "3000")
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{sentinelAddr}})
	defer client.Close()

	// hourly reports whether a new process gets the one slot of an hour.
	limited := serve(t, bidetest.NewScript())
	hourly := func() bool { return newHourlyProcess(t, client).get(limited) == nil }
	if !hourly() {
		t.Fatal("the first call was held")
	}
	eventually("the slot is replicated", func() bool { return heir.Do("DBSIZE")[0] == "1" })

	url, busy := serve(t, bidetest.NewScript()), newProcess(t, client)
	master.Kill()
	eventually("a process loses the store, and has it back", func() bool {
		if err := busy.get(url); err != nil {
			t.Fatalf("a call failed in the failover: %v", err)
		}
		return busy.restored.Load() > 0
	})
	if hourly() {
		t.Error("the slot was given twice")
	}
}
