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

func TestOnlyPipsCertIsTakenForAnAuthority(t *testing.T) {
	for line, want := range map[string]string{
		"pip install --cert ca.pem a":                             "ca.pem",
		"python3 -m pip --cert='/a/ca.pem' install a":             "/a/ca.pem",
		"venv/bin/pip3.12 install --cert a.pem && pip x --cert b": "a.pem b",
		"pip install --client-cert me.pem a":                      "",
		"pip install a; curl --cert me.pem https://a.test":        "",
	} {
		if got := strings.Join(givenToPip([]string{"sh", "-c", line}), " "); got != want {
			t.Errorf("%s gives %q", line, got)
		}
	}
}
