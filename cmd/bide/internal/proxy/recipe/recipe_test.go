package recipe

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/onward"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// upstream is nil for an empty URL.
func upstream(url string) *proxy.Upstream {
	if url == "" {
		return nil
	}
	return must(proxy.ParseUpstream(url))
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// asTyped returns a file's text in the ways that people save it.
func asTyped(text string) []string {
	return []string{
		text, strings.TrimSpace(text), "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"),
		"\n# a comment\n\n" + text, strings.ReplaceAll(text, "\n", " \t\n  "),
	}
}

func TestGoKeepsTheRestOfGOPROXY(t *testing.T) {
	testserver.Find(t, "go")
	t.Setenv("GOAUTH", "off")
	for _, c := range []struct{ list, given, registry, want string }{
		{"https://127.0.0.1:1,direct", "", "https://127.0.0.1:1", "URL,direct"},
		{"file:///mods,127.0.0.1/go|https://b.test,off", "", "https://127.0.0.1/go", "file:///mods,URL|https://b.test,off"},
		{"https://a.test,https://localhost/,direct", "https://localhost", "https://localhost", "https://a.test,URL,direct"},
		{"https://a.test,direct", "https://localhost", "https://localhost", "URL,direct"},
		{"direct", "https://localhost", "https://localhost", "URL,direct"},
	} {
		t.Setenv("GOPROXY", c.list)
		tool := must(For("go", upstream(c.given), true))
		if got := tool.Env("URL"); tool.Registry.String() != c.registry || !tool.ByPort || got[0] != "GOPROXY="+c.want {
			t.Errorf("%s gives %s for %s", c.list, got, tool.Registry)
		}
	}
}

func TestPipIsGivenTheIndexBelowAnUpstream(t *testing.T) {
	for given, want := range map[string]string{"https://a.test": "/simple", "https://a.test/team/": "/team/simple", "https://a.test/team/simple/": "/team/simple"} {
		tool := must(For("pip", upstream(given), false))
		if got := tool.Env("URL"); tool.Registry.String() != "https://a.test" || got[0] != "PIP_INDEX_URL=URL"+want {
			t.Errorf("%s gives %s for %s", given, got, tool.Registry)
		}
	}
}

func TestGoLogsInAsGOAUTHSays(t *testing.T) {
	testserver.Find(t, "sh")
	server := upstream("https://a.test:8443/go").URL()
	program := "sh " + saved(t, `printf 'https://a.test:8443/go/\nhttps://b.test\n\nAuthorization: Bearer %s\n\nhttps://c.test\n\n\n' "${1:-first}"`)
	fromNetrc := "map[a.test:8443:map[Authorization:[" + onward.Basic("me", "se#cret") + "]]]"
	for _, text := range asTyped("Machine A.test\nlogin me\npassword \"se#cret\"\ndefault login any password any\n") {
		t.Setenv("NETRC", saved(t, text))
		for setting, want := range map[string]string{
			"netrc": fromNetrc, "off": "map[]", "git /none": "map[]",
			program: "map[a.test:8443/go:map[Authorization:[Bearer first]] b.test:map[Authorization:[Bearer first]] c.test:map[]]",
		} {
			if got := fmt.Sprint(must(goAuth(setting, server)(nil))); got != want {
				t.Errorf("%s gives %s", setting, got)
			}
		}
	}
	renewed := must(goAuth(program, server)(&http.Response{StatusCode: http.StatusUnauthorized}))
	if got := renewed["b.test"].Get("Authorization"); got != "Bearer "+server.String() {
		t.Errorf("after a rejection, the program gave %q", got)
	}
}

func TestACredentialCommandPrintsATokenOrHeaders(t *testing.T) {
	testserver.Find(t, "sh")
	for line, want := range map[string]string{
		`printf ' a:b \r\n'`:                    "map[:map[Authorization:[Bearer a:b]]] <nil>",
		`printf 'x-key: a\r\nX-Org: b c\r\n\n'`: "map[:map[X-Key:[a] X-Org:[b c]]] <nil>",
		`echo my SECRET`:                        "map[:map[]] it printed a line that is neither a token nor a header",
		`echo SECRET; exit 3`:                   "map[] exit status 3",
	} {
		if got := fmt.Sprint(CredentialCommand(line)(nil)); got != want {
			t.Errorf("%s gives %s", line, got)
		}
	}
}

func FuzzParseHeaders(f *testing.F) {
	f.Add("Authorization: Bearer a\nX: y")
	f.Fuzz(func(t *testing.T, text string) {
		headers, _ := parseHeaders(text)
		for name, values := range headers {
			if strings.ContainsAny(name+strings.Join(values, ""), "\r\n\x00") {
				t.Errorf("%q gives %q", text, headers)
			}
		}
	})
}
