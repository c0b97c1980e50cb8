package testserver

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

//go:embed express/server.js
var expressScript string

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

	// Upstream is the http URL that accepted requests go to. Without one, they get 200 and "ok\n".
	Upstream string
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
	node, modules := Find(tb, "node"), nodePath(tb, expressModules)
	config, err := json.Marshal(c)
	check(tb, err)
	p := start(tb, "accepting connections", func(port int) *exec.Cmd {
		cmd := exec.Command(node, "-", strconv.Itoa(port), string(config))
		cmd.Stdin, cmd.Env = strings.NewReader(expressScript), append(os.Environ(), "NODE_PATH="+modules)
		return cmd
	})
	return &Express{URL: p.url(), tb: tb}
}

// Log returns what the server has seen so far, at no cost to the limit.
func (e *Express) Log() (log ExpressLog) {
	e.tb.Helper()
	_, reply := send(e.tb, http.MethodGet, e.URL+logPath, nil, nil)
	check(e.tb, json.Unmarshal(reply, &log))
	return log
}
