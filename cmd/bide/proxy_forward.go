package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/child"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/forward"
)

// A forwardPlan is what the flags ask of the forward proxy.
type forwardPlan struct {
	forward.Config // still without its Log
	address        string
	trust          *child.Trust
	passThrough    []string
	sameContent    bool
}

// addForward makes the authority, and finds what the command trusts already.
func (p *proxyPlan) addForward(f *proxyFlags) (err error) {
	plan := p.forward
	if plan == nil {
		return nil
	}
	for _, tool := range p.tools {
		if agent := tool.Agent(); agent != "" {
			plan.Agents = append(plan.Agents, agent)
		}
	}
	for _, host := range f.passThrough {
		if host = strings.TrimSpace(host); host == "" || strings.Contains(host, "://") {
			return errors.New("--pass-through takes a host, a .domain or a range of addresses, and no URL")
		}
		plan.passThrough = append(plan.passThrough, host)
	}
	plan.Excluded = slices.Concat(plan.passThrough, child.NoProxy())

	var roots []string
	for _, text := range f.roots {
		if name, file := cutName(text); name == "" {
			if err := trust(new(tls.Config), file); err != nil {
				return fmt.Errorf("--upstream-ca: %w", err)
			}
			roots = append(roots, file)
		}
	}
	if plan.trust, err = child.FindTrust(roots); err != nil {
		return err
	}
	plan.Roots = plan.trust.Roots
	plan.Authority, err = forward.NewAuthority()
	return err
}
