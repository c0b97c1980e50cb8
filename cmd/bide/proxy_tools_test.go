//go:build unix

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

const parallelJobs = 8

// A confinement is a shell whose tools have none of this machine's settings. A request
// for any host but loopback goes to a server that fails the test.
type confinement struct{ *shell }

func confined(t *testing.T, programs ...string) confinement {
	for _, program := range append(programs, "sh") {
		testserver.Find(t, program)
	}
	trap := host(t, func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a tool asked for %s %s", r.Method, r.RequestURI)
		w.WriteHeader(http.StatusForbidden)
	})
	sh := newShell(t)
	none := filepath.Join(t.TempDir(), "none")
	sh.env = []string{
		"http_proxy=" + trap, "https_proxy=" + trap, "HTTP_PROXY=" + trap, "HTTPS_PROXY=" + trap, "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1", "NETRC=" + none,
		"GOPROXY=off", "GOFLAGS=-modcacherw", "GOENV=off", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=", "GOTOOLCHAIN=local", "GOWORK=off", "GOVCS=*:off",
		"npm_config_userconfig=" + none, "npm_config_globalconfig=" + none + "2", "npm_config_cache=" + none + "3", "npm_config_update_notifier=false",
		"PIP_CONFIG_FILE=" + os.DevNull, "PIP_DISABLE_PIP_VERSION_CHECK=1", "UV_NO_CONFIG=1", "UV_PYTHON_DOWNLOADS=never",
		"GIT_CONFIG_GLOBAL=" + none, "GIT_CONFIG_NOSYSTEM=1",
	}
	return confinement{sh}
}

// proxy runs a line for sh behind "bide proxy".
func (sh confinement) proxy(line string, flags ...string) *invocation {
	sh.t.Helper()
	return sh.prepareProxy(line, flags...).begin().exits(0)
}

// run runs a line for sh without a proxy.
func (sh confinement) run(line string) {
	sh.t.Helper()
	s := sh.prepareProxy(line)
	s.Path, s.Args = testserver.Find(sh.t, "sh"), []string{"sh", "-c", line}
	s.begin().exits(0)
}

// prepareProxy allows time for many jobs on a busy machine.
func (sh confinement) prepareProxy(line string, flags ...string) *invocation {
	s := sh.prepare(slices.Concat([]string{"proxy"}, flags, []string{"--", "sh", "-c", line})...)
	patient := exec.CommandContext(sh.t.Context(), s.Path, s.Args[1:]...)
	patient.Dir, patient.Stdin, patient.Stdout, patient.Stderr = s.Dir, s.Stdin, s.Stdout, s.Stderr
	patient.Env = slices.DeleteFunc(s.Env, func(variable string) bool {
		tool, _, _ := strings.Cut(strings.ToLower(variable), "_")
		isSetting := slices.Contains([]string{"npm", "node", "pip", "uv", "cargo", "git", "ssl", "curl", "requests", "all"}, tool)
		return isSetting && !slices.Contains(sh.env, variable)
	})
	s.Cmd = patient
	return s
}

func (sh confinement) read(name string) string {
	sh.t.Helper()
	data, err := os.ReadFile(filepath.Join(sh.dir, name))
	noError(sh.t, err)
	return string(data)
}

// inParallel is a line for sh that runs job in the folders 0, 1…, and fails if any does.
func inParallel(job string, gap time.Duration) string {
	var line string
	for i := range parallelJobs {
		line += fmt.Sprintf("(cd %d && %s) & jobs=\"$jobs $!\"; sleep %.1f\n", i, job, gap.Seconds())
	}
	return line + `for job in $jobs; do wait $job || failed=1; done; exit $failed`
}

// A limited serves a folder behind a real rate limiter, which one job alone would exceed.
type limited struct {
	url      string
	accepted func() []string // the paths
	stop     func()          // nil if it cannot
}

func behindExpress(t *testing.T, dir string) limited {
	// Express's own file server would forbid the caching of an index, with max-age=0.
	files := host(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	express := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 8, Window: 2 * time.Second, Upstream: files})
	return limited{url: express.URL, accepted: func() []string { return express.Log().Paths }}
}

func behindNginx(t *testing.T, dir string) limited {
	return limitReq(t, testserver.NginxConfig{Dir: dir})
}

func limitReq(t *testing.T, c testserver.NginxConfig) limited {
	c.Rate, c.Burst, c.NoDelay = 5, 3, true
	nginx := testserver.StartNginx(t, c)
	return limited{nginx.URL, func() (paths []string) {
		for _, a := range nginx.Log() {
			if a.Status != http.StatusServiceUnavailable {
				paths = append(paths, a.Path)
			}
		}
		return paths
	}, nginx.Stop}
}

func unlimited(t *testing.T, dir string) limited {
	return limited{url: host(t, http.FileServer(http.Dir(dir)).ServeHTTP)}
}

// A servedRegistry is a tool's registry, being served.
type servedRegistry struct {
	hosts []limited // the index's, and the files' if that is another
	files int
}

func (p packageTool) publish(t *testing.T, serve func(*testing.T, string) limited) servedRegistry {
	indexDir, filesDir := t.TempDir(), t.TempDir()
	hosts := []limited{serve(t, indexDir), serve(t, filesDir)}
	index, files := p.registry(t, hosts[0].url, hosts[1].url)
	noError(t, os.CopyFS(indexDir, index))
	if noError(t, os.CopyFS(filesDir, files)); len(files) == 0 {
		hosts = hosts[:1]
	}
	return servedRegistry{hosts, len(index) + len(files)}
}

func (r servedRegistry) flags(p packageTool) []string {
	flags := []string{"--for", p.name, "--upstream", r.hosts[0].url}
	if len(r.hosts) > 1 {
		flags = append(flags, "--upstream", "files="+r.hosts[1].url)
	}
	return flags
}

// directLock runs one job without a limit or a proxy. Its result gives the lock file
// that the job would have left with another registry.
func (p packageTool) directLock(t *testing.T) func(registry string) string {
	sh, direct := confined(t, p.programs...), p.publish(t, unlimited).hosts[0].url
	noError(t, os.CopyFS(sh.dir, p.project))
	sh.run("REGISTRY=" + direct + "; " + p.direct + "; " + p.job)
	lock := sh.read(p.lock)
	if p.checksums(lock) != registryPackages {
		t.Fatalf("%s lacks packages:\n%s", p.lock, lock)
	}
	return func(registry string) string { return strings.ReplaceAll(lock, direct, registry) }
}

func wantOneRequestAFile(t *testing.T, accepted []string, files int) {
	t.Helper()
	t.Logf("%d accepted requests for %d files", len(accepted), files)
	if n := len(accepted); n < files || float64(n) > 1.2*float64(files) {
		t.Errorf("want 1 to 1.2 accepted requests a file, got %q", accepted)
	}
}

func TestProxyGetsParallelJobsThroughALimitAndAnOutage(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	for _, makeTool := range []func(*testing.T) packageTool{goTool, npmTool, pipTool, cargoTool} {
		p := makeTool(t)
		t.Run(p.name, func(t *testing.T) {
			lockFor := p.directLock(t)
			run := func(t *testing.T, r servedRegistry, gap time.Duration, flags ...string) *invocation {
				sh := confined(t, p.programs...)
				for i := range parallelJobs {
					noError(t, os.CopyFS(filepath.Join(sh.dir, fmt.Sprint(i)), p.project))
				}
				s := sh.proxy(inParallel(p.job, gap), append(r.flags(p), flags...)...)
				for i := range parallelJobs {
					if got, want := sh.read(filepath.Join(fmt.Sprint(i), p.lock)), lockFor(r.hosts[0].url); got != want {
						t.Fatalf("%s is\n%s\nwant\n%s", p.lock, got, want)
					}
				}
				return s
			}
			count := func(t *testing.T, r servedRegistry) {
				var accepted []string
				for _, h := range r.hosts {
					accepted = append(accepted, h.accepted()...)
				}
				if wantOneRequestAFile(t, accepted, r.files); strings.Contains(fmt.Sprint(accepted), "private") {
					t.Errorf("the registry was shown a private name: %q", accepted)
				}
			}

			// A busy machine may take longer than the default lifetime to start the jobs.
			const ttl = "--cache-ttl=10m"
			t.Run("together, behind nginx, from disk", func(t *testing.T) {
				r, dir := p.publish(t, behindNginx), "--cache-dir="+t.TempDir()
				run(t, r, 0, dir, ttl)
				count(t, r)
				for _, h := range r.hosts {
					h.stop()
				}
				// Every index is stale now. Go has none.
				if s := run(t, r, 0, dir, "--cache-ttl=0"); p.name != "go" {
					s.says(" stale)")
				}
			})
			t.Run("staggered, behind express, in memory", func(t *testing.T) {
				r := p.publish(t, behindExpress)
				run(t, r, 400*time.Millisecond, ttl)
				count(t, r)
			})
		})
	}
}

// Private registries live under a path, which npm repeats in its tarballs' URLs, and
// want a credential, which each tool keeps in its own way.
func TestProxyLetsEachToolFindItsRegistryAndLogIn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tool func(*testing.T) packageTool
		env  string
	}{
		"go":  {tool: goTool, env: "GOPROXY=http://me:SECRET@HOST/team/repo,off"},
		"npm": {tool: npmTool, env: "npm_config_registry=http://HOST/team/repo/"},
		"pip": {tool: pipTool, env: "PIP_INDEX_URL=http://HOST/team/repo/simple/"},
		"uv":  {tool: uvTool, env: "UV_DEFAULT_INDEX=http://HOST/team/repo/simple"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "go" {
				testserver.Slow(t)
			}
			p, dir := c.tool(t), t.TempDir()
			sh := confined(t, p.programs...)
			var asked atomic.Int64 // uv asks without its login first
			url := host(t, func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				if _, password, _ := r.BasicAuth(); password != "SECRET" && r.Header.Get("Authorization") != "Bearer SECRET" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				http.StripPrefix("/team/repo", http.FileServer(http.Dir(dir))).ServeHTTP(w, r)
			})
			index, files := p.registry(t, url+"/team/repo", url+"/team/repo")
			noError(t, os.CopyFS(dir, index))
			noError(t, os.CopyFS(dir, files))
			noError(t, os.CopyFS(sh.dir, p.project))
			address := strings.TrimPrefix(url, "http://")
			sh.write("netrc", "machine 127.0.0.1 login me password SECRET\n")
			sh.write("npmrc", "//"+address+"/team/repo/:_authToken=${TOKEN}\n")
			sh.env = append(sh.env, strings.Replace(c.env, "HOST", address, 1), "TOKEN=SECRET", "no_proxy=", "NO_PROXY=",
				"NETRC="+filepath.Join(sh.dir, "netrc"), "npm_config_userconfig="+filepath.Join(sh.dir, "npmrc"))

			s := sh.proxy(p.job, "--for", name).hides("SECRET")
			s.says(fmt.Sprintf(": %d requests", asked.Load()))
			if lock := sh.read(p.lock); p.checksums(lock) != registryPackages {
				t.Errorf("%s lacks packages:\n%s", p.lock, lock)
			}
		})
	}
}

func TestProxyGetsParallelContainerPullsThrough(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	sh, registry := confined(t, "skopeo"), testserver.StartContainerRegistry(t)
	var layers [][]byte
	for i := range 8 {
		layers = append(layers, bytes.Repeat([]byte{byte(i)}, 256<<10))
	}
	registry.Push(layers...)
	front, pushTokens := limitReq(t, testserver.NginxConfig{Upstream: registry.URL}), registry.Tokens()
	for i := range parallelJobs {
		noError(t, os.Mkdir(filepath.Join(sh.dir, fmt.Sprint(i)), 0o700))
	}
	pull := `skopeo copy -q --insecure-policy --src-no-creds --src-tls-verify=false docker://${REGISTRY#http://}/` + testserver.Image + ` dir:image`
	sh.proxy(inParallel(pull, 200*time.Millisecond), "--upstream", front.url, "--env=REGISTRY", "--same-content", "--one-limit", "--cache-dir", t.TempDir(), "--cache-ttl=10m")

	// Each client must see for itself the 401 that says where to get a token.
	wantOneRequestAFile(t, slices.DeleteFunc(front.accepted(), func(path string) bool { return path == "/v2/" }), len(layers)+2)
	if n := registry.Tokens() - pushTokens; n < parallelJobs {
		t.Errorf("the jobs had %d tokens", n)
	}
}
