package testserver

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var (
	//go:embed express/package.json
	packageJSON []byte
	//go:embed express/package-lock.json
	packageLock []byte
)

// nodeModules returns the folder of the locked packages, or skips.
func nodeModules(tb testing.TB) string {
	tb.Helper()
	dir, err := installOnce()
	if err != nil {
		tb.Skipf("express-rate-limit could not be installed with npm: %v", err)
	}
	return filepath.Join(dir, "node_modules")
}

var installOnce = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(packageLock)
	dir := filepath.Join(cache, "bide-testserver", fmt.Sprintf("express-%x", sum[:8]))
	if exists(dir) {
		return dir, nil
	}
	// Another test binary may be installing too. Either's folder will do.
	if err := install(dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
})

// install fills a scratch folder and renames it, so that dir is whole or absent.
func install(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "package.json"), packageJSON, 0o644),
		os.WriteFile(filepath.Join(scratch, "package-lock.json"), packageLock, 0o644),
	); err != nil {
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
