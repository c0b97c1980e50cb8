package testserver

import (
	"fmt"
	"net/url"
	"os/exec"
	"testing"
	"time"
)

// StartVarnish starts Varnish, with its built-in rules, in front of the server at
// origin, and returns its URL. It gives up on an origin that is silent for timeout.
// It needs a C compiler, and some seconds to compile those rules.
func StartVarnish(tb testing.TB, origin string, timeout time.Duration) string {
	tb.Helper()
	varnishd := Find(tb, "varnishd")
	backend, err := url.Parse(origin)
	if err != nil {
		tb.Fatal(err)
	}
	// Without a jail it keeps its user, so root can use a private temporary folder.
	// Its worker ends when the process that is started here does.
	_, port := launchOnFreePort(tb, func(port int) *exec.Cmd {
		return exec.Command(varnishd, "-j", "none", "-F", "-n", tb.TempDir(), "-T", "none", "-s", "malloc,16m",
			"-a", loopback(port), "-b", backend.Host, "-p", "vsl_space=1m", "-p", "thread_pool_min=10",
			"-p", "first_byte_timeout="+fmt.Sprint(timeout.Seconds()))
	}, "said Child starts")
	return "http://" + loopback(port)
}
