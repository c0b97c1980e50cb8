package testserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"
)

// Image is the repository and tag that [ContainerRegistry.Push] writes.
const Image = repository + ":1"

// The registry's "silly" scheme sends a client without a token to get one, and takes any.
const (
	repository   = "team/app"
	registryConf = `
version: 0.1
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q, secret: test}
auth: {silly: {realm: %q, service: registry}}
`
)

// ContainerRegistry is Docker's registry, with a token server that gives each
// client a token of its own, as Docker Hub does.
type ContainerRegistry struct {
	URL string // such as http://127.0.0.1:12345

	tb     testing.TB
	tokens atomic.Int64
}

// StartContainerRegistry starts an empty registry.
func StartContainerRegistry(tb testing.TB) *ContainerRegistry {
	tb.Helper()
	program := Find(tb, "docker-registry")
	r := &ContainerRegistry{tb: tb}
	realm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"token":"token-%d"}`, r.tokens.Add(1))
	}))
	tb.Cleanup(realm.Close)
	r.URL = start(tb, "listening on", func(port int) *exec.Cmd {
		return exec.Command(program, "serve", configFile(tb, registryConf, tb.TempDir(), loopback(port), realm.URL))
	}).url()
	return r
}

// Tokens counts those that have been given out.
func (r *ContainerRegistry) Tokens() int { return int(r.tokens.Load()) }

// Push stores [Image], with the given layers. It is served as that many files, and two more.
func (r *ContainerRegistry) Push(layers ...[]byte) {
	r.tb.Helper()
	const prefix = "application/vnd.oci.image."
	write := func(method, url, kind string, body []byte) (location string) {
		header, _ := send(r.tb, method, url, http.Header{"Authorization": {"Bearer push"}, "Content-Type": {kind}}, body)
		return header.Get("Location")
	}
	blob := func(kind string, data []byte) []byte {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		upload := write(http.MethodPost, r.URL+"/v2/"+repository+"/blobs/uploads/", "", nil)
		write(http.MethodPut, upload+"&digest="+digest, "application/octet-stream", data)
		return fmt.Appendf(nil, `{"mediaType":%q,"digest":%q,"size":%d}`, prefix+kind, digest, len(data))
	}
	var described [][]byte
	for _, layer := range layers {
		described = append(described, blob("layer.v1.tar", layer))
	}
	config := blob("config.v1+json", []byte(`{"architecture":"amd64","os":"linux","rootfs":{"type":"layers","diff_ids":[]}}`))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"config":%s,"layers":[%s]}`, config, bytes.Join(described, []byte(",")))
	write(http.MethodPut, r.URL+"/v2/"+repository+"/manifests/1", prefix+"manifest.v1+json", manifest)
}
