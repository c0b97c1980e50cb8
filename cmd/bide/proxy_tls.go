package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
)

func (p *proxyPlan) addTLS(f *proxyFlags) error {
	own, err := loadCertificate("--tls", f.tlsCert, f.tlsKey)
	if err != nil {
		return err
	}
	if own != nil {
		p.tls = &tls.Config{Certificates: own}
	}

	certs, err1 := p.byUpstream("--upstream-cert", f.certs)
	keys, err2 := p.byUpstream("--upstream-key", f.privateKeys)
	_, err3 := p.byUpstream("--upstream-ca", f.roots)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	for i, u := range p.Upstreams {
		u.TLS = new(tls.Config)
		if u.TLS.Certificates, err = loadCertificate("--upstream", certs[i], keys[i]); err != nil {
			return err
		}
		if p.forward != nil {
			u.TLS.RootCAs = p.forward.Roots.Clone()
		}
		for _, text := range f.roots {
			if name, file := cutName(text); name == "" || p.named(name) == i {
				if err := trust(u.TLS, file); err != nil {
					return fmt.Errorf("--upstream-ca: %w", err)
				}
			}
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
