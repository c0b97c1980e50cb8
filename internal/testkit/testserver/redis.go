package testserver

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// RedisConfig describes a Redis or Valkey server. It saves no data.
type RedisConfig struct {
	Cluster  bool     // three masters, in place of one server
	Password string   // none if empty
	Args     []string // more of the server's arguments, such as "--rename-command", "AUTH", ""
}

// Redis is a Redis or Valkey server or cluster. Its methods act on every node.
// Addr and Addrs are safe for concurrent use; call the rest from the test's
// goroutine.
type Redis struct {
	tb     testing.TB
	config RedisConfig
	server string
	nodes  []*redisNode
}

type redisNode struct {
	*process
	port int
	dir  string
}

const redisReady = "Ready to accept connections"

// StartRedis starts redis-server, or else valkey-server.
func StartRedis(tb testing.TB, c RedisConfig) *Redis {
	tb.Helper()
	r := &Redis{tb: tb, config: c, server: Find(tb, "redis-server", "valkey-server")}
	size := 1
	if c.Cluster {
		size = 3
	}
	for range size {
		n := &redisNode{}
		n.process, n.port = launchOnFreePort(tb, func(port int) *exec.Cmd {
			n.dir = tb.TempDir()
			return r.command(port, n.dir)
		}, redisReady)
		r.nodes = append(r.nodes, n)
	}
	if c.Cluster {
		r.runCLI(append(append([]string{"--cluster", "create"}, r.Addrs()...), "--cluster-yes")...)
		r.awaitCluster()
	}
	return r
}

func (r *Redis) command(port int, dir string) *exec.Cmd {
	args := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", "", "--appendonly", "no"}
	if r.config.Password != "" {
		args = append(args, "--requirepass", r.config.Password)
	}
	if r.config.Cluster {
		args = append(args, "--cluster-enabled", "yes")
	}
	return exec.Command(r.server, append(args, r.config.Args...)...)
}

func (r *Redis) runCLI(args ...string) string {
	r.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, Find(r.tb, "redis-cli", "valkey-cli"), args...)
	if p := r.config.Password; p != "" {
		cmd.Env = append(os.Environ(), "REDISCLI_AUTH="+p, "VALKEYCLI_AUTH="+p)
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.tb.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// awaitCluster waits until every node takes writes, about two seconds after
// it starts.
func (r *Redis) awaitCluster() {
	r.tb.Helper()
	deadline := time.Now().Add(patience)
	for _, n := range r.nodes {
		for {
			info := r.ask(n.port, "cluster", "info")
			if strings.Contains(info, "cluster_state:ok") {
				break
			}
			if time.Now().After(deadline) {
				r.tb.Fatalf("the cluster was not ready in %v:\n%s", patience, info)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// Do sends a command to each node with redis-cli, and returns the replies.
func (r *Redis) Do(command ...string) (replies []string) {
	r.tb.Helper()
	for _, n := range r.nodes {
		replies = append(replies, r.ask(n.port, command...))
	}
	return replies
}

func (r *Redis) ask(port int, command ...string) string {
	r.tb.Helper()
	return strings.TrimSpace(r.runCLI(append([]string{"-e", "-h", "127.0.0.1", "-p", strconv.Itoa(port)}, command...)...))
}

// Addr returns the first node's host:port.
func (r *Redis) Addr() string { return loopback(r.nodes[0].port) }

// Addrs returns every node's host:port.
func (r *Redis) Addrs() []string {
	var addrs []string
	for _, n := range r.nodes {
		addrs = append(addrs, loopback(n.port))
	}
	return addrs
}

// Kill ends the server as a crash would. Connections are then refused.
func (r *Redis) Kill() {
	for _, n := range r.nodes {
		n.kill()
	}
}

// Restart kills the server if it is running, and starts it again on the same
// port, with no data. A cluster keeps its slots.
func (r *Redis) Restart() {
	r.tb.Helper()
	r.Kill()
	for _, n := range r.nodes {
		p, err := launch(r.tb, r.command(n.port, n.dir), redisReady)
		if err != nil {
			r.tb.Fatal(err)
		}
		n.process = p
	}
	if r.config.Cluster {
		r.awaitCluster()
	}
}

// Freeze stops the server with SIGSTOP: connections open, but get no answer.
// It skips the test on a system without that signal.
func (r *Redis) Freeze() {
	r.tb.Helper()
	r.signal((*process).freeze)
}

// Thaw lets a frozen server go on.
func (r *Redis) Thaw() {
	r.tb.Helper()
	r.signal((*process).thaw)
}

func (r *Redis) signal(send func(*process) error) {
	r.tb.Helper()
	for _, n := range r.nodes {
		if err := send(n.process); errors.Is(err, errors.ErrUnsupported) {
			r.tb.Skip("this system has no SIGSTOP")
		} else if err != nil {
			r.tb.Fatalf("signalling %s: %v", r.server, err)
		}
	}
}
