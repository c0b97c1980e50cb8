package testserver_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// ask sends commands that have one-line replies, and returns the last reply.
func ask(addr string, timeout time.Duration, commands ...string) (reply string, err error) {
	conn, err := net.DialTimeout("tcp", addr, time.Minute)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	replies := bufio.NewReader(conn)
	for _, command := range commands {
		fmt.Fprintf(conn, "%s\r\n", command)
		if reply, err = replies.ReadString('\n'); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(reply), nil
}

func expect(t *testing.T, addr, want string, commands ...string) {
	t.Helper()
	if got, err := ask(addr, time.Minute, commands...); !strings.HasPrefix(got, want) {
		t.Errorf("%q: got %q, %v; want %q", commands, got, err, want)
	}
}

func TestRedisFreezesDiesAndRestarts(t *testing.T) {
	t.Parallel()
	r := testserver.StartRedis(t, testserver.RedisConfig{Password: "sesame"})
	expect(t, r.Addr(), "-NOAUTH", "INCR n")
	expect(t, r.Addr(), ":1", "AUTH sesame", "INCR n")

	r.Freeze()
	if _, err := ask(r.Addr(), 100*time.Millisecond, "PING", "PING"); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("frozen: got %v, want a timeout", err)
	}
	r.Thaw()
	expect(t, r.Addr(), ":2", "AUTH sesame", "INCR n")

	r.Kill()
	if reply, err := ask(r.Addr(), time.Minute); err == nil {
		t.Errorf("killed: got %q, want a refused connection", reply)
	}
	r.Restart()
	expect(t, r.Addr(), ":1", "AUTH sesame", "INCR n")
}

func TestRedisClusterTakesWritesAtOnce(t *testing.T) {
	testserver.Slow(t) // a cluster takes seconds to form
	t.Parallel()
	r := testserver.StartRedis(t, testserver.RedisConfig{Cluster: true, Password: "sesame"})
	var replies string
	for _, addr := range r.Addrs() {
		reply, err := ask(addr, time.Minute, "AUTH sesame", "INCR n")
		if err != nil {
			t.Fatal(err)
		}
		replies += reply + "\n"
	}
	if strings.Count("\n"+replies, "\n:1\n") != 1 || strings.Count(replies, "-MOVED") != 2 {
		t.Errorf("want one owner and two redirects, got:\n%s", replies)
	}
}

func TestServerStopsWithItsTest(t *testing.T) {
	t.Parallel()
	var addr string
	t.Run("frozen", func(t *testing.T) {
		r := testserver.StartRedis(t, testserver.RedisConfig{})
		addr = r.Addr()
		r.Freeze()
	})
	if _, err := ask(addr, time.Minute); err == nil {
		t.Errorf("%s still takes connections", addr)
	}
}
