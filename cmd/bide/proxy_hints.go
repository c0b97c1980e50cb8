package main

import (
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/child"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
)

// hints say how to point tools at the proxy, which serves its upstreams at urls. Given
// a command to run and the values of --env, they say only what those lack.
func (p *proxyPlan) hints(urls []*url.URL, env []string) (hints []string) {
	if p.forward != nil {
		return nil
	}
	for _, tool := range p.tools {
		address := urls[slices.Index(p.Upstreams, tool.Registry)].String()
		settings := append(tool.Env(address), child.Timeouts(tool.Name, p.Limits.MaxWait+lastAttempt)...)
		hints = append(hints, "set in the environment: "+strings.Join(settings, " "))
		if args := tool.Args(address); len(args) > 0 {
			hints = append(hints, "and add the arguments: "+recipe.Quote(args...))
		}
		if tool.Name == "uv" {
			hints = append(hints, "hint: uv writes this address into uv.lock; for uv lock and uv sync, use bide proxy -- COMMAND")
		}
	}

	npmTarballs := "--replace-registry-host=" + p.Upstreams[0].URL().Host
	switch given := slices.Concat(p.command, env); {
	case len(p.tools) > 0:
		return hints
	case len(p.command) == 0 && p.LLM:
		return []string{"give the SDK this base URL in place of " + p.Upstreams[0].URL().String() + ": " + urls[0].String()}
	case len(p.command) == 0:
		return []string{"hint: --for TOOL prints the settings for " + strings.Join(recipe.Names, ", ")}
	case mentions(given, "npm") && !mentions(slices.Concat(given, os.Environ()), "replace-registry-host"):
		return []string{"hint: without --for npm or " + npmTarballs + ", npm may fetch tarballs past the proxy"}
	case len(env) == 0 && !mentions(p.command, ":"+p.Upstreams[0].Port):
		return []string{"hint: --env NAME gives the command the proxy's URL; without --upstream, it needs none"}
	}
	return nil
}

// mentions finds a setting's name, spelled as a flag or as a variable.
func mentions(texts []string, name string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ReplaceAll(strings.ToLower(text), "_", "-"), name)
	})
}
