package child

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Certificates are no secret, and apt reads them as another user. A tool's settings may
// hold a password.
const openFolder, public, ownerOnly = 0o755, 0o644, 0o600

// A Folder holds the files that a command's variables name, for as long as it runs.
type Folder struct {
	Path string
	errs []error
}

// NewFolder makes a temporary folder, which the caller must remove.
func NewFolder() (*Folder, error) {
	dir, err := os.MkdirTemp("", "bide-proxy-")
	if err != nil {
		return nil, fmt.Errorf("a folder for the run's certificate: %w", err)
	}
	dir, err = filepath.Abs(dir)
	return &Folder{Path: dir}, err
}

// Remove deletes f and its files.
func (f *Folder) Remove() { os.RemoveAll(f.Path) }

// Err returns the errors of all the writes so far.
func (f *Folder) Err() error { return errors.Join(f.errs...) }

// write returns the file's path. The modes hold whatever the umask is.
func (f *Folder) write(name string, mode os.FileMode, parts ...[]byte) string {
	path := filepath.Join(f.Path, name)
	dir := filepath.Dir(path)
	f.errs = append(f.errs, os.MkdirAll(dir, openFolder), os.Chmod(dir, openFolder))
	f.errs = append(f.errs, os.WriteFile(path, bytes.Join(parts, nil), mode), os.Chmod(path, mode))
	return path
}

// Settings writes what wget, apt and curl take only from a file, after the settings that they
// had, and returns the variables that name those files. It goes with [Trust.Extend].
func (f *Folder) Settings(wait time.Duration) (env []string) {
	bundle := filepath.Join(f.Path, bundleName)
	wgetrc := readRegular(cmp.Or(os.Getenv("SYSTEM_WGETRC"), "/etc/wgetrc"))
	env = append(env, "SYSTEM_WGETRC="+f.write("wgetrc", ownerOnly, wgetrc, fmt.Appendf(nil, "\nca_certificate = %s\n", bundle)))

	forApt := fmt.Appendf(nil, "\nAcquire::https::CaInfo \"%s\";\nAcquire::http::Timeout \"%d\";\n", bundle, wait/time.Second)
	env = append(env, "APT_CONFIG="+f.write("apt.conf", ownerOnly, readRegular(os.Getenv("APT_CONFIG")), forApt))

	// "curl -I | head -1" would print our 200 to CONNECT, whatever the host has answered. curl
	// reads one file, so if it has none, ours goes where one that the command writes comes first.
	name, curlrc := ".config/curlrc", ownCurlrc()
	if curlrc != nil {
		name = ".curlrc"
	}
	f.write(name, ownerOnly, curlrc, []byte("\nsuppress-connect-headers\n"))
	return append(env, "CURL_HOME="+f.Path)
}

// ownCurlrc returns the file that curl would read, or nil.
func ownCurlrc() []byte {
	for _, place := range [][2]string{
		{"CURL_HOME", ".curlrc"}, {"XDG_CONFIG_HOME", "curlrc"}, {"XDG_CONFIG_HOME", ".curlrc"}, {"HOME", ".curlrc"},
		{"CURL_HOME", ".config/curlrc"}, {"HOME", ".config/curlrc"},
	} {
		dir := os.Getenv(place[0])
		if text := readRegular(filepath.Join(dir, place[1])); dir != "" && text != nil {
			return text
		}
	}
	return nil
}
