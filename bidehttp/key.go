package bidehttp

import (
	"crypto/sha256"
	"net/http"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/wire"
)

// gateKey returns the key of req. A non-empty identity stands in for its credential.
func (t *Transport) gateKey(req *http.Request, identity string) admit.Key {
	var key admit.Key
	if t.GateKey != nil {
		key.Name = t.GateKey(req)
	}
	if key.Name == "" {
		key.Scheme, key.Host = req.URL.Scheme, wire.Host(req.URL)
	}
	switch {
	case identity != "":
		key.Secret = digest([]byte(identity))
	case key.Name == "" && len(req.Header) > 0:
		key.Secret = credentialDigest(req.Header)
	}
	return key
}

// credentialDigest is zero for a request without a credential.
func credentialDigest(h http.Header) admit.Digest {
	text := make([]byte, 0, 256)
	for i, name := range &wire.CredentialHeaders {
		for _, value := range h[name] {
			text = append(append(text, byte(i)), value...)
		}
	}
	if len(text) == 0 {
		return admit.Digest{}
	}
	return digest(text)
}

func digest(text []byte) admit.Digest {
	sum := sha256.Sum256(text)
	return admit.Digest(sum[:])
}
