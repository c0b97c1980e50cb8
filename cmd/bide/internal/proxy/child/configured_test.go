//go:build unix

package child

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestNpmsGlobalSettingsAreFoundBesideNode(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(spelling(name), "npm_config_") || name == "PREFIX" {
			t.Setenv(name, "")
		}
	}
	prefix := t.TempDir()
	t.Setenv("HOME", prefix)
	t.Setenv("PATH", prefix+"/bin")
	ca := prefix + "/ca.pem"
	err := errors.Join(
		os.Mkdir(prefix+"/bin", 0o700), os.WriteFile(prefix+"/bin/node", nil, 0o700), os.WriteFile(ca, nil, 0o600),
		os.Mkdir(prefix+"/etc", 0o700), os.WriteFile(prefix+"/etc/npmrc", []byte("cafile="+ca), 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	if got := configuredFiles("npm_config_cafile"); !slices.Equal(got, []string{ca}) {
		t.Errorf("got %q, want %q", got, ca)
	}
}
