//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// makefile has a job for each tool, with its own retries off. Each finds its registry as it
// would without a proxy.
const makefile = `
all: go npm pip uv cargo git curl wget apt
.PHONY: go npm pip uv cargo git curl wget apt
go:
	cd go && GOPROXY=https://go.example.test GOMODCACHE=$$PWD/cache go mod download all
npm:
	cd npm && npm install --cache=$$PWD/cache --fetch-retries=0 --no-audit --no-fund
pip:
	cd pip && $(PYTHON) -m pip install -q --no-cache-dir --no-compile --retries 0 -i https://pypi.example.test/simple --target site -r requirements.txt
	cat pip/site/*/RECORD > pip/lock
uv:
	cd uv && UV_HTTP_RETRIES=0 UV_DEFAULT_INDEX=https://pypi.example.test/simple uv sync -q --no-cache --python $(PYTHON)
cargo:
	cd cargo && CARGO_HOME=$$PWD/cache CARGO_NET_RETRY=0 cargo clippy -q
git:
	git clone -q https://git.example.test/app git && git -C git log --format=%s > git/lock && git -C git config remote.origin.url >> git/lock
curl:
	curl -q -fsS -o curl.txt https://files.example.test/notes.txt
wget:
	wget -q --tries=1 -O wget.txt https://files.example.test/notes.txt
apt:
	cd apt && mkdir -p var/lib/apt/lists/partial var/cache/apt/archives/partial etc/apt/preferences.d && apt-get -qq update && apt-get -qq download p
`

var madeLocks = []string{"go/go.sum", "npm/package-lock.json", "pip/lock", "uv/uv.lock", "cargo/Cargo.lock", "curl.txt", "wget.txt", "apt/p_1_all.deb"}

// madeSites returns the content of each site that the makefile fetches from, but for git's.
func madeSites(t *testing.T) map[string]fstest.MapFS {
	sites := map[string]fstest.MapFS{"npm": {}, "scoped": {}}
	sites["go"], _ = goRegistry(t, "", "")
	sites["pypi"], sites["wheels"] = pythonRegistry(t, "https://wheels.example.test", true)
	sites["index"], sites["crates"] = cargoRegistry(t, "", "https://crates.example.test")
	publishToNpm(t, sites["npm"], "https://npm.example.test", "lib")
	publishToNpm(t, sites["scoped"], "https://scoped.example.test", "@private/p")
	sites["apt"] = debianMirror()
	sites["files"] = fstest.MapFS{"notes.txt": file("notes")}
	return sites
}

func debianMirror() fstest.MapFS {
	deb := file("a package")
	packages := file("Package: p\nVersion: 1\nArchitecture: all\nFilename: pool/p_1_all.deb\nSize: %d\nSHA256: %x\n", len(deb.Data), sha256.Sum256(deb.Data))
	return fstest.MapFS{
		"dists/stable/Release": file("Suite: stable\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nArchitectures: all\nComponents: main\nSHA256:\n %x %d main/binary-all/Packages\n",
			sha256.Sum256(packages.Data), len(packages.Data)),
		"dists/stable/main/binary-all/Packages": packages, "pool/p_1_all.deb": deb,
	}
}

// madeProject returns a shell in a new copy of the project.
func madeProject(t *testing.T, n *internet) confinement {
	sh := n.shell("make", "go", "npm", "python3", "uv", "cargo", "cargo-clippy", "git", "curl", "wget", "apt-get")
	for dir, files := range map[string]fstest.MapFS{"go": goTool(t).project, "pip": pipTool(t).project, "cargo": cargoTool(t).project, ".": {
		"Makefile":          file("%s", makefile),
		"npm/package.json":  file(`{"name":"job","version":"1.0.0","dependencies":{"lib":"1.0.0","@private/p":"1.0.0"}}`),
		"npm/.npmrc":        file("registry=https://npm.example.test/\n@private:registry=https://scoped.example.test/\n//scoped.example.test/:_authToken=SECRET\n"),
		"uv/pyproject.toml": file("[project]\nname = \"job\"\nversion = \"1\"\nrequires-python = \">=3.8\"\ndependencies = [%s]\n", eachPackage(`"p%d",`)),

		"cargo/.cargo/config.toml": file("[source]\ncrates-io.replace-with = \"ours\"\nours.registry = \"sparse+https://index.example.test/\"\n"),
		"apt/etc/apt/sources.list": file("deb [trusted=yes] https://apt.example.test stable main\n"),
		"apt/etc/apt/apt.conf.d/x": file("Acquire::Retries \"0\";\n"),
		"apt/apt.conf": file("Dir %q;\nDir::State::status %q;\nAPT::Architectures \"all\";\nAPT::Sandbox::User \"\";\nAcquire::https::CaInfo %q;\n",
			sh.dir+"/apt", os.DevNull, n.ca),
	}} {
		noError(t, os.CopyFS(filepath.Join(sh.dir, dir), files))
	}
	sh.env = append(sh.env, "APT_CONFIG="+sh.dir+"/apt/apt.conf")
	return sh
}

// gitServer serves the repository app, which has one commit.
func gitServer(t *testing.T) http.Handler {
	git, root := testserver.Find(t, "git"), t.TempDir()
	setUp := exec.Command("sh", "-c", `git init -q app && git -C app -c user.name=t -c user.email=t@example.test commit -q --allow-empty -m first`)
	setUp.Dir, setUp.Env = root, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	noError(t, setUp.Run())
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
}

func TestProxyGetsEveryToolThroughUnderOneMake(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	const build = `make -s -j PYTHON="$(python3 -c 'import sys; print(sys.executable)')" `
	sites, git := madeSites(t), gitServer(t)
	open := func(throttle func(http.Handler) http.Handler) *internet {
		n := newInternet(t)
		n.site("git", throttle(git).ServeHTTP)
		for name, files := range sites {
			h := throttle(http.FileServerFS(files))
			n.site(name, func(w http.ResponseWriter, r *http.Request) {
				if hasToken := r.Header.Get("Authorization") == "Bearer SECRET"; hasToken != (name == "scoped") {
					t.Errorf("%s got %v", name, r.Header)
				}
				if name == "files" {
					w.Header().Set("Cache-Control", "max-age=600")
				}
				h.ServeHTTP(w, r)
			})
		}
		return n
	}

	// Without the proxy, each tool must be told of the authority in its own way.
	n := open(func(h http.Handler) http.Handler { return h })
	direct := madeProject(t, n)
	direct.write("wgetrc", "ca_certificate = "+n.ca)
	direct.env = append(direct.env, "NODE_EXTRA_CA_CERTS="+n.ca, "REQUESTS_CA_BUNDLE="+n.ca, "GIT_SSL_CAINFO="+n.ca, "WGETRC="+direct.dir+"/wgetrc")
	direct.run(build)
	wantLocks := func(sh confinement, names ...string) {
		t.Helper()
		for _, name := range names {
			if got, want := sh.read(name), direct.read(name); got != want {
				t.Errorf("%s is\n%s\nwant\n%s", name, got, want)
			}
		}
	}

	// Each site refuses its first request, and nginx then limits it.
	n = open(func(h http.Handler) http.Handler {
		nginx, err := url.Parse(limitReq(t, testserver.NginxConfig{Upstream: host(t, h.ServeHTTP)}).url)
		noError(t, err)
		return refuseOnce(httputil.NewSingleHostReverseProxy(nginx))
	})
	dir, sh := "--cache-dir="+t.TempDir(), madeProject(t, n)
	s := sh.proxy(build, dir).hides("SECRET").hides("passed through").hides("rejected").hides(" 0 refusals").says("git.example.test: ")
	for name := range sites {
		s.says(name + ".example.test: ")
	}
	wantLocks(sh, append(madeLocks, "git/lock")...)

	// git asks for a repository's state with a POST, which no cache can answer.
	n.goDown()
	sh = madeProject(t, n)
	sh.proxy(build+"go npm pip uv cargo curl wget apt", dir).says("(0 fetched")
	wantLocks(sh, madeLocks...)
}

func TestProxyKeepsTheAuthorityInAToolsOwnSettings(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	sites, n := madeSites(t), newInternet(t)
	for _, name := range []string{"npm", "scoped", "pypi", "wheels", "index", "crates"} {
		n.site(name, http.FileServerFS(sites[name]).ServeHTTP)
	}
	n.site("git", gitServer(t).ServeHTTP)
	sh := madeProject(t, n)
	sh.write("npmrc", fmt.Sprintf("cafile=%s\r\n", n.ca))
	sh.write("pip.conf", fmt.Sprintf("[global]\ncert = %s\n", n.ca))
	sh.write("gitconfig", fmt.Sprintf("[http]\nsslCAInfo = %s\n", n.ca))
	sh.write("config.toml", fmt.Sprintf("[http]\ncainfo = %q # ours\n", n.ca))
	sh.env = append(sh.env, "SSL_CERT_FILE=", "npm_config_userconfig="+sh.dir+"/npmrc", "PIP_CONFIG_FILE="+sh.dir+"/pip.conf",
		"GIT_CONFIG_GLOBAL="+sh.dir+"/gitconfig", "CARGO_HOME="+sh.dir)
	sh.proxy(`make -s -j PYTHON="$(python3 -c 'import sys; print(sys.executable)')" npm pip cargo git`).hides("passed through").hides("rejected")
	// git's file is not read, but git goes on trusting it.
	sh.env = append(sh.env, "npm_config_userconfig=", "PIP_CONFIG_FILE="+os.DevNull, "CARGO_HOME=")
	sh.proxy(`git clone -q https://git.example.test/app again`).says("git.example.test is passed through")
}

func TestProxyKeepsTheAuthorityOnPipsCommandLine(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	n := newInternet(t)
	index, files := pythonRegistry(t, "https://wheels.example.test", true)
	n.site("pypi", http.FileServerFS(index).ServeHTTP)
	n.site("wheels", http.FileServerFS(files).ServeHTTP)
	sh := n.shell("python3")
	sh.env = append(sh.env, "SSL_CERT_FILE=", "CA="+n.ca)
	sh.proxy(`python3 -m pip download -q --no-cache-dir --cert "$CA" -i https://pypi.example.test/simple p0`).says("wheels.example.test: ").hides("passed through")
}
