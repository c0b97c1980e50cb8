package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func Example() {
	main()
	// Output: 200 OK after 2 attempts
}

func TestThePagesCommandsRunInAnEmptyFolder(t *testing.T) {
	testserver.Slow(t) // it builds and runs programs
	testserver.Find(t, "sh")
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../docs/getting-started.md")
	if err != nil {
		t.Fatal(err)
	}
	var script, want string
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch kind, text := block[1], block[2]; {
		case kind == "sh":
			script += text
		case kind == "text" && want == "":
			want = text
		case strings.HasPrefix(text, "package main"):
			script += "cat > main.go <<'END'\n" + text + "END\n"
		}
	}
	sh := exec.CommandContext(t.Context(), "sh", "-ec", script)
	sh.Dir, sh.Env = t.TempDir(), append(os.Environ(), "BIDE="+root, "GOWORK=off")
	if out, err := sh.CombinedOutput(); err != nil || want == "" || !strings.Contains(string(out), want) {
		t.Errorf("error %v, after:\n%s", err, out)
	}
}

func get(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := bidehttp.CheckResponse(resp); err != nil {
		return err
	}
	return nil
}

func TestThePageShowsTheErrorOfACallThatGaveUp(t *testing.T) {
	page, err := os.ReadFile("../docs/getting-started.md")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewMemoryServer(bidetest.NewScript(bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}))
		defer server.Close()
		err := get(&http.Client{Transport: &bidehttp.Transport{Base: server.Transport}}, "http://api.test/items")
		if !strings.Contains(string(page), fmt.Sprintf("```text\n%v\n```", err)) {
			t.Errorf("the page lacks: %v", err)
		}
	})
}

func patientClient() (*http.Client, error) {
	policy, err := bide.NewPolicy(bide.MaxFailures(6), bide.TotalTimeout(time.Minute))
	if err != nil {
		return nil, err
	}
	client := bidehttp.NewClient(policy)
	return client, nil
}

func TestThePagesPolicyMakesSixAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(bidetest.Reply{Status: http.StatusBadGateway})
		server := bidetest.NewMemoryServer(script)
		defer server.Close()
		client, err := patientClient()
		if err != nil {
			t.Fatal(err)
		}
		client.Transport = client.Transport.(*bidehttp.Transport).WithBase(server.Transport)
		err = get(client, server.URL)
		if _, ok := errors.AsType[*bidehttp.StatusError](err); !ok || len(script.Requests()) != 6 {
			t.Errorf("got %v after %d requests", err, len(script.Requests()))
		}
	})
}
