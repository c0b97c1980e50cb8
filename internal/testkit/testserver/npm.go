package testserver

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

//go:embed */package.json */package-lock.json
var nodeProjects embed.FS

var (
	installExpress = sync.OnceValues(func() (string, error) { return installed("express") })
	installOpenAI  = sync.OnceValues(func() (string, error) { return installed("openai") })
)

// nodeModules returns the folder of express-rate-limit, or skips.
func nodeModules(tb testing.TB) string {
	tb.Helper()
	return modulesOf(tb, "express-rate-limit", installExpress)
}

// OpenAIModules returns the NODE_PATH that has Node's openai package, or skips. Its
// first use on a machine installs that with npm, into the user's cache folder.
func OpenAIModules(tb testing.TB) string {
	tb.Helper()
	return modulesOf(tb, "openai", installOpenAI)
}

func modulesOf(tb testing.TB, name string, install func() (string, error)) string {
	tb.Helper()
	dir, err := install()
	if err != nil {
		tb.Skipf("%s could not be installed with npm: %v", name, err)
	}
	return filepath.Join(dir, "node_modules")
}

// installed returns a folder that has the locked packages of the named project.
func installed(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	project, err := fs.Sub(nodeProjects, name)
	if err != nil {
		return "", err
	}
	lock, err := fs.ReadFile(project, "package-lock.json")
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(lock)
	dir := filepath.Join(cache, "bide-testserver", fmt.Sprintf("%s-%x", name, sum[:8]))
	if exists(dir) {
		return dir, nil
	}
	// Another test binary may be installing too. Either's folder will do.
	if err := install(project, dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
}

// install fills a scratch folder and renames it, so that dir is whole or absent.
func install(project fs.FS, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, project); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
	cmd.Dir = scratch
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("npm ci: %w\n%s", err, output)
	}
	return os.Rename(scratch, dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
