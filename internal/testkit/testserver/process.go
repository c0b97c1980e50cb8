// Package testserver starts real servers on loopback for tests and benchmarks:
// express-rate-limit, nginx, Varnish, and Redis or Valkey.
//
// Each Start function returns once its server is ready, stops it when the test
// ends, and skips the test, naming the program, if that is not installed. The
// servers use sockets, so they cannot run in a synctest bubble.
package testserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience bounds each step of a start. It is generous, for a loaded machine.
const patience = time.Minute

// Find returns the path of the first of names that is installed, or skips.
func Find(tb testing.TB, names ...string) string {
	tb.Helper()
	for _, name := range names {
		// /usr/sbin is not in an ordinary Debian user's PATH.
		for _, file := range []string{name, "/usr/sbin/" + name} {
			if path, err := exec.LookPath(file); err == nil {
				return path
			}
		}
	}
	tb.Skipf("%s is not installed", strings.Join(names, " or "))
	return ""
}

// Slow skips a test that takes long, unless BIDE_SLOW_TESTS is set, as .ci/run does.
func Slow(tb testing.TB) {
	tb.Helper()
	if os.Getenv("BIDE_SLOW_TESTS") == "" {
		tb.Skip("a slow test: set BIDE_SLOW_TESTS=1 to run it")
	}
}

// A process is a running server.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch runs cmd until the test ends, and waits for it to print ready. Unlike
// a dial, that proves that the port is this process's and not a neighbour's.
func launch(tb testing.TB, cmd *exec.Cmd, ready string) (*process, error) {
	log, err := os.Create(filepath.Join(tb.TempDir(), "output"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(p.exited)
	}()
	tb.Cleanup(p.kill)

	timeout := time.After(patience)
	for {
		var failure string
		select {
		case <-p.exited:
			failure = "ended with " + cmd.ProcessState.String()
		case <-timeout:
			p.kill()
			failure = "was not ready in " + patience.String()
		case <-time.After(5 * time.Millisecond):
		}
		output, err := os.ReadFile(log.Name())
		switch {
		case err != nil:
			return nil, err
		case failure != "":
			return nil, fmt.Errorf("%s %s:\n%s", cmd.Path, failure, output)
		case strings.Contains(string(output), ready):
			return p, nil
		}
	}
}

// kill ends p, frozen or not, and waits until its port is free.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// launchOnFreePort launches the command for a free port, and tries another if
// a test running beside this one took it first.
func launchOnFreePort(tb testing.TB, command func(port int) *exec.Cmd, ready string) (*process, int) {
	tb.Helper()
	for tries := 1; ; tries++ {
		port := freePort(tb)
		p, err := launch(tb, command(port), ready)
		if err == nil {
			return p, port
		}
		if tries == 5 || !strings.Contains(strings.ToLower(err.Error()), "already in use") {
			tb.Fatal(err)
		}
	}
}

// freePort picks below the range that kernels hand out, so that no client
// socket takes the port while its server restarts. The same goes for the port
// 10,000 higher, where a Redis cluster's nodes meet.
func freePort(tb testing.TB) int {
	tb.Helper()
	for tries := 1; ; tries++ {
		port := 12000 + rand.IntN(10000)
		l, err := net.Listen("tcp", loopback(port))
		if err == nil {
			l.Close()
			return port
		}
		if tries == 20 {
			tb.Fatalf("no free port: %v", err)
		}
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// absolute returns dir's absolute path, and fails unless it is a folder.
func absolute(tb testing.TB, dir string) string {
	tb.Helper()
	abs, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.ReadDir(abs)
	}
	if err != nil {
		tb.Fatalf("folder to serve: %v", err)
	}
	return abs
}
