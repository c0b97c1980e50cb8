package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/child"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
)

const (
	serviceAddress = "127.0.0.1:8080"
	freeAddress    = "127.0.0.1:0"

	everyUpstream = "true"
)

// A proxyPlan is what the proxy's flags ask for.
type proxyPlan struct {
	proxy.Config // still without its Transport and Log
	command      []string
	forward      *forwardPlan // nil if only the upstreams are served
	addresses    []string
	admin        string
	tls          *tls.Config
	access       access.Rules
	open         bool
	tools        []*recipe.Tool
	variables    []child.Variable
}

// plan reads the flags. dash is the place of "--" among the arguments, or -1.
func (f *proxyFlags) plan(command []string, dash int) (*proxyPlan, error) {
	switch {
	case len(command) > 0 && dash > 0 && slices.Contains(f.sameContent, everyUpstream):
		return nil, errors.New("an upstream's name goes after an equals sign, as in --same-content=NAME")
	case len(command) > 0 && dash != 0:
		return nil, errors.New("a command to run goes after --, and an upstream goes after --upstream")
	case len(command) == 0 && (len(f.env) > 0 || dash == 0):
		return nil, errors.New("there is no command to run after --")
	case len(command) == 0 && len(f.upstreams) == 0:
		return nil, errors.New("needs a command to run after --, or an --upstream to serve")
	}
	p := &proxyPlan{command: command, access: f.access, open: f.open}
	if len(command) > 0 && (len(f.upstreams) == 0 || len(f.tools) > 0) {
		p.forward = &forwardPlan{address: freeAddress}
	}
	if err := f.checkValues(p.forward != nil); err != nil {
		return nil, err
	}
	p.Config = f.config
	p.Limits = f.call.Limits()
	for _, step := range []func(*proxyFlags) error{
		p.addUpstreams, p.addLogins, p.addTools, p.addForward, p.addSameContent, p.addVariables, p.addTLS, p.addAddresses,
	} {
		if err := step(f); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// cutName splits NAME=VALUE. The name is empty if there is none.
func cutName(text string) (name, value string) {
	text = strings.TrimSpace(text)
	if m := regexp.MustCompile(`(?s)^([A-Za-z][\w-]*) *= *(.*)$`).FindStringSubmatch(text); m != nil {
		return m[1], m[2]
	}
	return "", text
}

// named returns the index of an upstream, or -1. Names ignore letter case.
func (p *proxyPlan) named(name string) int {
	return slices.IndexFunc(p.Upstreams, func(u *proxy.Upstream) bool { return strings.EqualFold(u.Name, name) })
}

// byUpstream reads the values of a flag that takes [NAME=]VALUE, with the first
// upstream for no name. The result has an element for each upstream.
func (p *proxyPlan) byUpstream(flag string, texts []string) ([]string, error) {
	values := make([]string, len(p.Upstreams))
	for _, text := range texts {
		name, value := cutName(text)
		i := 0
		if name != "" {
			if i = p.named(name); i < 0 {
				return nil, fmt.Errorf("%s: no upstream is named %s", flag, name)
			}
		}
		if i < len(values) {
			values[i] = value
		}
	}
	return values, nil
}

func (p *proxyPlan) addUpstreams(f *proxyFlags) error {
	for _, text := range f.upstreams {
		name, raw := cutName(text)
		u, err := proxy.ParseUpstream(raw)
		switch {
		case err != nil:
			return fmt.Errorf("--upstream: %w", err)
		case p.named(name) >= 0:
			return errors.New("--upstream: give each upstream a name of its own, as in --upstream files=URL")
		case name == child.First && len(p.Upstreams) > 0:
			return errors.New("--upstream: the name url stands for the first upstream")
		}
		u.Name = name
		p.Upstreams = append(p.Upstreams, u)
	}
	return nil
}

// addLogins runs each --credential-command for the first time. One that starts by setting a
// variable looks as if it named an upstream, so only the names of upstreams count.
func (p *proxyPlan) addLogins(f *proxyFlags) (err error) {
	for _, text := range f.credentialCommands {
		u := p.Upstreams[0]
		if name, line := cutName(text); name != "" && p.named(name) >= 0 {
			u, text = p.Upstreams[p.named(name)], line
		}
		if u.Authorization != "" {
			return errors.New("--credential-command: the upstream's URL has a login already")
		}
		if u.Login, err = proxy.NewLogin(recipe.CredentialCommand(text)); err != nil {
			return fmt.Errorf("--credential-command: %w", err)
		}
	}
	return nil
}

// addTools points each tool at the upstream that has its name. A lone tool takes the
// first upstream, and any other keeps its own registry.
func (p *proxyPlan) addTools(f *proxyFlags) error {
	for _, name := range f.tools {
		name = strings.ToLower(strings.TrimSpace(name))
		var registry *proxy.Upstream
		if i := p.named(name); i >= 0 || len(f.tools) == 1 && len(p.Upstreams) > 0 {
			registry = p.Upstreams[max(i, 0)]
		} else if p.named("") >= 0 {
			return errors.New("--for: with several tools, name each one's upstream after it, as in --upstream npm=URL")
		}
		tool, err := recipe.For(name, registry, p.forward != nil)
		if err != nil {
			return fmt.Errorf("--for %s: %w", name, err)
		}
		for _, u := range []*proxy.Upstream{tool.Registry, tool.Files()} {
			isKnown := func(other *proxy.Upstream) bool { return other == u || u != tool.Registry && *other.URL() == *u.URL() }
			if u != nil && !slices.ContainsFunc(p.Upstreams, isKnown) {
				p.Upstreams = append(p.Upstreams, u)
			}
		}
		p.tools = append(p.tools, tool)
	}
	for _, u := range p.Upstreams {
		u.RewriteLinks = u.RewriteLinks || f.rewriteLinks
	}
	return nil
}

func (p *proxyPlan) addSameContent(f *proxyFlags) error {
	for _, name := range f.sameContent {
		switch i := p.named(strings.TrimSpace(name)); {
		case name == everyUpstream:
			for _, u := range p.Upstreams {
				u.SameContent = true
			}
			if p.forward != nil {
				p.forward.sameContent = true
			}
		case i >= 0 && name != "":
			p.Upstreams[i].SameContent = true
		case name != "false":
			return fmt.Errorf("--same-content: no upstream is named %s", name)
		}
	}
	return nil
}

func (p *proxyPlan) addVariables(f *proxyFlags) error {
	var names []string
	for _, u := range p.Upstreams {
		names = append(names, u.Name)
	}
	for _, text := range f.env {
		v, err := child.ParseVariable(text, names)
		if err != nil {
			return fmt.Errorf("--env: %w", err)
		}
		p.variables = append(p.variables, v)
	}
	return nil
}

// addAddresses gives an upstream without an address the port after that of the one
// before it, or a free port if that one has.
func (p *proxyPlan) addAddresses(f *proxyFlags) (err error) {
	if p.addresses, err = p.byUpstream("--listen", f.listen); err != nil {
		return err
	}
	next := serviceAddress
	if len(p.command) > 0 {
		next = freeAddress
	}
	for i, given := range p.addresses {
		if given != "" {
			next = given
		}
		host, port, err := listenAddress(next)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		p.addresses[i] = joinHostPort(host, port)
		if port > 0 {
			port++
		}
		next = joinHostPort(host, port)
	}
	if len(p.Upstreams) == 0 && len(f.listen) > 0 {
		host, port, err := listenAddress(f.listen[len(f.listen)-1])
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		p.forward.address = joinHostPort(host, port)
	}
	if f.admin != "" {
		host, port, err := listenAddress(f.admin)
		if err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
		p.admin = joinHostPort(host, port)
	}
	return nil
}

// listenAddress puts a bare port on loopback. As everywhere, ":8080" is every interface.
func listenAddress(addr string) (host string, port uint64, err error) {
	if addr = strings.TrimSpace(addr); !strings.Contains(addr, ":") {
		addr = "127.0.0.1:" + addr
	}
	host, digits, err := net.SplitHostPort(addr)
	if err == nil {
		port, err = strconv.ParseUint(digits, 10, 16)
	}
	if err != nil {
		return "", 0, errors.New("needs a port or HOST:PORT, such as 8080 or 0.0.0.0:8080")
	}
	return host, port, nil
}

func joinHostPort(host string, port uint64) string {
	return net.JoinHostPort(host, strconv.FormatUint(port, 10))
}
