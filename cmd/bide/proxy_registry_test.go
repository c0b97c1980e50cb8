package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// A packageTool is a real package manager, with a registry and a project for it.
type packageTool struct {
	// registry returns the files to serve at url.
	registry func(t *testing.T, url string) fstest.MapFS
	project  fstest.MapFS
	// lock is the file in which the tool records checksums.
	lock    string
	command []string
	// env confines the tool to the registry at url, with an empty cache in home.
	env func(url, home string) []string
}

const registryPackages = 5

func goTool() packageTool {
	goMod := "module job\n\ngo 1.21\n"
	for i := range registryPackages {
		goMod += fmt.Sprintf("\nrequire example.test/m%d v1.0.0\n", i)
	}
	return packageTool{
		registry: goRegistry,
		project:  fstest.MapFS{"go.mod": {Data: []byte(goMod)}},
		lock:     "go.sum",
		command:  []string{"go", "mod", "download", "all"},
		env: func(url, home string) []string {
			return []string{
				"GOPROXY=" + url, "GOMODCACHE=" + home, "GOFLAGS=-modcacherw", "GOENV=off", "GOSUMDB=off",
				"GOPRIVATE=", "GONOPROXY=", "GOTOOLCHAIN=local", "GOWORK=off", "GOVCS=*:off",
			}
		},
	}
}

func goRegistry(t *testing.T, _ string) fstest.MapFS {
	files := fstest.MapFS{}
	for i := range registryPackages {
		module := fmt.Sprint("example.test/m", i)
		goMod := []byte("module " + module + "\n\ngo 1.21\n")
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for name, data := range map[string][]byte{"go.mod": goMod, "m.go": []byte("package m\n")} {
			file, err := w.Create(module + "@v1.0.0/" + name)
			if err == nil {
				_, err = file.Write(data)
			}
			noError(t, err)
		}
		noError(t, w.Close())
		files[module+"/@v/v1.0.0.info"] = &fstest.MapFile{Data: []byte(`{"Version":"v1.0.0"}`)}
		files[module+"/@v/v1.0.0.mod"] = &fstest.MapFile{Data: goMod}
		files[module+"/@v/v1.0.0.zip"] = &fstest.MapFile{Data: archive.Bytes()}
	}
	return files
}

// npmPackage names a package. The first has a scope, whose slash npm encodes.
func npmPackage(i int) string {
	if i == 0 {
		return "@scope/p0"
	}
	return fmt.Sprint("p", i)
}

func npmTool() packageTool {
	var dependencies []string
	for i := range registryPackages {
		dependencies = append(dependencies, fmt.Sprintf(`%q:"1.0.0"`, npmPackage(i)))
	}
	manifest := `{"name":"job","version":"1.0.0","dependencies":{` + strings.Join(dependencies, ",") + "}}"
	return packageTool{
		registry: npmRegistry,
		project:  fstest.MapFS{"package.json": {Data: []byte(manifest)}},
		lock:     "package-lock.json",
		command: []string{
			"npm", "install", "--replace-registry-host=always",
			"--fetch-retries=0", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts",
		},
		env: func(url, home string) []string {
			return []string{
				"npm_config_registry=" + url, "npm_config_cache=" + home,
				"npm_config_userconfig=" + filepath.Join(home, "user"), "npm_config_globalconfig=" + filepath.Join(home, "global"),
			}
		},
	}
}

func npmRegistry(t *testing.T, url string) fstest.MapFS {
	files := fstest.MapFS{}
	for i := range registryPackages {
		name := npmPackage(i)
		var archive bytes.Buffer
		z := gzip.NewWriter(&archive)
		w := tar.NewWriter(z)
		noError(t, w.AddFS(fstest.MapFS{
			"package":              {Mode: fs.ModeDir | 0o755},
			"package/package.json": {Mode: 0o644, Data: fmt.Appendf(nil, `{"name":%q,"version":"1.0.0"}`, name)},
		}))
		noError(t, w.Close())
		noError(t, z.Close())

		tarball, sum := "tarballs/"+path.Base(name)+"-1.0.0.tgz", sha512.Sum512(archive.Bytes())
		files[tarball] = &fstest.MapFile{Data: archive.Bytes()}
		files[name] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"name":%[1]q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0","dist":{"tarball":%q,"integrity":"sha512-%s"}}}}`,
			name, url+"/"+tarball, base64.StdEncoding.EncodeToString(sum[:]))}
	}
	return files
}

// publish writes the tool's registry into dir, and counts its files.
func (p packageTool) publish(t *testing.T, dir, url string) int {
	files := p.registry(t, url)
	noError(t, os.CopyFS(dir, files))
	return len(files)
}

func (p packageTool) require(t *testing.T) {
	if _, err := exec.LookPath(p.command[0]); err != nil {
		t.Skipf("%s is not installed", p.command[0])
	}
}

// confine returns env with the tool's own settings in place of the machine's.
func (p packageTool) confine(t *testing.T, env []string, registry string) []string {
	env = slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToLower(variable), "=")
		return strings.HasPrefix(name, "npm_") || strings.HasPrefix(name, "node_") || strings.HasSuffix(name, "_proxy")
	})
	return append(env, p.env(registry, t.TempDir())...)
}

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
