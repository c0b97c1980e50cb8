//go:build unix

package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// These tests have what a company's network adds: a forward proxy, a private
// certificate authority, and a mirror under a path.

// mirrored returns a shell with p's project, and a handler for a registry under /repo.
// Given the handler's URL, publish fills the registry.
func (p packageTool) mirrored(t *testing.T) (_ confinement, _ http.Handler, publish func(url string) (files int)) {
	sh, dir := confined(t, p.programs...), t.TempDir()
	noError(t, os.CopyFS(sh.dir, p.project))
	return sh, http.StripPrefix("/repo", http.FileServer(http.Dir(dir))), func(url string) int {
		index, files := p.registry(t, url+"/repo", url+"/repo")
		noError(t, os.CopyFS(dir, index))
		noError(t, os.CopyFS(dir, files))
		return len(index) + len(files)
	}
}

func upstreamRequests(n int) string { return fmt.Sprintf("for %d upstream requests", n) }

func TestProxyIsReachedPastAForwardProxyAndTrustsWhatTheToolDoes(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	for setting, makeTool := range map[string]func(*testing.T) packageTool{
		"npm_config_cafile": npmTool, "NODE_EXTRA_CA_CERTS": npmTool, "PIP_CERT": pipTool, "REQUESTS_CA_BUNDLE": pipTool, "CARGO_HTTP_CAINFO": cargoTool,
	} {
		t.Run(setting, func(t *testing.T) {
			p := makeTool(t)
			sh, registry, publish := p.mirrored(t)
			server := httptest.NewTLSServer(registry)
			t.Cleanup(server.Close)
			sh.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
			sh.env = append(sh.env, setting+"="+filepath.Join(sh.dir, "ca.pem"), "no_proxy=intranet.test", "NO_PROXY=")
			files := publish(server.URL)
			sh.proxy(p.job, "--for", p.name, "--upstream", server.URL+"/repo").says(fmt.Sprintf("%s: %d requests", server.Listener.Addr(), files))
		})
	}
}

func TestProxyFetchesFromTheMirrorWhatNpmLockedOnThePublicRegistry(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	p := npmTool(t)
	sh, registry, publish := p.mirrored(t)
	url := host(t, registry.ServeHTTP)
	publish(url)
	sh.proxy(p.job, "--for", "npm", "--upstream", url+"/repo")
	lock := strings.ReplaceAll(sh.read(p.lock), url+"/repo", "https://registry.npmjs.org")
	sh.write(p.lock, lock)
	sh.proxy("rm -r cache node_modules; "+p.job, "--for", "npm", "--upstream", url+"/repo").says(fmt.Sprintf("%s: %d requests", strings.TrimPrefix(url, "http://"), registryPackages))
	if got := sh.read(p.lock); got != lock {
		t.Errorf("the lock file became\n%s", got)
	}
}

func TestProxyServesTheFilesBesideAnIndexThatIsGivenAsTheUpstream(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	for _, filesAt := range []string{"../..", "/repo"} {
		p := pipTool(t)
		p.registry = func(t *testing.T, _, _ string) (index, files fstest.MapFS) { return pythonRegistry(t, filesAt, false) }
		sh, registry, publish := p.mirrored(t)
		url := host(t, registry.ServeHTTP)
		files := publish(url)
		sh.proxy(p.job, "--for", "pip", "--upstream", url+"/repo/simple/").says(upstreamRequests(files))
	}
}

func TestProxyTakesATildeInItsFolderForHome(t *testing.T) {
	t.Parallel()
	sh, home := confined(t), t.TempDir()
	sh.env = append(sh.env, "HOME="+home, "BIDE_CACHE_DIR=~/cache")
	sh.proxy("test ! -e '~' && test -d ~/cache/v1", "--upstream", host(t, echoPath))
}
