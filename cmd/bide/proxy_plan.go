package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/child"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/forward"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/recipe"
)

const (
	serviceAddress = "127.0.0.1:8080"
	freeAddress    = "127.0.0.1:0"

	everyUpstream = "true"
)

// A proxyPlan is the proxy's flags, with all that follows from them.
type proxyPlan struct {
	*proxyFlags
	command   []string
	tools     []*recipe.Tool
	variables []child.Variable
	tls       *tls.Config    // nil to serve plain HTTP
	rootsPEM  map[int][]byte // from --upstream-ca, by the upstream's index
	// addresses has one for each upstream, and then the forward proxy's.
	addresses []string

	// The rest is for a command that gets a forward proxy.
	forwards bool
	forward  forward.Config
	trust    *child.Trust
}

// plan reads the flags. dash is the place of "--" among the arguments, or -1.
func (f *proxyFlags) plan(command []string, dash int) (*proxyPlan, error) {
	if err := f.readEnvironment(); err != nil {
		return nil, err
	}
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
	p := &proxyPlan{proxyFlags: f, command: command}
	p.forwards = len(command) > 0 && (len(f.upstreams) == 0 || len(f.toolNames) > 0)
	for _, step := range []func() error{
		p.checkForm, p.checkValues, p.addUpstreams, p.addLogins, p.addTools, p.addSameContent,
		p.addVariables, p.readRoots, p.addForward, p.addTLS, p.addAddresses,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// checkForm refuses a flag that the proxy, in this form, would have to ignore.
func (p *proxyPlan) checkForm() error {
	if !p.forwards && len(p.passThrough) > 0 {
		return errors.New("--pass-through is for a command without --upstream")
	}
	if p.forwards && p.access.ReadOnly {
		return errors.New("--read-only needs --upstream, and no --for with a command: a forward proxy cannot see all that passes")
	}
	for _, name := range []string{"env", "rewrite-links", "credential-command", "client-token", "open", "tls-cert", "tls-key", "upstream-cert", "upstream-key"} {
		if len(p.upstreams) == 0 && p.set.Changed(name) {
			return fmt.Errorf("--%s needs --upstream", name)
		}
	}
	return nil
}

var namedValue = lazy.Regexp(`(?s)^([A-Za-z][\w-]*) *= *(.*)$`)

// cutName splits NAME=VALUE. The name is empty if there is none.
func cutName(text string) (name, value string) {
	text = strings.TrimSpace(text)
	if m := namedValue().FindStringSubmatch(text); m != nil {
		return m[1], m[2]
	}
	return "", text
}

// named returns the index of an upstream, or -1. Names ignore letter case.
func (p *proxyPlan) named(name string) int {
	return slices.IndexFunc(p.Upstreams, func(u *proxy.Upstream) bool { return strings.EqualFold(u.Name, name) })
}

// byUpstream reads the values of a flag that takes [NAME=]VALUE, by the index of their
// upstream. One without a name is the first's.
func (p *proxyPlan) byUpstream(flag string, texts []string) (map[int]string, error) {
	values := map[int]string{}
	for _, text := range texts {
		name, value := cutName(text)
		switch i := p.named(name); {
		case name == "":
			values[0] = value
		case i >= 0:
			values[i] = value
		default:
			return nil, fmt.Errorf("%s: no upstream is named %s", flag, name)
		}
	}
	return values, nil
}

func (p *proxyPlan) addUpstreams() error {
	for _, text := range p.upstreams {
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
		u.Name, u.RewriteLinks = name, p.rewriteLinks
		p.Upstreams = append(p.Upstreams, u)
	}
	return nil
}

// addLogins runs each --credential-command for the first time. One that starts by setting a
// variable looks as if it named an upstream, so only the names of upstreams count.
func (p *proxyPlan) addLogins() (err error) {
	for _, text := range p.credentialCommands {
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
func (p *proxyPlan) addTools() error {
	for _, name := range p.toolNames {
		name = strings.ToLower(strings.TrimSpace(name))
		var registry *proxy.Upstream
		if i := p.named(name); i >= 0 || len(p.toolNames) == 1 && len(p.Upstreams) > 0 {
			registry = p.Upstreams[max(i, 0)]
		} else if p.named("") >= 0 {
			return errors.New("--for: with several tools, name each one's upstream after it, as in --upstream npm=URL")
		}
		tool, err := recipe.For(name, registry, p.forwards)
		if err != nil {
			return fmt.Errorf("--for %s: %w", name, err)
		}
		p.tools, p.Upstreams = append(p.tools, tool), tool.AddUpstreams(p.Upstreams)
	}
	return nil
}

func (p *proxyPlan) addSameContent() error {
	for _, name := range p.sameContent {
		switch i := p.named(strings.TrimSpace(name)); {
		case name == everyUpstream:
			p.forward.SameContent = true
			for _, u := range p.Upstreams {
				u.SameContent = true
			}
		case i >= 0 && name != "":
			p.Upstreams[i].SameContent = true
		case name != "false":
			return fmt.Errorf("--same-content: no upstream is named %s", name)
		}
	}
	return nil
}

func (p *proxyPlan) addVariables() error {
	var names []string
	for _, u := range p.Upstreams {
		names = append(names, u.Name)
	}
	for _, text := range p.env {
		v, err := child.ParseVariable(text, names)
		if err != nil {
			return fmt.Errorf("--env: %w", err)
		}
		p.variables = append(p.variables, v)
	}
	return nil
}

// addAddresses gives an upstream without an address the port after that of the one before it,
// or a free port if that one has. The forward proxy takes --listen only if there is no upstream.
func (p *proxyPlan) addAddresses() error {
	given, err := p.byUpstream("--listen", p.listen)
	if err != nil {
		return err
	}
	next := serviceAddress
	if len(p.command) > 0 {
		next = freeAddress
	}
	for i := range max(len(p.Upstreams), 1) {
		var address string
		if address, next, err = listenAddress(cmp.Or(given[i], next)); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		p.addresses = append(p.addresses, address)
	}
	if p.forwards && len(p.Upstreams) > 0 {
		p.addresses = append(p.addresses, freeAddress)
	}
	if p.Admin {
		if p.adminAddress, _, err = listenAddress(p.adminAddress); err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
	}
	return nil
}

// listenAddress puts a bare port on loopback. As everywhere, ":8080" is every interface.
func listenAddress(text string) (address, next string, err error) {
	address = strings.TrimSpace(text)
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	host, digits, _ := net.SplitHostPort(address) // it then has no port
	port, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case err != nil:
		return "", "", errors.New("needs a port or HOST:PORT, such as 8080 or 0.0.0.0:8080")
	case port == 0:
		return address, address, nil
	}
	return address, net.JoinHostPort(host, fmt.Sprint(port+1)), nil
}
