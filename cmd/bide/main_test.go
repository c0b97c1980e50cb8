package main

import (
	"bytes"
	"context"
	"flag"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

// asCommand makes the test binary act as bide, so that the tests see a real
// process, built from the checkout and run outside it, and the race detector sees
// inside it.
const asCommand = "BIDE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	// Most tests wait for a rate limit or a process, so they need no core each.
	if err := flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A shell runs bide in a folder of its own, with a temporary folder of its own.
type shell struct {
	t        *testing.T
	dir, tmp string
	stdin    io.Reader
	env      []string
}

func newShell(t *testing.T) *shell { return &shell{t: t, dir: t.TempDir(), tmp: t.TempDir()} }

// An invocation is one run of bide.
type invocation struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
}

// prepare returns an invocation that has not started. A hung one is killed after a minute.
func (sh *shell) prepare(args ...string) *invocation {
	self, err := os.Executable()
	if err != nil {
		sh.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(sh.t.Context(), time.Minute)
	sh.t.Cleanup(cancel)
	s := &invocation{Cmd: exec.CommandContext(ctx, self, args...), t: sh.t}
	s.Dir, s.Stdin, s.Stdout, s.Stderr = sh.dir, sh.stdin, &s.stdout, &s.stderr
	s.Env = append(os.Environ(), asCommand+"=1", "TMPDIR="+sh.tmp, "BIDE_STORE=", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	s.Env = append(s.Env, sh.env...)
	return s
}

func (s *invocation) begin() *invocation {
	s.t.Helper()
	if err := s.Start(); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *invocation) exits(want int) *invocation {
	s.t.Helper()
	if err := s.Wait(); s.ProcessState.ExitCode() != want {
		s.t.Fatalf("%q: %v, want exit code %d\nstderr: %s", s.Args[1:], err, want, &s.stderr)
	}
	return s
}

// inTime is for a test of a time limit that must not end before some point is reached. It
// runs the command, with a limit that doubles until the machine was quick enough for that.
func inTime(t *testing.T, prepare func(limit time.Duration) *invocation, reached func(*invocation) bool) *invocation {
	t.Helper()
	for limit := 250 * time.Millisecond; limit < 20*time.Second; limit *= 2 {
		s := prepare(limit).begin()
		_ = s.Wait() // the caller checks the exit code
		if reached(s) {
			return s
		}
		t.Logf("%v was too short: %s", limit, &s.stderr)
	}
	t.Fatal("no limit was long enough")
	return nil
}

func saying(text string) func(*invocation) bool {
	return func(s *invocation) bool { return strings.Contains(s.stderr.String(), text) }
}

// untilUnsent runs processes that each meet a long hold, until they have proven it and
// one ends with no attempt.
func untilUnsent(t *testing.T, prepare func() *invocation) {
	t.Helper()
	for range 30 {
		s := prepare()
		if s.Run() != nil && strings.Contains(s.stderr.String(), "before the first attempt") {
			if code := s.ProcessState.ExitCode(); code != 75 {
				t.Errorf("the exit code is %d", code)
			}
			return
		}
	}
	t.Fatal("every process made an attempt")
}

// fetch runs "bide fetch" to its end, with a short backoff, and checks its exit code.
func (sh *shell) fetch(code int, args ...string) *invocation {
	sh.t.Helper()
	return sh.prepare(append([]string{"fetch", "--initial-delay=1ms"}, args...)...).begin().exits(code)
}

func (s *invocation) prints(want string) *invocation {
	s.t.Helper()
	if got := s.stdout.String(); got != want {
		s.t.Errorf("%q: stdout is %.200q (%d bytes), want %.200q (%d bytes)", s.Args[1:], got, len(got), want, len(want))
	}
	return s
}

// says checks that stderr holds each of the texts or, given none, that it is empty.
func (s *invocation) says(texts ...string) *invocation {
	s.t.Helper()
	got := s.stderr.String()
	if len(texts) == 0 && got != "" {
		s.t.Errorf("%q: stderr is %q, want nothing", s.Args[1:], got)
	}
	for _, text := range texts {
		if !strings.Contains(got, text) {
			s.t.Errorf("%q: stderr lacks %q:\n%s", s.Args[1:], text, got)
		}
	}
	return s
}

func (s *invocation) hides(text string) *invocation {
	s.t.Helper()
	if got := s.stdout.String() + s.stderr.String(); strings.Contains(got, text) {
		s.t.Errorf("%q: the output holds %q:\n%s", s.Args[1:], text, got)
	}
	return s
}

func (sh *shell) write(name, content string) {
	sh.t.Helper()
	if err := os.WriteFile(filepath.Join(sh.dir, name), []byte(content), 0o600); err != nil {
		sh.t.Fatal(err)
	}
}

// holds checks every file under the shell's folder, and that no temporary one is left.
func (sh *shell) holds(want map[string]string) {
	sh.t.Helper()
	if got := filesUnder(sh.t, sh.dir); !maps.Equal(got, want) {
		sh.t.Errorf("the files are %.100q, want %.100q", got, want)
	}
	if left := filesUnder(sh.t, sh.tmp); len(left) > 0 {
		sh.t.Errorf("temporary files are left: %.20q", left)
	}
}

func filesUnder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// A transcript is output that a test may read while it is written.
type transcript struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

func (o *transcript) await(t *testing.T, text string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(o.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%q never came:\n%q", text, o)
		}
	}
}

// host serves h on loopback, and returns its URL.
func host(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func scripted(t *testing.T, replies ...bidetest.Reply) (url string, script *bidetest.Script) {
	script = bidetest.NewScript(replies...)
	return host(t, script.ServeHTTP), script
}

func refusal(retryAfter string) bidetest.Reply {
	return bidetest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {retryAfter}}, Body: "slow down"}
}

func TestMisuseExitsWithTheUsageCode(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.prepare("fech").begin().exits(2).says("unknown command", "fetch", "bide --help")
	sh.prepare("demo", "now").begin().exits(2).says("bide demo --help")
	sh.prepare("https://me:SECRET@127.0.0.1/?token=SECRET").begin().exits(2).hides("SECRET")
	sh.prepare("fetch", "-sUme:SECRET").begin().exits(2).says("unknown flag: -U").hides("SECRET")
	sh.prepare("-s", "-H", "Authorization: SECRET", "fetch").begin().exits(2).says("flags go after").hides("SECRET")
	sh.prepare("completion", "bsh").begin().exits(2).says("bide completion --help").prints("")
}

func TestCompletionKnowsTheFlags(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.prepare("completion", "bash").begin().exits(0).stdout.await(t, "__start_bide")
	sh.prepare("__complete", "fetch", "--max-att").begin().exits(0).stdout.await(t, "--max-attempts")
}
