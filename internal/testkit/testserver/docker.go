package testserver

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// Image is the repository and tag that [ContainerRegistry.Push] writes.
const Image = repository + ":1"

const (
	repository   = "team/app"
	registryConf = `
version: 0.1
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q, secret: test}
auth: {token: {realm: %q, service: registry, issuer: test, rootcertbundle: %q}}
`
)

// ContainerRegistry is Docker's registry, with a token server that gives each
// client a token of its own, as Docker Hub does.
type ContainerRegistry struct {
	URL string // such as http://127.0.0.1:12345

	tb     testing.TB
	key    *ecdsa.PrivateKey
	cert   []byte
	tokens atomic.Int64
}

// StartContainerRegistry starts an empty registry.
func StartContainerRegistry(tb testing.TB) *ContainerRegistry {
	tb.Helper()
	program, dir := Find(tb, "docker-registry"), tb.TempDir()
	r := &ContainerRegistry{tb: tb}
	var err error
	r.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.check(err)
	issuer := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	r.cert, err = x509.CreateCertificate(rand.Reader, issuer, issuer, r.key.Public(), r.key)
	r.check(err)
	bundle, conf := filepath.Join(dir, "issuer.pem"), filepath.Join(dir, "config.yml")
	r.check(os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.cert}), 0o600))

	realm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"token": r.token()}) // it fails only if the client has left
	}))
	tb.Cleanup(realm.Close)
	_, port := launchOnFreePort(tb, func(port int) *exec.Cmd {
		r.check(os.WriteFile(conf, fmt.Appendf(nil, registryConf, filepath.Join(dir, "data"), loopback(port), realm.URL, bundle), 0o600))
		return exec.Command(program, "serve", conf)
	}, "listening on")
	r.URL = "http://" + loopback(port)
	return r
}

// Tokens counts those that have been given out.
func (r *ContainerRegistry) Tokens() int { return int(r.tokens.Load()) }

// token returns a new JSON Web Token for the repository.
func (r *ContainerRegistry) token() string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode(fmt.Appendf(nil, `{"typ":"JWT","alg":"ES256","x5c":[%q]}`, base64.StdEncoding.EncodeToString(r.cert))) + "." +
		encode(fmt.Appendf(nil, `{"iss":"test","aud":"registry","exp":%d,"jti":"%d","access":[{"type":"repository","name":%q,"actions":["pull","push"]}]}`,
			time.Now().Add(time.Hour).Unix(), r.tokens.Add(1), repository))
	sum := sha256.Sum256([]byte(signed))
	x, y, err := ecdsa.Sign(rand.Reader, r.key, sum[:])
	if err != nil {
		panic(err)
	}
	return signed + "." + encode(append(x.FillBytes(make([]byte, 32)), y.FillBytes(make([]byte, 32))...))
}

// Push stores [Image], with the given layers. It is served as that many files, and two more.
func (r *ContainerRegistry) Push(layers ...[]byte) {
	r.tb.Helper()
	const prefix = "application/vnd.oci.image."
	blob := func(kind string, data []byte) []byte {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		upload := r.send(http.MethodPost, r.URL+"/v2/"+repository+"/blobs/uploads/", "", nil)
		r.send(http.MethodPut, upload+"&digest="+digest, "application/octet-stream", data)
		return fmt.Appendf(nil, `{"mediaType":%q,"digest":%q,"size":%d}`, prefix+kind, digest, len(data))
	}
	var described [][]byte
	for _, layer := range layers {
		described = append(described, blob("layer.v1.tar", layer))
	}
	config := blob("config.v1+json", []byte(`{"architecture":"amd64","os":"linux","rootfs":{"type":"layers","diff_ids":[]}}`))
	r.send(http.MethodPut, r.URL+"/v2/"+repository+"/manifests/1", prefix+"manifest.v1+json",
		fmt.Appendf(nil, `{"schemaVersion":2,"config":%s,"layers":[%s]}`, config, bytes.Join(described, []byte(","))))
}

// send returns the Location of a request that must succeed.
func (r *ContainerRegistry) send(method, url, kind string, body []byte) string {
	r.tb.Helper()
	req, err := http.NewRequestWithContext(r.tb.Context(), method, url, bytes.NewReader(body))
	r.check(err)
	req.Header, req.Close = http.Header{"Authorization": {"Bearer " + r.token()}, "Content-Type": {kind}}, true
	resp, err := http.DefaultClient.Do(req)
	r.check(err)
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		r.tb.Fatalf("%s %s: %s", method, url, resp.Status)
	}
	return resp.Header.Get("Location")
}

func (r *ContainerRegistry) check(err error) {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
}
