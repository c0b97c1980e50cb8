package main

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bide-go/bide/internal/testserver"

	"github.com/bide-go/bide/bidetest"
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

// The test shares the module cache, since with another one every dependency would
// be compiled again. So it publishes the module under a path that nothing else
// uses, and removes that from the cache afterwards.
func TestGoInstallWorksFromAGitURL(t *testing.T) {
	t.Parallel()
	testserver.Find(t, "git")
	site := strings.ToLower(rand.Text()) + ".test"
	module, repo, bin := site+"/bide.git", t.TempDir(), t.TempDir()
	cache := tool(t, ".", nil, "go", "env", "GOMODCACHE")
	t.Cleanup(func() { forget(t, cache, site) })

	env := []string{
		"GOBIN=" + bin, "GOFLAGS=-modcacherw", "GOWORK=off", "GOSUMDB=off", "GONOPROXY=" + module,
		"GOPROXY=" + fileURL(filepath.Join(cache, "cache", "download")),
		"GIT_ALLOW_PROTOCOL=file:https", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(repo) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + site + "/bide",
	}
	tool(t, ".", nil, "go", "mod", "graph") // caches the go.mod files that only other packages' tests need
	copySource(t, repo, module)
	tool(t, repo, env, "git", "init")
	tool(t, repo, env, "git", "add", ".")
	tool(t, repo, env, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test")
	tool(t, repo, env, "git", "tag", "v0.1.0")
	// Optimizing and debug information would take most of the time.
	tool(t, t.TempDir(), env, "go", "install", "-ldflags=-s", "-gcflags="+module+"/...=-N -l -dwarf=false", module+"/cmd/bide@v0.1.0")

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

// copySource copies the working tree to dir, as the given module.
func copySource(t *testing.T, dir, module string) {
	t.Helper()
	tree := os.DirFS("../..")
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, name), 0o700)
		case !entry.Type().IsRegular() || name == ".git" || name == "bide":
			return nil
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(content, []byte(modulePath), []byte(module)), 0o600)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// forget removes a site's modules and clones from the module cache.
func forget(t *testing.T, cache, site string) {
	paths := []string{filepath.Join(cache, site), filepath.Join(cache, "cache", "download", site)}
	notes, _ := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
	for _, note := range notes {
		if origin, _ := os.ReadFile(note); bytes.Contains(origin, []byte(site)) {
			clone := strings.TrimSuffix(note, ".info")
			paths = append(paths, note, clone, clone+".lock")
		}
	}
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			t.Error(err)
		}
	}
}
