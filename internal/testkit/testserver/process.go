// Package testserver starts real servers on loopback for tests and benchmarks:
// express-rate-limit, nginx, Varnish, Docker's registry, and Redis or Valkey.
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

const (
	// stepTime bounds each step of a start. It is generous, for a loaded machine.
	stepTime = time.Minute
	pollTime = 5 * time.Millisecond

	// Ports are picked below the range that kernels hand out, so that no client socket takes
	// one while its server restarts. So is the port 10,000 higher, where a Redis cluster meets.
	firstPort, ports = 12000, 10000
	portTries        = 20
)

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
	port   int
	exited chan struct{}
}

// start launches the command for a free port, and tries another if a test running
// beside this one takes it first.
func start(tb testing.TB, ready string, command func(port int) *exec.Cmd) *process {
	tb.Helper()
	for range portTries {
		p := &process{port: firstPort + rand.IntN(ports)}
		listener, err := net.Listen("tcp", p.addr())
		if err != nil {
			continue
		}
		listener.Close()
		err = p.launch(tb, command(p.port), ready)
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "already in use") {
			check(tb, err)
			return p
		}
	}
	tb.Fatalf("no free port in %d tries", portTries)
	return nil
}

// launch runs cmd until the test ends, and waits for it to print ready. Unlike
// a dial, that proves that the port is this process's and not a neighbour's.
func (p *process) launch(tb testing.TB, cmd *exec.Cmd, ready string) error {
	log, err := os.Create(filepath.Join(tb.TempDir(), "output"))
	check(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	check(tb, cmd.Start())
	p.cmd, p.exited = cmd, make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(p.exited)
	}()
	tb.Cleanup(p.kill)

	timeout := time.AfterFunc(stepTime, p.kill)
	defer timeout.Stop()
	for !strings.Contains(readFile(tb, log.Name()), ready) {
		select {
		case <-p.exited:
			return fmt.Errorf("%s did not get ready (%v):\n%s", cmd.Path, cmd.ProcessState, readFile(tb, log.Name()))
		case <-time.After(pollTime):
		}
	}
	return nil
}

// kill ends p, frozen or not, and waits until its port is free.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

func (p *process) addr() string { return loopback(p.port) }

func (p *process) url() string { return "http://" + p.addr() }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// configFile writes a file in a folder of its own, and returns its path.
func configFile(tb testing.TB, format string, args ...any) string {
	path := filepath.Join(tb.TempDir(), "config")
	check(tb, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func readFile(tb testing.TB, path string) string {
	text, err := os.ReadFile(path)
	check(tb, err)
	return string(text)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
