package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"strings"
)

func (p *proxyPlan) addTLS() error {
	own, err := loadCertificate("--tls", p.tlsCert, p.tlsKey)
	if own != nil {
		p.tls = &tls.Config{Certificates: own}
	}
	certs, certErr := p.byUpstream("--upstream-cert", p.certs)
	keys, keyErr := p.byUpstream("--upstream-key", p.privateKeys)
	_, rootErr := p.byUpstream("--upstream-ca", p.roots)
	if err := cmp.Or(err, certErr, keyErr, rootErr); err != nil {
		return err
	}
	forAll := &tls.Config{RootCAs: p.forward.Roots}
	if err := p.addRoots(forAll, ""); err != nil {
		return err
	}
	for i, u := range p.Upstreams {
		u.TLS = forAll.Clone()
		if u.TLS.Certificates, err = loadCertificate("--upstream", certs[i], keys[i]); err != nil {
			return err
		}
		if err := p.addRoots(u.TLS, u.Name); err != nil {
			return err
		}
	}
	return nil
}

// rootsOf returns the files of --upstream-ca that have this name.
func (p *proxyPlan) rootsOf(upstream string) (files []string) {
	for _, text := range p.roots {
		if name, file := cutName(text); strings.EqualFold(name, upstream) {
			files = append(files, file)
		}
	}
	return files
}

// addRoots gives c roots of its own, with those files.
func (p *proxyPlan) addRoots(c *tls.Config, upstream string) error {
	if c.RootCAs != nil {
		c.RootCAs = c.RootCAs.Clone()
	}
	for _, file := range p.rootsOf(upstream) {
		if err := trust(c, file); err != nil {
			return fmt.Errorf("--upstream-ca: %w", err)
		}
	}
	return nil
}

// loadCertificate reads the files of the flags prefix-cert and prefix-key, if they are given.
func loadCertificate(prefix, certFile, keyFile string) ([]tls.Certificate, error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "":
		return nil, fmt.Errorf("%[1]s-key needs %[1]s-cert", prefix)
	}
	cert, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
	if err != nil {
		return nil, fmt.Errorf("%[1]s-cert and %[1]s-key: %[2]w", prefix, err)
	}
	return []tls.Certificate{cert}, nil
}
