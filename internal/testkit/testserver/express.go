package testserver

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

//go:embed express/server.js
var expressScript []byte

// A HeaderMode is a set of headers that express-rate-limit can send. All but
// NoHeaders add Retry-After to a refusal.
type HeaderMode string

// The header modes.
const (
	Legacy    HeaderMode = "legacy"  // X-RateLimit-*, with a Unix time
	Draft6    HeaderMode = "draft-6" // RateLimit-*
	Draft7    HeaderMode = "draft-7" // RateLimit as a dictionary
	Draft8    HeaderMode = "draft-8" // RateLimit as a list
	NoHeaders HeaderMode = "none"
)

// ExpressConfig describes a fixed window, which opens at the first request
// after the last one closed. Limit and Window are required.
type ExpressConfig struct {
	Limit   int
	Window  time.Duration
	Headers HeaderMode // Legacy by default

	// Accepted requests get the files in Dir, or are forwarded to the http URL
	// Upstream. With neither, they get 200 and "ok\n".
	Dir, Upstream string
}

// Express is express-rate-limit on Node. It is safe for concurrent use.
type Express struct {
	URL string // such as http://127.0.0.1:12345
	tb  testing.TB
}

// An ExpressLog is a snapshot of what an [Express] has seen.
type ExpressLog struct {
	Accepted, Refused int
	Paths             []string // of the accepted requests, with their queries, in order
}

// StartExpress starts express-rate-limit. Its first use on a machine installs
// the locked packages with npm, into the user's cache folder.
func StartExpress(tb testing.TB, c ExpressConfig) *Express {
	tb.Helper()
	c.Headers = cmp.Or(c.Headers, Legacy)
	switch {
	case c.Limit <= 0 || c.Window < time.Millisecond:
		tb.Fatalf("ExpressConfig needs a Limit and a Window, got %d and %v", c.Limit, c.Window)
	case !slices.Contains([]HeaderMode{Legacy, Draft6, Draft7, Draft8, NoHeaders}, c.Headers):
		tb.Fatalf("ExpressConfig has unknown Headers %q", c.Headers)
	case c.Upstream != "" && (c.Dir != "" || !strings.HasPrefix(c.Upstream, "http://")):
		tb.Fatalf("ExpressConfig's Upstream %q must be an http URL, and excludes Dir", c.Upstream)
	case c.Dir != "":
		c.Dir = absolute(tb, c.Dir)
	}
	node := Find(tb, "node")
	modules := nodeModules(tb)
	script := filepath.Join(tb.TempDir(), "server.cjs")
	if err := os.WriteFile(script, expressScript, 0o600); err != nil {
		tb.Fatal(err)
	}
	_, port := launchOnFreePort(tb, func(port int) *exec.Cmd {
		config, err := json.Marshal(map[string]any{
			"port": port, "limit": c.Limit, "windowMs": c.Window.Milliseconds(),
			"headers": c.Headers, "dir": c.Dir, "upstream": c.Upstream,
		})
		if err != nil {
			tb.Fatal(err)
		}
		cmd := exec.Command(node, script, string(config))
		cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
		return cmd
	}, "accepting connections")
	return &Express{URL: "http://" + loopback(port), tb: tb}
}

// Log returns what the server has seen so far, at no cost to the limit.
func (e *Express) Log() ExpressLog {
	e.tb.Helper()
	var log ExpressLog
	if err := json.Unmarshal(control(e.tb, e.URL), &log); err != nil {
		e.tb.Fatalf("reading the server's log: %v", err)
	}
	return log
}
