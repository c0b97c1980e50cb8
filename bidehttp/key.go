package bidehttp

import (
	"cmp"
	"crypto/sha256"
	"net/http"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/replica"
	"github.com/bide-go/bide/internal/wire"
)

// describe tells the gate what req counts against. A non-empty identity stands in for its
// credential.
func (t *Transport) describe(r *admit.Request, req *http.Request, identity string) {
	key := &r.Key
	r.Method, r.Path = cmp.Or(req.Method, http.MethodGet), req.URL.Path
	if t.GateKey != nil {
		key.Name = t.GateKey(req)
	}
	if key.Name == "" {
		key.Scheme, key.Host = req.URL.Scheme, wire.Host(req.URL)
	}
	switch {
	case identity != "":
		key.Secret = digest([]byte(identity))
	case key.Name == "" && (len(req.Header) > 0 || req.URL.RawQuery != ""):
		if sender := wire.AppendSender(make([]byte, 0, 256), req); len(sender) > 0 {
			key.Secret = digest(sender)
		}
	}
}

func digest(text []byte) replica.Digest {
	sum := sha256.Sum256(text)
	return replica.Digest(sum[:])
}
