package child

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// configuredFiles returns the authorities that a tool's usual files name, if it is the tool
// whose setting the variable overrides. The variable must then hold them as well.
func configuredFiles(variable string) (named []string) {
	home, _ := os.UserHomeDir() // without one, those files are not found
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config")
	var key string
	var files []string
	switch variable {
	case "npm_config_cafile":
		key, files = "cafile", []string{".npmrc", cmp.Or(setting("npm_config_userconfig"), home+"/.npmrc"), globalNpmrc()}
	case "PIP_CERT":
		key, files = "cert", []string{os.Getenv("PIP_CONFIG_FILE"), os.Getenv("VIRTUAL_ENV") + "/pip.conf", config + "/pip/pip.conf", home + "/.pip/pip.conf", "/etc/pip.conf"}
	case "CARGO_HTTP_CAINFO":
		key, files = "cainfo", []string{".cargo/config.toml", cmp.Or(os.Getenv("CARGO_HOME"), home+"/.cargo") + "/config.toml"}
	}
	for _, file := range files {
		for line := range strings.Lines(strings.TrimPrefix(string(readRegular(file)), "\ufeff")) {
			name, value, _ := strings.Cut(line, "=")
			if strings.TrimPrefix(strings.TrimSpace(name), "http.") != key {
				continue
			}
			value, _, _ = strings.Cut(value, " #")
			value = os.ExpandEnv(strings.Trim(value, "\"' \t\r\n"))
			if below, ok := strings.CutPrefix(value, "~/"); ok {
				value = filepath.Join(home, below)
			}
			// A path that we misread must not take the place of the one that the tool reads.
			if _, err := os.Stat(value); err == nil {
				named = append(named, value)
			}
		}
	}
	return named
}

// pipCert finds the file in "pip --cert FILE". curl's flag of that name is for another thing.
var pipCert = lazy.Regexp(`\bpip[\d.]*\s[^;&|\n]*--cert[=\s]+["']?([^\s"';&|]+)`)

// givenToPip returns the authorities that a command, or its line of shell, names to pip. pip puts
// REQUESTS_CA_BUNDLE before that flag, so the variable must hold them as well.
func givenToPip(command []string) (files []string) {
	for _, found := range pipCert().FindAllStringSubmatch(strings.Join(command, " "), -1) {
		files = append(files, os.ExpandEnv(found[1]))
	}
	return files
}

// globalNpmrc returns the file that "npm config set --global" writes. Unless a variable
// says otherwise, it is under the folder that Node is installed in.
func globalNpmrc() string {
	node, _ := exec.LookPath("node") // without it there is no npm, and any path will do
	node, _ = filepath.EvalSymlinks(node)
	prefix := cmp.Or(setting("npm_config_prefix"), os.Getenv("PREFIX"), filepath.Dir(filepath.Dir(node)))
	return cmp.Or(setting("npm_config_globalconfig"), filepath.Join(prefix, "etc", "npmrc"))
}
