package testserver

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// StartVarnish starts Varnish, with its built-in rules, in front of the server at the http
// URL origin, and returns its URL. It gives up on an origin that is silent for timeout.
// It needs a C compiler, and some seconds to compile those rules.
func StartVarnish(tb testing.TB, origin string, timeout time.Duration) string {
	tb.Helper()
	varnishd := Find(tb, "varnishd")
	// Without a jail it keeps its user, so root can use a private temporary folder.
	// Its worker ends when the process that is started here does.
	return start(tb, "said Child starts", func(port int) *exec.Cmd {
		return exec.Command(varnishd, "-j", "none", "-F", "-n", tb.TempDir(), "-T", "none", "-s", "malloc,16m",
			"-a", loopback(port), "-b", strings.TrimPrefix(origin, "http://"), "-p", "vsl_space=1m", "-p", "thread_pool_min=10",
			"-p", "first_byte_timeout="+fmt.Sprint(timeout.Seconds()))
	}).url()
}
