package main

import (
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/program"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/child"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/forward"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
)

// lastAttempt is the time that a tool must allow beyond the proxy's longest hold.
const lastAttempt = time.Minute

// addForward makes the authority, and finds what the command trusts already.
func (p *proxyPlan) addForward() (err error) {
	if !p.forwards {
		return nil
	}
	for _, tool := range p.tools {
		if tool.Agent != "" {
			p.forward.Agents = append(p.forward.Agents, tool.Agent)
		}
	}
	for i, host := range p.passThrough {
		p.passThrough[i] = strings.TrimSpace(host)
		if p.passThrough[i] == "" || strings.Contains(host, "://") {
			return errors.New("--pass-through takes a host, a .domain or a range of addresses, and no URL")
		}
	}
	p.forward.Excluded = slices.Concat(p.passThrough, child.NoProxy())
	if p.trust, err = child.FindTrust(p.command, p.rootsPEM[forAll]); err != nil {
		return err
	}
	p.forward.Roots = p.trust.Roots
	p.forward.Authority, err = forward.NewAuthority()
	return err
}

// runCommand runs the user's command, pointed at the proxy.
func (p *proxyPlan) runCommand(cmd *cobra.Command, served *proxy.Proxy, ports []port) error {
	var hosts []string
	urls := map[string]string{}
	for i, u := range p.Upstreams {
		hosts = append(hosts, ports[i].url.Hostname())
		urls[u.Name] = ports[i].url.String()
	}
	delete(urls, "")
	urls[child.First] = ports[0].url.String()
	hosts = slices.Compact(hosts)
	command, env := p.command, child.Bypass(hosts)

	if p.forwards {
		l := ports[len(p.Upstreams)]
		f := forward.Serve(l, p.forward, served, p.Log)
		defer f.Close()
		folder, err := child.NewFolder()
		if err != nil {
			return err
		}
		defer folder.Remove()
		if command, env, err = p.pointTools(ports, folder); err != nil {
			return err
		}
		l.url.User = url.UserPassword("bide", f.Password)
		wait := p.Limits.MaxWait + lastAttempt
		env = slices.Concat(
			child.Through(l.url.String(), p.directHosts(hosts)), p.trust.Extend(folder, p.forward.Authority.Certificate),
			child.Timeouts("", wait), folder.Settings(wait), env,
		)
		if err := folder.Err(); err != nil {
			return err
		}
	}
	for _, v := range p.variables {
		env = append(env, v.For(urls))
	}

	c := program.Command(command)
	c.Stdin, c.Stdout, c.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	c.Env = child.Set(os.Environ(), env...)
	p.Log.Flush() // before the command's own lines
	return child.Run(c)
}

// pointTools returns the command and the variables that point each tool at its upstream.
func (p *proxyPlan) pointTools(ports []port, folder *child.Folder) (command, env []string, err error) {
	command = p.command
	for _, tool := range p.tools {
		if tool.Registry == nil {
			continue
		}
		registry := p.registryOf(tool, ports)
		env = append(env, tool.Env(registry)...)
		if args := tool.Args(registry); args != nil {
			var path []string
			if command, path, err = recipe.WithCargoArgs(command, args, folder.Path); err != nil {
				return nil, nil, err
			}
			env = append(env, path...)
		}
	}
	return command, env, nil
}

// registryOf returns the URL at which a tool is to find its upstream.
func (p *proxyPlan) registryOf(tool *recipe.Tool, ports []port) string {
	if tool.ByPort {
		return ports[slices.Index(p.Upstreams, tool.Registry)].url.String()
	}
	return tool.Registry.URL().String()
}

// directHosts are those that the command is to reach without the forward proxy, given the
// hosts of the upstreams' ports.
func (p *proxyPlan) directHosts(own []string) []string {
	hosts := child.NoProxy()
	if len(p.forward.Agents) == 0 { // or else a tool's registry may be there
		hosts = slices.Concat(hosts, []string{"localhost", ".localhost", "127.0.0.1", "0.0.0.0", "::1"}, own)
	}
	if !onward.HasProxy() { // or else they must be passed on to that
		hosts = append(hosts, p.passThrough...)
	}
	if !slices.ContainsFunc(p.tools, func(t *recipe.Tool) bool { return t.Registry != nil && !t.ByPort }) {
		return hosts
	}
	// The user has asked for an upstream to be served. The proxy still leaves alone
	// the other hosts of an entry that covers one.
	return slices.DeleteFunc(hosts, func(entry string) bool {
		return slices.ContainsFunc(p.Upstreams, func(u *proxy.Upstream) bool { return forward.Covers(entry, u.URL()) })
	})
}
