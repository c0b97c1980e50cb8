package main

import (
	"fmt"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/child"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
)

// logHints says how to point tools at the upstreams' ports, unless the flags have done so.
func (p *proxyPlan) logHints(ports []port) {
	given := strings.ReplaceAll(strings.ToLower(fmt.Sprint(p.command, p.env)), "_", "-")
	switch {
	case p.forwards:
	case len(p.tools) > 0:
		for _, tool := range p.tools {
			p.logSettings(tool, p.registryOf(tool, ports))
		}
	case len(p.command) == 0 && p.LLM:
		p.Log.Printf("give the SDK this base URL in place of %s: %s", p.Upstreams[0].URL(), ports[0].url)
	case len(p.command) == 0:
		p.Log.Print("hint: --for TOOL prints the settings for " + recipe.Names)
	case strings.Contains(given, "npm") && !strings.Contains(given, "replace-registry-host"):
		p.Log.Printf("hint: without --for npm or --replace-registry-host=%s, npm may fetch tarballs past the proxy", p.Upstreams[0].URL().Host)
	case len(p.env)+len(p.listen) == 0:
		p.Log.Print("hint: --env NAME gives the command the proxy's URL; without --upstream, it needs none")
	}
}

func (p *proxyPlan) logSettings(tool *recipe.Tool, address string) {
	settings := append(tool.Env(address), child.Timeouts(tool.Name, p.Limits.MaxWait+lastAttempt)...)
	p.Log.Print("set in the environment: " + strings.Join(settings, " "))
	if args := tool.Args(address); len(args) > 0 {
		p.Log.Print("and add the arguments: " + recipe.Quote(args...))
	}
	if tool.Name == "uv" {
		p.Log.Print("hint: uv writes this address into uv.lock; for uv lock and uv sync, use bide proxy -- COMMAND")
	}
}
