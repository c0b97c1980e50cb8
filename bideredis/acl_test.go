package bideredis_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/bideredis"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// allow runs the first n of the ACL lines in the docs on each of the server's nodes.
func allow(t *testing.T, server *testserver.Redis, n int) {
	page, err := os.ReadFile("../docs/redis.md")
	lines := regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindAllString(string(page), -1)
	if len(lines) != 2 {
		t.Fatalf("the docs have the ACL lines %q: %v", lines, err)
	}
	for _, line := range lines[:n] {
		server.Do(strings.Fields(line)...)
	}
}

// sharesUndenied checks that one process's slot holds another's call, and that
// the server denied them nothing but the CLIENT commands that go-redis can do without.
func sharesUndenied(t *testing.T, server *testserver.Redis, client redis.Scripter, options ...bideredis.Option) {
	t.Helper()
	script := refuseForAnHour()
	url := serve(t, script)
	for range 2 {
		p := newHourlyProcess(t, client, options...)
		if err := p.get(url); err == nil || p.lost.Load() > 0 {
			t.Errorf("the call ended with %v, and the store was lost %d times", err, p.lost.Load())
		}
	}
	if n := len(script.Requests()); n != 1 {
		t.Errorf("the server got %d requests, want 1", n)
	}
	log := strings.Join(server.Do("ACL", "LOG"), "\n")
	for _, denied := range regexp.MustCompile(`(?m)^object\n(.*)`).FindAllStringSubmatch(log, -1) {
		if !strings.HasPrefix(denied[1], "client") {
			t.Errorf("the server denied %s", denied[1])
		}
	}
}

func TestTheDocumentedACLServesAnyDatabase(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, testserver.RedisConfig{Password: "admin"})
	allow(t, server, 1)
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), Username: "bide", Password: "PASSWORD", DB: 3})
	defer client.Close()
	sharesUndenied(t, server, client)
}

func TestTheDocumentedACLServesAClusterWhileSlotsMove(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	server := testserver.StartRedis(t, testserver.RedisConfig{Cluster: true, Password: "admin"})
	allow(t, server, 2)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: server.Addrs(), Username: "bide", Password: "PASSWORD"})
	defer client.Close()
	sharesUndenied(t, server, client)

	// The braces put each key in slot 3300, which is the first node's. While that
	// slot moves, the node sends clients on to the second, where they say ASKING.
	const tag, slot = "bide:{b}", 3300
	ids := server.Do("CLUSTER", "MYID")
	for node, step := range [][]any{{"MIGRATING", ids[1]}, {"IMPORTING", ids[0]}} {
		admin := redis.NewClient(&redis.Options{Addr: server.Addrs()[node], Password: "admin"})
		defer admin.Close()
		if err := admin.Do(t.Context(), append([]any{"CLUSTER", "SETSLOT", slot}, step...)...).Err(); err != nil {
			t.Fatal(err)
		}
	}
	sharesUndenied(t, server, client, bideredis.Prefix(tag))
	if stats := server.Do("INFO", "commandstats")[1]; !strings.Contains(stats, "cmdstat_asking") {
		t.Errorf("no client was sent on to the second node:\n%s", stats)
	}
}
