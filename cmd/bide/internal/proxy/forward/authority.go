package forward

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"sync"
	"time"
)

// A certificate is valid from a day ago, for a client whose clock is behind, and for less
// than the 398 days that some clients allow.
const backdating, lifetime = 24 * time.Hour, 365 * 24 * time.Hour

// An Authority signs a certificate for each host whose HTTPS is read. Its key exists only
// in this process's memory. It is safe for concurrent use.
type Authority struct {
	// Certificate is what the command must trust. Its subject is one lower-case name.
	Certificate *x509.Certificate

	key, hostKey *ecdsa.PrivateKey

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

// NewAuthority returns an Authority that nobody trusts yet.
func NewAuthority() (a *Authority, err error) {
	a = &Authority{issued: map[string]*tls.Certificate{}}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.hostKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	// The name tells it from the authority of a proxy that runs this one.
	own := template("bide proxy " + strings.ToLower(rand.Text()))
	own.IsCA, own.MaxPathLenZero, own.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, own, own, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.Certificate, err = x509.ParseCertificate(der)
	return a, err
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(lifetime),
		BasicConstraintsValid: true,
	}
}

// certify returns the certificate for a host's name or IP address.
func (a *Authority) certify(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cert := a.issued[host]; cert != nil {
		return cert, nil
	}
	leaf := template("bide proxy")
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(host); ip != nil {
		// Through a proxy, npm checks the certificate of an address against this name.
		leaf.IPAddresses, leaf.DNSNames = []net.IP{ip}, []string{"localhost"}
	} else {
		leaf.DNSNames = []string{strings.TrimSuffix(host, ".")}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.Certificate, a.hostKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.issued[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.hostKey}
	return a.issued[host], nil
}
