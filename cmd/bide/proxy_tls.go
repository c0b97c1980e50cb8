package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// longestPEM is many times a system's whole bundle of roots.
	longestPEM = 16 << 20

	// forAll is the index under which the roots for every host are kept.
	forAll = -1
)

// readRoots reads each file of --upstream-ca once, as it may be a pipe.
func (p *proxyPlan) readRoots() error {
	p.rootsPEM = map[int][]byte{}
	for _, text := range p.roots {
		name, file := cutName(text)
		i := forAll
		if name != "" {
			i = p.named(name)
		}
		if name != "" && i < 0 {
			return fmt.Errorf("--upstream-ca: no upstream is named %s", name)
		}
		pem, err := readCertificates(file)
		if err != nil {
			return fmt.Errorf("--upstream-ca: %w", err)
		}
		p.rootsPEM[i] = slices.Concat(p.rootsPEM[i], pem, []byte("\n"))
	}
	return nil
}

func readCertificates(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	pem, err := io.ReadAll(io.LimitReader(f, longestPEM))
	if err == nil && (len(pem) == longestPEM || !x509.NewCertPool().AppendCertsFromPEM(pem)) {
		err = errors.New(file + " holds no certificate in PEM form, or is over 16 MiB")
	}
	return pem, err
}

func (p *proxyPlan) addTLS() error {
	own, err := loadCertificate("--tls", p.tlsCert, p.tlsKey)
	if own != nil {
		p.tls = &tls.Config{Certificates: own}
	}
	certs, certErr := p.byUpstream("--upstream-cert", p.certs)
	keys, keyErr := p.byUpstream("--upstream-key", p.privateKeys)
	if err := cmp.Or(err, certErr, keyErr); err != nil {
		return err
	}
	roots := p.forward.Roots
	if roots == nil && len(p.roots) > 0 {
		if roots, err = x509.SystemCertPool(); err != nil {
			return err
		}
	}
	for i, u := range p.Upstreams {
		u.TLS = new(tls.Config)
		if u.TLS.Certificates, err = loadCertificate("--upstream", certs[i], keys[i]); err != nil {
			return err
		}
		if roots != nil {
			u.TLS.RootCAs = roots.Clone()
			u.TLS.RootCAs.AppendCertsFromPEM(slices.Concat(p.rootsPEM[forAll], p.rootsPEM[i]))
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
