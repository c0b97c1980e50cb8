package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// StartSentinel starts a sentinel that knows r's first node as the master called
// name, and returns its host:port. Its own password is none if empty.
func (r *Redis) StartSentinel(name, password string) string {
	r.tb.Helper()
	_, port := launchOnFreePort(r.tb, func(port int) *exec.Cmd {
		dir := r.tb.TempDir()
		config := fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nrequirepass %q\nsentinel monitor %s 127.0.0.1 %d 1\n",
			port, dir, password, name, r.nodes[0].port)
		if r.config.Password != "" {
			config += fmt.Sprintf("sentinel auth-pass %s %q\n", name, r.config.Password)
		}
		file := filepath.Join(dir, "sentinel.conf")
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			r.tb.Fatal(err)
		}
		return exec.Command(r.server, file, "--sentinel")
	}, "+monitor master")
	return loopback(port)
}
