package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
)

// A port is a listener, with the URL at which this machine reaches it.
type port struct {
	net.Listener
	url *url.URL
}

func listen(flag, address string, secure bool) (port, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return port{}, fmt.Errorf("%s: %w", flag, err)
	}
	local, scheme := *l.Addr().(*net.TCPAddr), "http"
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	if secure {
		scheme = "https"
	}
	return port{l, &url.URL{Scheme: scheme, Host: local.String()}}, nil
}

func (l port) isLoopback() bool { return l.Addr().(*net.TCPAddr).IP.IsLoopback() }

// serve starts the proxy on a port for each upstream, and binds the forward proxy's after those.
// After an error the process must end, which closes them.
func (p *proxyPlan) serve() (served *proxy.Proxy, ports []port, err error) {
	// All ports are bound first, since one upstream's links lead to the others.
	for i, address := range p.addresses {
		l, err := listen("--listen", address, p.tls != nil && i < len(p.Upstreams))
		if err != nil {
			return nil, nil, err
		}
		ports = append(ports, l)
	}
	rules := make([]access.Rules, len(p.Upstreams))
	for i, u := range p.Upstreams {
		u.Port = ports[i].url.Port()
		if rules[i], err = p.rulesFor(ports[i]); err != nil {
			return nil, nil, exit.Usagef("%w", err)
		}
	}
	var admin port
	var withAdmin string
	if p.Admin {
		if admin, err = listen("--admin", p.adminAddress, false); err != nil {
			return nil, nil, err
		}
		withAdmin = " with admin on " + admin.url.String()
	}

	if served, err = proxy.New(p.Config); err != nil {
		return nil, nil, err
	}
	if p.Admin {
		served.ServeAdmin(admin, access.Rules{AnyHost: !admin.isLoopback(), Hosts: p.access.Hosts})
	}
	for i, u := range p.Upstreams {
		served.Serve(ports[i], served.Handler(i), p.tls, rules[i])
		ready := fmt.Sprintf("listening on %s for %s%s", ports[i].url, u, withAdmin)
		if u.Name != "" {
			ready += " (" + u.Name + ")"
		}
		p.Log.Print(ready)
		withAdmin = ""
	}
	if withAdmin != "" {
		p.Log.Print("forwarding", withAdmin)
	}
	return served, ports, nil
}

// rulesFor says who may use an upstream's port. It fails if anyone on the network
// could spend a credential, and the user has not said so.
func (p *proxyPlan) rulesFor(l port) (access.Rules, error) {
	rules := p.access
	chosen := p.open || len(rules.Tokens) > 0
	if l.isLoopback() {
		rules.OwnUser = len(p.command) > 0 && !chosen
		return rules, nil
	}
	// A redirect may lead from any upstream to the one with the credential.
	lends := slices.ContainsFunc(p.Upstreams, (*proxy.Upstream).HasCredential)
	if lends && !chosen {
		return rules, errors.New("whoever can reach this --listen address would act with the upstream's credential: give --client-token, or --open to allow that")
	}
	rules.AnyHost = !lends && len(rules.Hosts) == 0
	return rules, nil
}
