package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"os"
)

// longestPEM is many times a system's whole bundle of roots.
const longestPEM = 16 << 20

// trust adds the certificates in file to c's roots, which start as the system's.
func trust(c *tls.Config, file string) error {
	pem, err := readPEM(file)
	if err == nil && c.RootCAs == nil {
		c.RootCAs, err = x509.SystemCertPool()
	}
	if err == nil && !c.RootCAs.AppendCertsFromPEM(pem) {
		err = errors.New(file + " holds no certificate in PEM form")
	}
	return err
}

// readPEM is [os.ReadFile], but refuses a file that has no end.
func readPEM(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	pem, err := io.ReadAll(io.LimitReader(f, longestPEM+1))
	if len(pem) > longestPEM {
		return nil, &os.PathError{Op: "read", Path: file, Err: errors.New("the file is over 16 MiB")}
	}
	return pem, err
}
