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
var Names = []string{"cargo", "go", "npm", "pip", "uv"}

// A Tool is one that the user has named.
type Tool struct {
	Name string
	// Registry is the upstream that the tool is pointed at; nil if it chooses its own.
	Registry *proxy.Upstream
	// ByPort says that it must be given the proxy's port for that, and not the real URL.
	ByPort bool

	// before and after surround the registry's URL in the tool's setting.
	before, after string
}

// For returns the named Tool, and fits its registry to it. Unless it is to run behind the
// forward proxy, it needs a registry.
func For(name string, registry *proxy.Upstream, forwarded bool) (*Tool, error) {
	t := &Tool{Name: name, Registry: registry, ByPort: !forwarded}
	switch {
	case !slices.Contains(Names, name):
		return nil, errors.New("the tool must be one of " + strings.Join(Names, ", "))
	case registry == nil && !forwarded:
		return nil, errors.New("needs a command to run after --, or the registry in --upstream")
	case name == "go":
		return t, t.fitGo(forwarded)
	case registry == nil || name == "npm":
		return t, nil
	case name == "pip" || name == "uv":
		// An index's files lie beside it and not below it, so the proxy serves its whole host.
		t.after = registry.Widen()
		if !strings.HasSuffix(t.after, "simple") {
			t.after += "/simple"
		}
	}
	registry.RewriteLinks = true // on its own port, to lead to the files
	return t, nil
}

// Agent is the start of the tool's User-Agent. It is empty for go, whose is that of any Go program.
func (t *Tool) Agent() string {
	return map[string]string{"npm": "npm/", "pip": "pip/", "uv": "uv/", "cargo": "cargo"}[t.Name]
}

// Files returns the host on which a public registry keeps its files, or nil.
func (t *Tool) Files() *proxy.Upstream {
	if t.Registry == nil {
		return nil
	}
	hosts := map[string]string{"pypi.org": "https://files.pythonhosted.org", "index.crates.io": "https://static.crates.io"}
	files, err := proxy.ParseUpstream(hosts[t.Registry.URL().Host])
	if err != nil {
		return nil
	}
	files.Name = t.Name + "-files"
	return files
}

// Env returns the variables that point the tool at a registry.
func (t *Tool) Env(registry string) []string {
	variable := map[string]string{"go": "GOPROXY", "npm": "npm_config_registry", "pip": "PIP_INDEX_URL", "uv": "UV_DEFAULT_INDEX"}[t.Name]
	if variable == "" {
		return nil
	}
	env := []string{variable + "=" + t.before + registry + t.after}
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
