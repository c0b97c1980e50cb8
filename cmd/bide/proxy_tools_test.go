package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/testserver"
)

const parallelJobs = 8

// A limitedRegistry serves dir behind a real rate limiter, which one job alone
// would exceed. It returns its URL, and a count of the requests that it accepted.
type limitedRegistry func(t *testing.T, dir string) (url string, accepted func() int)

func behindExpress(t *testing.T, dir string) (string, func() int) {
	// Express's own file server would forbid caching, with max-age=0.
	files := host(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	express := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 8, Window: 2 * time.Second, Upstream: files})
	return express.URL, func() int { return express.Log().Accepted }
}

func behindNginx(t *testing.T, dir string) (string, func() int) {
	nginx := testserver.StartNginx(t, testserver.NginxConfig{Dir: dir, Rate: 5, Burst: 3, NoDelay: true})
	return nginx.URL, func() int {
		return len(slices.DeleteFunc(nginx.Log(), func(a testserver.Access) bool { return a.Status == http.StatusServiceUnavailable }))
	}
}

func TestProxyGetsParallelGoJobsThrough(t *testing.T) { testParallelJobs(t, goTool()) }

func TestProxyGetsParallelNpmJobsThrough(t *testing.T) { testParallelJobs(t, npmTool()) }

func testParallelJobs(t *testing.T, p packageTool) {
	t.Parallel()
	p.require(t)
	// One job without a limit or a proxy shows what the lock file must be.
	dir := t.TempDir()
	direct := host(t, http.FileServer(http.Dir(dir)).ServeHTTP)
	p.publish(t, dir, direct)
	reference := p.startJob(t, direct)()
	if strings.Count(reference, "h1:")+2*strings.Count(reference, "sha512-") != 2*registryPackages {
		t.Fatalf("%s lacks checksums:\n%s", p.lock, reference)
	}

	for limiter, serve := range map[string]limitedRegistry{"express": behindExpress, "nginx": behindNginx} {
		for start, gap := range map[string]time.Duration{"together": 0, "staggered": 400 * time.Millisecond} {
			t.Run(limiter+"/"+start, func(t *testing.T) {
				dir := t.TempDir()
				upstream, accepted := serve(t, dir)
				files := p.publish(t, dir, upstream)
				proxy, url, _ := startProxy(t, upstream)

				var jobs []func() string
				for range parallelJobs {
					jobs = append(jobs, p.startJob(t, url))
					time.Sleep(gap)
				}
				want := strings.ReplaceAll(reference, direct, upstream)
				for _, wait := range jobs {
					if got := wait(); got != want && !t.Failed() {
						t.Errorf("%s is\n%s\nwant\n%s", p.lock, got, want)
					}
				}
				n := accepted()
				t.Logf("%d accepted requests for %d files; the proxy's log:\n%s", n, files, &proxy.stderr)
				if n < files || float64(n) > 1.2*float64(files) {
					t.Error("want 1 to 1.2 accepted requests a file")
				}
			})
		}
	}
}

// startJob starts the tool in a new project. Its result waits for the tool to
// succeed, and returns the lock file.
func (p packageTool) startJob(t *testing.T, registry string) func() string {
	cmd := exec.CommandContext(t.Context(), p.command[0], p.command[1:]...)
	var output transcript
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &output, &output
	noError(t, os.CopyFS(cmd.Dir, p.project))
	cmd.Env = p.confine(t, os.Environ(), registry)
	noError(t, cmd.Start())
	return func() string {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%q: %v\n%s", p.command, err, &output)
			return ""
		}
		lock, err := os.ReadFile(filepath.Join(cmd.Dir, p.lock))
		noError(t, err)
		return string(lock)
	}
}

// Private registries live under a path, which npm repeats in its tarballs' URLs.
func TestProxyRunsEachToolInOneLine(t *testing.T) {
	t.Parallel()
	for variable, p := range map[string]packageTool{"GOPROXY": goTool(), "npm_config_registry": npmTool()} {
		t.Run(p.command[0], func(t *testing.T) {
			p.require(t)
			dir := t.TempDir()
			upstream := host(t, http.StripPrefix("/team/repo", http.FileServer(http.Dir(dir))).ServeHTTP) + "/team/repo"
			files := p.publish(t, dir, upstream)

			s := newShell(t).prepare(append([]string{"proxy", "--upstream", upstream, "--env", variable, "--"}, p.command...)...)
			s.Env = p.confine(t, s.Env, upstream)
			noError(t, os.CopyFS(s.Dir, p.project))
			s.begin().exits(0).says(fmt.Sprintf("for %d upstream requests", files)).hides("hint:")
		})
	}
}
