//go:build unix

package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// retry prepares "bide run" of a shell script, with a short backoff. It has a session
// of its own, so that the terminal of whoever runs the tests plays no part.
func (sh *shell) retry(script string, flags ...string) *invocation {
	s := sh.prepare(slices.Concat([]string{"run", "--initial-delay=1ms"}, flags, []string{"--", testserver.Find(sh.t, "sh"), "-c", script})...)
	s.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return s
}

func openPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func TestRunRetriesUntilTheCommandSucceeds(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.retry(`echo $BIDE_ATTEMPT; [ $BIDE_ATTEMPT = 3 ]`).begin().exits(0).prints("3\n").says("bide: attempt 2: exit status 1; waiting")
	sh.retry(`exit $((BIDE_ATTEMPT + 10))`).begin().exits(13).says("gave up after 3 attempts", "exit status 13")
	sh.retry(`echo $BIDE_ATTEMPT; kill -9 $$`, "-q", "--max-attempts=2", "--stream").begin().exits(137).prints("1\n2\n").says()
	sh.prepare("run", "echo", "--max-attempts", "-q").begin().exits(0).prints("--max-attempts -q\n").says()
}

func TestRunRetriesOnlyWhatItsRulesAllow(t *testing.T) {
	t.Parallel()
	const script = `printf .; printf 'one\n\033[31mError:\033[0m timed out\r\n' >&2; exit 7`
	for flags, attempts := range map[string]string{
		"--retry-on-exit=1,5-7":                  "...",
		"--retry-on-exit=1":                      ".",
		"--stop-on-exit=7":                       ".",
		"--stop-on-exit=8":                       "...",
		"--retry-on=^Error:.timed.out$":          "...",
		"--retry-on=refused":                     ".",
		"--retry-on=refused --retry-on-exit=7":   "...",
		"--retry-on=refused --throttle-on=timed": "...",
		"--retry-on=timed --stop-on=^one$":       ".",
		`--stop-on=^\.$`:                         ".",
	} {
		newShell(t).retry(script, strings.Fields(flags+" --stream")...).begin().exits(7).prints(attempts).says("\033[31mError:\033[0m timed out\r\n")
	}
	newShell(t).retry(`echo denied`, "--stop-on=denied").begin().exits(0).says()
}

func TestRunWaitsAsTheOutputAsks(t *testing.T) {
	t.Parallel()
	sh, pattern := newShell(t), `--throttle-on=retry in (?<wait>.+)`
	began := time.Now()
	sh.retry(`echo retry in 0.4; [ $BIDE_ATTEMPT = 2 ]`, pattern).begin().exits(0).says("throttled; waiting")
	if took := time.Since(began); took < 400*time.Millisecond {
		t.Errorf("it took %v", took)
	}
	sh.retry(`echo retry in 2 Hours; exit 3`, pattern).begin().exits(3).says("after 1 attempt", "--max-wait 5m0s")
	sh.retry(`echo retry in a while; exit 3`, pattern).begin().exits(3).says("after 3 attempts", `"a while" is not a wait`)
}

func TestRunDoesNotRetryWhatCannotStart(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("text", "")
	sh.prepare("run", "-q", "--", "no-such-command").begin().exits(127).says("no-such-command", "not found")
	sh.prepare("run", "--", "./missing").begin().exits(127).hides("waiting")
	sh.prepare("run", "--", "./text").begin().exits(126).says("permission denied").hides("waiting")
}

func TestRunRefusesMisuse(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"-- false":                              "bide run -- PROGRAM",
		"run --":                                "no command",
		"run --retry-on ( -- true":              "missing closing )",
		"run --throttle-on (?<delay>.) -- true": `"wait"`,
		"run --stop-on= -- true":                "empty pattern",
		"run --stop-on-exit 0 -- true":          "exit codes from 1",
		"run --retry-on-exit 9-2 -- true":       "exit codes from 1",
		"run --kill-after -1s -- true":          "negative",
		"run --gate-key= -- true":               "--gate-key is empty",
	} {
		newShell(t).prepare(strings.Fields(args)...).begin().exits(2).says(want).prints("")
	}
}

func TestRunGivesEachAttemptTheWholeInput(t *testing.T) {
	t.Parallel()
	// The first attempt reads a little, and the others all of it.
	const script = `if [ $BIDE_ATTEMPT = 1 ]; then read line; else cat; fi; [ $BIDE_ATTEMPT = 3 ]`
	sh := newShell(t)
	input := strings.Repeat(rand.Text()+"\n", 100_000)
	sh.stdin = strings.NewReader(input)
	sh.retry(script, "--stream").begin().exits(0).prints(input + input)
	sh.holds(map[string]string{})

	sh.write("input", "read already\nrest\n")
	file, err := os.Open(filepath.Join(sh.dir, "input"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.Seek(int64(len("read already\n")), io.SeekStart); err != nil {
		t.Fatal(err)
	}
	sh.stdin = file
	sh.retry(script, "--stream").begin().exits(0).prints("rest\nrest\n")
}

func TestRunDoesNotRetryWithPartOfTheInput(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.stdin, sh.tmp = bytes.NewReader(make([]byte, 3<<20)), filepath.Join(sh.tmp, "missing")
	sh.retry(`echo $(wc -c); exit 4`).begin().exits(4).prints("3145728\n").says("the input cannot be given again")
}

func TestRunStreamsWhileItsInputStaysOpen(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-q", "--stop-on=never"} {
		sh := newShell(t)
		r, w := openPipe(t)
		sh.stdin = r
		s := sh.retry(`read a; printf "$BIDE_ATTEMPT$a "; [ $BIDE_ATTEMPT = 2 ] && read b && printf $b`, flag, "--stream").begin()
		fmt.Fprint(w, "x\n")
		s.stdout.await(t, "1x 2x ")
		fmt.Fprint(w, "y\n")
		s.exits(0).prints("1x 2x y")
	}
}

func TestRunKeepsTheOrderOfMergedOutput(t *testing.T) {
	t.Parallel()
	s := newShell(t).retry(`for i in $(seq 200); do echo out; echo err >&2; done`, "--stop-on=never")
	s.Stderr = s.Stdout
	s.begin().exits(0).prints(strings.Repeat("out\nerr\n", 200))
}

func TestRunStopsWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--jitter=0", "--stop-on=never"} {
		r, w := openPipe(t)
		r.Close()
		s := newShell(t).retry(`exec yes`, flag)
		s.Stdout = w
		s.begin().exits(141).says()
	}
}

func TestRunSharesNothingWithoutAKey(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.env = []string{"BIDE_STORE=not a URL"}
	sh.retry(`true`).begin().exits(0).says()
}

func TestJobsWithOneKeyShareARate(t *testing.T) {
	t.Parallel()
	const jobs, gap = 5, 250 * time.Millisecond
	sh, store := newShell(t), "--store="+t.TempDir()
	url, script := scripted(t)
	began := time.Now()
	var running []*invocation
	for range jobs {
		s := sh.prepare("run", "--gate-key=registry", "--rate=4/s", store, "--")
		s.Args = append(s.Args, s.Path, "fetch", url)
		running = append(running, s.begin())
	}
	for _, s := range running {
		s.exits(0)
	}
	// A busy machine can only make a job later.
	for i, r := range script.Requests() {
		if after := r.Time.Sub(began); after < time.Duration(i)*gap {
			t.Errorf("job %d ran after %v", i+1, after)
		}
	}
}

func TestACommandThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("crlf", "#!/bin/sh\r\ntrue\r\n")
	sh.write("bare", "\x00")
	for _, name := range []string{"crlf", "bare"} {
		noError(t, os.Chmod(filepath.Join(sh.dir, name), 0o700))
	}
	for _, front := range [][]string{{"run", "--"}, {"proxy", "--upstream=http://127.0.0.1", "--"}} {
		start := func(command string) *invocation { return sh.prepare(append(front, command)...).begin() }
		start("./crlf").exits(127).says("./crlf", "CRLF")
		start("./bare").exits(126).says("./bare", "#!/bin/sh")
		start("crlf").exits(127).says("crlf: command not found")
		start("make && make test").exits(127).says("sh -c")
		start("TOKEN=SECRET").exits(127).says("sh -c").hides("SECRET")
	}
}
