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
	expressModules = sync.OnceValues(func() (string, error) { return install("express") })
	openAIModules  = sync.OnceValues(func() (string, error) { return install("openai") })
)

// OpenAIModules returns the NODE_PATH that has Node's openai package, or skips. Its
// first use on a machine installs that with npm, into the user's cache folder.
func OpenAIModules(tb testing.TB) string {
	tb.Helper()
	return nodePath(tb, openAIModules)
}

func nodePath(tb testing.TB, installed func() (string, error)) string {
	tb.Helper()
	dir, err := installed()
	if err != nil {
		tb.Skipf("Node's packages could not be installed: %v", err)
	}
	return filepath.Join(dir, "node_modules")
}

// install returns a folder that has the locked packages of the named project. It fills
// a scratch folder and renames it, so that the folder is whole or absent.
func install(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	project, _ := fs.Sub(nodeProjects, name)             // it is embedded,
	lock, _ := fs.ReadFile(project, "package-lock.json") // and so is this
	dir := filepath.Join(cache, "bide-testserver", fmt.Sprintf("%s-%.8x", name, sha256.Sum256(lock)))
	if exists(dir) {
		return dir, nil
	}
	scratch := fmt.Sprint(dir, "-installing-", os.Getpid())
	defer os.RemoveAll(scratch)
	if err := os.CopyFS(scratch, project); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*stepTime)
	defer cancel()
	npm := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
	npm.Dir = scratch
	if output, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm ci for %s: %w\n%s", name, err, output)
	}
	// Another test binary may have been installing too. Either's folder will do.
	if err := os.Rename(scratch, dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
