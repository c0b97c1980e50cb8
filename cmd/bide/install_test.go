package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

const modulePath = "github.com/bide-go/bide"

func tool(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// published copies the working tree into a new repository, pins it and tags it. With the
// environment that it returns, go finds that repository at the module's URL. The module
// cache is a new one, and the developer's is only read, as a module proxy.
func published(t *testing.T) (env []string) {
	t.Helper()
	testserver.Find(t, "git")
	testserver.Find(t, "bash")
	repo := t.TempDir()
	downloads := fileURL(filepath.Join(tool(t, ".", nil, "go", "env", "GOMODCACHE"), "cache", "download"))
	proxies := downloads + "," + tool(t, ".", nil, "go", "env", "GOPROXY")
	env = []string{
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw", "GOSUMDB=off", "GOPROXY=" + proxies, "GONOPROXY=" + modulePath,
		"GIT_ALLOW_PROTOCOL=file:https", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(repo) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	tool(t, repo, env, "git", "init")
	tool(t, "../..", env, "git", "--git-dir", filepath.Join(repo, ".git"), "--work-tree", ".", "add", ".")
	tool(t, repo, env, "git", "commit", "-m", "test")
	tool(t, repo, env, "git", "checkout", ".")
	tool(t, repo, env, "bash", "api/pin")
	tool(t, repo, env, "bash", "api/pin", "--check")
	for _, folder := range []string{"", "bidegrpc/", "bideotel/", "bideredis/", "cmd/bide/"} {
		tool(t, repo, env, "git", "tag", folder+"v0.1.0")
	}
	return env
}

// importer makes a module that imports one of bide's packages, and returns its folder.
func importer(t *testing.T, env []string, name string) string {
	t.Helper()
	dir, path := t.TempDir(), modulePath+"/"+name
	if err := os.WriteFile(filepath.Join(dir, "user.go"), fmt.Appendf(nil, "package user\n\nimport _ %q\n", path), 0o600); err != nil {
		t.Fatal(err)
	}
	tool(t, dir, env, "go", "mod", "init", "user")
	tool(t, dir, env, "go", "get", path+"@v0.1.0")
	// Without -trimpath, the new cache's path would make each run compile all again.
	tool(t, dir, env, "go", "build", "-trimpath")
	return dir
}

func TestEachModuleInstallsFromAGitURL(t *testing.T) {
	testserver.Slow(t) // it compiles every dependency
	t.Parallel()
	env := published(t)

	for _, adapter := range []string{"bidegrpc", "bideotel", "bideredis"} {
		importer(t, env, adapter)
	}
	modules := tool(t, importer(t, env, "bidehttp"), env, "go", "list", "-m", "all")
	if gained := strings.Count(modules, "\n"); gained > 10 {
		t.Errorf("importing bidehttp adds %d modules, want at most 10:\n%s", gained, modules)
	}

	bin := t.TempDir()
	tool(t, t.TempDir(), append(env, "GOBIN="+bin), "go", "install", "-trimpath", modulePath+"/cmd/bide@v0.1.0")
	binary := filepath.Join(bin, "bide")
	url, _ := scripted(t, refusal("0"), bidetest.Reply{Body: "through"})
	if got := tool(t, t.TempDir(), []string{"BIDE_STORE="}, binary, "fetch", url); got != "through" {
		t.Errorf("fetch printed %q", got)
	}
	if got := tool(t, bin, nil, binary, "--version"); got != "bide version v0.1.0" {
		t.Errorf("--version printed %q", got)
	}
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}
