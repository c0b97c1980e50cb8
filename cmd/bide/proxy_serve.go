package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/access"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/admin"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/forward"
)

// A serving is a proxy with its listeners.
type serving struct {
	proxy     *proxy.Proxy
	listeners []net.Listener
	urls      []*url.URL      // at which this machine reaches the upstreams' ports
	servers   []*proxy.Server // for the upstreams
	admin     *proxy.Server   // nil for none
	failed    chan error

	forward    *forward.Proxy
	forwardURL *url.URL // with its password; nil if there is no forward proxy
}

func startServing(plan *proxyPlan, view *admin.Admin) (_ *serving, err error) {
	s := &serving{failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	// All ports are bound first, since one upstream's links lead to the others.
	var rules []access.Rules
	for i, u := range plan.Upstreams {
		l, local, err := s.listen("--listen", plan.addresses[i], plan.tls != nil)
		if err != nil {
			return nil, err
		}
		r, err := plan.rulesFor(l)
		if err != nil {
			return nil, exit.Usagef("%w", err)
		}
		u.Port = local.Port()
		s.urls, rules = append(s.urls, local), append(rules, r)
	}
	if plan.forward != nil {
		plan.forward.Log = plan.Log
		s.forward = forward.New(plan.forward.Config)
		plan.Forwarding = s.forward.Forwarding(plan.forward.sameContent)
	}
	if s.proxy, err = proxy.New(plan.Config); err != nil {
		return nil, err
	}

	withAdmin := ""
	if view != nil {
		local, err := s.serveAdmin(plan, view)
		if err != nil {
			return nil, err
		}
		withAdmin = " with admin on " + local.String()
	}
	for i, u := range plan.Upstreams {
		handler := s.proxy.Guard(s.proxy.Handler(i), rules[i])
		s.servers = append(s.servers, s.proxy.Serve(s.listeners[i], handler, plan.tls, s.failed))
		ready := fmt.Sprintf("listening on %s for %s%s", s.urls[i], u, withAdmin)
		if u.Name != "" {
			ready += " (" + u.Name + ")"
		}
		plan.Log.Print(ready)
		withAdmin = ""
	}
	if s.forward != nil {
		l, local, err := s.listen("--listen", plan.forward.address, false)
		if err != nil {
			return nil, err
		}
		local.User = s.forward.Serve(l, s.proxy)
		s.forwardURL = local
		if withAdmin != "" {
			plan.Log.Print("forwarding", withAdmin)
		}
	}
	return s, nil
}

func (s *serving) serveAdmin(plan *proxyPlan, view *admin.Admin) (*url.URL, error) {
	handler, err := view.Handler(s.proxy, plan.Transport.Gate)
	if err != nil {
		return nil, err
	}
	l, local, err := s.listen("--admin", plan.admin, false)
	if err != nil {
		return nil, err
	}
	rules := access.Rules{AnyHost: !isLoopback(l), Hosts: plan.access.Hosts}
	s.admin = s.proxy.Serve(l, rules.Guard(handler, func(*http.Request, string) {}), nil, s.failed)
	return local, nil
}

// listen also returns the URL at which this machine reaches the listener.
func (s *serving) listen(flag, addr string, secure bool) (net.Listener, *url.URL, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", flag, err)
	}
	s.listeners = append(s.listeners, l)
	local, scheme := *l.Addr().(*net.TCPAddr), "http"
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	if secure {
		scheme = "https"
	}
	return l, &url.URL{Scheme: scheme, Host: local.String()}, nil
}

func isLoopback(l net.Listener) bool { return l.Addr().(*net.TCPAddr).IP.IsLoopback() }

// rulesFor says who may use an upstream's port. It fails if anyone on the network
// could spend a credential, and the user has not said so.
func (p *proxyPlan) rulesFor(l net.Listener) (access.Rules, error) {
	rules := p.access
	chosen := p.open || len(rules.Tokens) > 0
	if isLoopback(l) {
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

// drain lets the requests in flight finish, until the timeout or another signal. The ports
// stay open meanwhile, as no other process can take them before this one ends.
func (s *serving) drain(stop <-chan os.Signal, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	s.proxy.Finish(ctx)
	var servers errgroup.Group
	for _, server := range s.servers {
		servers.Go(func() error { return server.Drain(ctx) })
	}
	if servers.Wait() != nil {
		return errors.New("stopped with requests still in flight")
	}
	return nil
}

func (s *serving) close() {
	for _, server := range append(s.servers, s.admin) {
		if server != nil {
			server.Close()
		}
	}
	if s.forwardURL != nil {
		s.forward.Close()
	}
	for _, l := range s.listeners {
		l.Close()
	}
	if s.proxy != nil {
		s.proxy.Close()
	}
}
