// Package recipe knows how to point each package manager at a registry.
package recipe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
)

// Names lists the tools that [For] knows.
const Names = "cargo, go, npm, pip, uv"

var tools = map[string]Tool{
	"cargo": {Agent: "cargo"},
	"go":    {variable: "GOPROXY"},
	"npm":   {Agent: "npm/", variable: "npm_config_registry"},
	"pip":   {Agent: "pip/", variable: "PIP_INDEX_URL"},
	"uv":    {Agent: "uv/", variable: "UV_DEFAULT_INDEX"},
}

// fileHosts are where the public registries keep their files.
var fileHosts = map[string]string{"pypi.org": "https://files.pythonhosted.org", "index.crates.io": "https://static.crates.io"}

// A Tool is one that the user has named.
type Tool struct {
	Name string
	// Agent is the start of its User-Agent. It is empty for go, whose is that of any Go program.
	Agent string
	// Registry is the upstream that the tool is pointed at; nil if it chooses its own.
	Registry *proxy.Upstream
	// ByPort says that it must be given the proxy's port for that, and not the real URL.
	ByPort bool

	// The variable names the registry, with before and after around its URL.
	variable, before, after string
}

// For returns the named Tool, and fits its registry to it. Unless it is to run behind the
// forward proxy, it needs a registry.
func For(name string, registry *proxy.Upstream, forwarded bool) (*Tool, error) {
	t, known := tools[name]
	t.Name, t.Registry, t.ByPort = name, registry, !forwarded
	switch {
	case !known:
		return nil, errors.New("the tool must be one of " + Names)
	case registry == nil && !forwarded:
		return nil, errors.New("needs a command to run after --, or the registry in --upstream")
	case name == "go":
		return &t, t.fitGo(forwarded)
	case registry == nil || name == "npm":
		return &t, nil
	case name == "pip" || name == "uv":
		// An index's files lie beside it and not below it, so the proxy serves its whole host.
		t.after = registry.Widen()
		if !strings.HasSuffix(t.after, "simple") {
			t.after += "/simple"
		}
	}
	registry.RewriteLinks = true // on its own port, to lead to the files
	return &t, nil
}

// AddUpstreams adds the tool's registry and the host of its files, unless they are there.
func (t *Tool) AddUpstreams(all []*proxy.Upstream) []*proxy.Upstream {
	if t.Registry == nil {
		return all
	}
	if !slices.Contains(all, t.Registry) {
		all = append(all, t.Registry)
	}
	files, err := proxy.ParseUpstream(fileHosts[t.Registry.URL().Host])
	if err != nil || slices.ContainsFunc(all, func(u *proxy.Upstream) bool { return *u.URL() == *files.URL() }) {
		return all
	}
	files.Name = t.Name + "-files"
	return append(all, files)
}

// Env returns the variables that point the tool at a registry.
func (t *Tool) Env(registry string) (env []string) {
	if t.variable != "" {
		env = append(env, t.variable+"="+t.before+registry+t.after)
	}
	if t.Name == "npm" && t.ByPort {
		// npm then swaps the host as it fetches, and keeps the real one in its lock file.
		env = append(env, "npm_config_replace_registry_host="+t.Registry.URL().Host)
	}
	return env
}

// Args returns the arguments that do so for cargo, which has no variable. They replace the
// source of crates.io, which leaves Cargo.lock as it is.
func (t *Tool) Args(registry string) []string {
	if t.Name != "cargo" {
		return nil
	}
	return []string{"--config", `source.crates-io.replace-with="bide"`, "--config", fmt.Sprintf(`source.bide.registry="sparse+%s/"`, registry)}
}
