package main

import (
	"os"
	"slices"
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

// run runs the user's command, pointed at the proxy.
func (p *proxyPlan) run(cmd *cobra.Command, s *serving) error {
	command, env := p.command, child.Bypass(s.hosts())
	if p.forward != nil {
		folder, err := child.NewFolder()
		if err != nil {
			return err
		}
		defer folder.Remove()
		if command, env, err = p.forwardedCommand(s, folder); err != nil {
			return err
		}
	}
	named := map[string]string{}
	for i, u := range p.Upstreams {
		named[child.First] = s.urls[0].String()
		if u.Name != "" {
			named[u.Name] = s.urls[i].String()
		}
	}
	for _, v := range p.variables {
		env = append(env, v.For(named))
	}

	c := program.Command(command)
	c.Stdin, c.Stdout, c.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	c.Env = child.Set(os.Environ(), env...)
	return child.Run(c)
}

// hosts are those in the URLs of the upstreams' ports.
func (s *serving) hosts() (hosts []string) {
	for _, u := range s.urls {
		hosts = append(hosts, u.Hostname())
	}
	return slices.Compact(hosts)
}

// forwardedCommand returns the command and its variables for the forward proxy, and
// writes the files that those name.
func (p *proxyPlan) forwardedCommand(s *serving, folder *child.Folder) (command, env []string, err error) {
	wait := p.Limits.MaxWait + lastAttempt
	env = slices.Concat(
		child.Through(s.forwardURL.String(), p.directHosts(s)), p.forward.trust.Extend(folder, p.forward.Authority.Certificate),
		child.Timeouts("", wait), folder.Settings(wait),
	)

	command = p.command
	for _, tool := range p.tools {
		if tool.Registry == nil {
			continue
		}
		registry := tool.Registry.URL()
		if tool.ByPort {
			registry = s.urls[slices.Index(p.Upstreams, tool.Registry)]
		}
		env = append(env, tool.Env(registry.String())...)
		if args := tool.Args(registry.String()); args != nil {
			var path []string
			if command, path, err = recipe.WithCargoArgs(command, args, folder.Path); err != nil {
				return nil, nil, err
			}
			env = append(env, path...)
		}
	}
	return command, env, folder.Err()
}

// directHosts are those that the command is to reach without the forward proxy.
func (p *proxyPlan) directHosts(s *serving) []string {
	hosts := child.NoProxy()
	if len(p.forward.Agents) == 0 { // or else a tool's registry may be there
		hosts = slices.Concat(hosts, []string{"localhost", ".localhost", "127.0.0.1", "0.0.0.0", "::1"}, s.hosts())
	}
	if !onward.HasProxy() { // or else they must be passed on to that
		hosts = append(hosts, p.forward.passThrough...)
	}
	// The user has asked for an upstream to be served. The proxy still leaves alone
	// the other hosts of an entry that covers one.
	return slices.DeleteFunc(hosts, func(entry string) bool {
		return slices.ContainsFunc(p.tools, func(t *recipe.Tool) bool {
			return t.Registry != nil && !t.ByPort && slices.ContainsFunc(p.Upstreams, func(u *proxy.Upstream) bool { return forward.Covers(entry, u.URL()) })
		})
	})
}
