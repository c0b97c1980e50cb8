package child

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
)

// Through returns the variables that send a command's requests through a proxy, but for
// the hosts in direct.
func Through(proxyURL string, direct []string) (env []string) {
	list := strings.Join(direct, ",")
	if slices.Contains(direct, "*") {
		list = "*" // which means all hosts only if it stands alone
	}
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+proxyURL)
	}
	// Node's own fetch takes a proxy only when it is told to.
	return append(env, "no_proxy="+list, "NO_PROXY="+list, "NODE_USE_ENV_PROXY="+cmp.Or(os.Getenv("NODE_USE_ENV_PROXY"), "1"))
}

// Bypass returns the variables that keep a command's requests for hosts away from the
// forward proxy in the environment, which could not reach this machine's loopback.
// Without such a proxy it returns none, since on macOS and Windows NO_PROXY alone
// makes Python ignore the system's settings.
func Bypass(hosts []string) (env []string) {
	if !onward.HasProxy() {
		return nil
	}
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		list := strings.TrimSpace(cmp.Or(os.Getenv(name), onward.Setting("no_proxy")))
		if list != "*" { // which means all hosts only if it stands alone
			list = strings.TrimPrefix(list+","+strings.Join(hosts, ","), ",")
		}
		env = append(env, name+"="+list)
	}
	return env
}

// NoProxy returns the hosts in this process's NO_PROXY, in both its spellings.
func NoProxy() (hosts []string) {
	all := strings.ReplaceAll(os.Getenv("no_proxy")+" "+os.Getenv("NO_PROXY"), ",", " ")
	for host := range strings.FieldsSeq(all) {
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// timeouts are the variables that say how long a tool waits for a response, with their units.
var timeouts = []struct {
	tool, name string
	unit       time.Duration
}{
	{"npm", "npm_config_fetch_timeout", time.Millisecond},
	{"pip", "PIP_DEFAULT_TIMEOUT", time.Second}, // pip takes either name
	{"pip", "PIP_TIMEOUT", time.Second},
	{"uv", "UV_HTTP_TIMEOUT", time.Second},
	{"cargo", "CARGO_HTTP_TIMEOUT", time.Second},
}

// Timeouts returns the variables that make a tool wait at least so long, or all known
// tools for "".
func Timeouts(tool string, wait time.Duration) (env []string) {
	for _, t := range timeouts {
		had, _ := strconv.ParseInt(setting(t.name), 10, 64) // 0 if unset
		if tool == "" || tool == t.tool {
			env = append(env, fmt.Sprint(t.name, "=", max(had, int64(wait/t.unit))))
		}
	}
	return env
}

// setting returns a variable's value, however npm's are spelled.
func setting(name string) string {
	for _, variable := range os.Environ() {
		if other, value, _ := strings.Cut(variable, "="); spelling(other) == name {
			return value
		}
	}
	return ""
}

// spelling returns one spelling of a variable's name. npm reads its own in any.
func spelling(name string) string {
	if plain := strings.ReplaceAll(strings.ToLower(name), "-", "_"); strings.HasPrefix(plain, "npm_config_") {
		return plain
	}
	return name
}

// Set returns env with the variables in place of those that have their names. A shell
// between us and a tool may reorder them, so that the last would not win.
func Set(env []string, variables ...string) []string {
	nameOf := func(variable string) string {
		name, _, _ := strings.Cut(variable, "=")
		return spelling(name)
	}
	for _, variable := range variables {
		env = slices.DeleteFunc(env, func(old string) bool { return nameOf(old) == nameOf(variable) })
		env = append(env, variable)
	}
	return env
}
