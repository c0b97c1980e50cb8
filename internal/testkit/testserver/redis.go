package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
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
	tb               testing.TB
	server, password string
	nodes            []*process
}

const (
	redisReady  = "Ready to accept connections"
	clusterPoll = 50 * time.Millisecond
)

// StartRedis starts redis-server, or else valkey-server.
func StartRedis(tb testing.TB, c RedisConfig) *Redis {
	tb.Helper()
	r := &Redis{tb: tb, server: Find(tb, "redis-server", "valkey-server"), password: c.Password}
	size, args := 1, []string{"--bind", "127.0.0.1", "--save", "", "--appendonly", "no", "--requirepass", c.Password}
	if c.Cluster {
		size, args = 3, append(args, "--cluster-enabled", "yes")
	}
	for range size {
		r.nodes = append(r.nodes, start(tb, redisReady, func(port int) *exec.Cmd {
			return exec.Command(r.server, slices.Concat(args, []string{"--port", strconv.Itoa(port), "--dir", tb.TempDir()}, c.Args)...)
		}))
	}
	if c.Cluster {
		r.formCluster()
	}
	return r
}

// formCluster waits until every node takes writes, about two seconds after it starts.
func (r *Redis) formCluster() {
	r.tb.Helper()
	r.runCLI(slices.Concat([]string{"--cluster", "create"}, r.Addrs(), []string{"--cluster-yes"})...)
	for began := time.Now(); ; time.Sleep(clusterPoll) {
		info := strings.Join(r.Do("cluster", "info"), "\n")
		if strings.Count(info, "cluster_state:ok") == len(r.nodes) {
			return
		}
		if time.Since(began) > stepTime {
			r.tb.Fatalf("the cluster was not ready in %v:\n%s", stepTime, info)
		}
	}
}

func (r *Redis) runCLI(args ...string) string {
	r.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), stepTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, Find(r.tb, "redis-cli", "valkey-cli"), args...)
	if r.password != "" {
		cmd.Env = append(os.Environ(), "REDISCLI_AUTH="+r.password, "VALKEYCLI_AUTH="+r.password)
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.tb.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Do sends a command to each node with redis-cli, and returns the replies.
func (r *Redis) Do(command ...string) (replies []string) {
	r.tb.Helper()
	for _, n := range r.nodes {
		replies = append(replies, r.runCLI(append([]string{"-e", "-h", "127.0.0.1", "-p", strconv.Itoa(n.port)}, command...)...))
	}
	return replies
}

// Addr returns the first node's host:port.
func (r *Redis) Addr() string { return r.nodes[0].addr() }

// Addrs returns every node's host:port.
func (r *Redis) Addrs() (addrs []string) {
	for _, n := range r.nodes {
		addrs = append(addrs, n.addr())
	}
	return addrs
}

// Kill ends the server as a crash would. Connections are then refused.
func (r *Redis) Kill() {
	for _, n := range r.nodes {
		n.kill()
	}
}

// Restart kills a server that is no cluster, if it is running, and starts it again on the
// same port, with no data.
func (r *Redis) Restart() {
	r.tb.Helper()
	r.Kill()
	n := r.nodes[0]
	check(r.tb, n.launch(r.tb, exec.Command(r.server, n.cmd.Args[1:]...), redisReady))
}

// Freeze stops the server with SIGSTOP: connections open, but get no answer.
// It skips the test on a system without that signal.
func (r *Redis) Freeze() { r.signal(freeze) }

// Thaw lets a frozen server go on.
func (r *Redis) Thaw() { r.signal(thaw) }

func (r *Redis) signal(s os.Signal) {
	if s == nil {
		r.tb.Skip("this system has no SIGSTOP")
	}
	for _, n := range r.nodes {
		check(r.tb, n.cmd.Process.Signal(s))
	}
}

// StartSentinel starts a sentinel that knows r's first node as the master called
// name, and returns its host:port. Its own password is none if empty.
func (r *Redis) StartSentinel(name, password string) string {
	r.tb.Helper()
	master := fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1\n", name, r.nodes[0].port)
	if r.password != "" {
		master += fmt.Sprintf("sentinel auth-pass %s %q\n", name, r.password)
	}
	return start(r.tb, "+monitor master", func(port int) *exec.Cmd {
		config := configFile(r.tb, "bind 127.0.0.1\nport %d\ndir %q\nrequirepass %q\n%s", port, r.tb.TempDir(), password, master)
		return exec.Command(r.server, config, "--sentinel")
	}).addr()
}
