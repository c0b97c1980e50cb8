//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// script prepares a bash script that has bide in its PATH.
func (sh *shell) script(text string) *invocation {
	s, bin := sh.prepare(), sh.t.TempDir()
	noError(sh.t, os.Symlink(s.Path, filepath.Join(bin, "bide")))
	s.Path, s.Args = testserver.Find(sh.t, "bash"), []string{"bash", "-c", text}
	s.Env = append(s.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	s.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return s
}

// secondTime is a command that prints a line, and fails the first time.
const secondTime = `bide run -q --initial-delay=1ms -- sh -c 'echo out$BIDE_ATTEMPT; [ $BIDE_ATTEMPT = 2 ]'`

func TestRunTakesNoInputThatTheCommandDidNotRead(t *testing.T) {
	t.Parallel()
	const script = `bide run -- true
bide run -q --initial-delay=1ms -- sh -c 'read a; echo $a; [ $BIDE_ATTEMPT = 2 ]'
one line
bide run -- dd bs=1 count=4 2>/dev/null
two
exit 7
`
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	noError(t, err)
	streams := map[*os.File]*os.File{os.NewFile(uintptr(pair[0]), "socket"): os.NewFile(uintptr(pair[1]), "socket")}
	if runtime.GOOS == "linux" {
		r, w := openPipe(t)
		streams[r] = w
	}
	for r, w := range streams {
		sh := newShell(t)
		sh.stdin = r
		s := sh.script("bash").begin()
		fmt.Fprint(w, script)
		s.exits(7).prints("one line\ntwo\n")
		r.Close()
		w.Close()
	}
	newShell(t).script(`seq 500000 | { bide run -- head -c 3000000; cat; } | cmp - <(seq 500000)`).begin().exits(0)
	newShell(t).script(`seq 3 | while read n; do bide run -- echo $n; done`).begin().exits(0).prints("1\n2\n3\n")
}

func TestRunDoesNotRetryWithAnEmptiedPipe(t *testing.T) {
	t.Parallel()
	const retry = `bide run --initial-delay=1ms -- sh -c 'cat "$0"; [ $BIDE_ATTEMPT = 2 ]' `
	newShell(t).script(retry + `<(echo data)`).begin().exits(1).prints("data\n").says("is a pipe")
	newShell(t).script(`echo data | ` + retry + `/dev/fd/0`).begin().exits(0).prints("data\n")
	if runtime.GOOS == "linux" {
		newShell(t).script(retry + `/dev/null >(cat)`).begin().exits(0)
	}
}

func TestDataGetsOnlyTheLastAttemptsOutput(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		secondTime + ` | cat`:                                                            "out2\n",
		`echo "$(` + secondTime + `)"`:                                                   "out2\n",
		`echo "$(CI=true ` + secondTime + `)"`:                                           "out2\n",
		`echo old >f; ` + secondTime + ` >>f; cat f`:                                     "old\nout2\n",
		`{ ` + secondTime + ` & ` + secondTime + `; wait; } >f; cat f`:                   "out2\nout2\n",
		secondTime + ` 2>&1`:                                                             "out1\nout2\n",
		`bide run -q --initial-delay=1ms -- sh -c 'echo $BIDE_ATTEMPT; exit 4'; echo $?`: "3\n4\n",
		`bide run -q --initial-delay=1ms -- sh -c 'seq 500000; [ $BIDE_ATTEMPT = 2 ]' | cmp - <(seq 500000)`: "",
	} {
		sh := newShell(t)
		sh.script(script).begin().exits(0).prints(want)
		if left := filesUnder(t, sh.tmp); len(left) > 0 {
			t.Errorf("temporary files are left: %.20q", left)
		}
	}
}

func TestRunDoesNotRetryOnceOutputHasGotOut(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.tmp = filepath.Join(sh.tmp, "missing")
	sh.retry(`head -c 3000000 /dev/zero; exit 4`).begin().exits(4).prints(strings.Repeat("\x00", 3000000)).says("could not be held back")
}

func TestAStepsLogShowsProgressThoughItsStreamsAreApart(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows what another process has open")
	}
	sh := newShell(t)
	r, w := openPipe(t)
	sh.stdin, sh.env = r, []string{"TF_BUILD=true"}
	s := sh.script(`echo "$(` + secondTime + `)"; ` + secondTime + ` | cat; bide run -- sh -c 'echo started; read a'; true`).begin()
	s.stdout.await(t, "started")
	fmt.Fprintln(w)
	s.exits(0).prints("out2\nout2\nstarted\n")
}

func TestAServiceOutlivesItsStepAndKeepsItsOutput(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-q", "--stream", "--stop-on=never"} {
		cue, give := openPipe(t)
		r, w := openPipe(t)
		s := newShell(t).retry(`(read a <&3; echo late; echo later) & head -c 30000 /dev/zero`, flag)
		s.Stdout, s.Stderr, s.ExtraFiles = w, nil, []*os.File{cue}
		s.begin().exits(0)
		w.Close()
		fmt.Fprintln(give)
		if got, err := io.ReadAll(r); string(got) != strings.Repeat("\x00", 30000)+"late\nlater\n" {
			t.Errorf("%s: %d bytes, ending in %q; %v", flag, len(got), strings.Trim(string(got), "\x00"), err)
		}
	}
}

func TestRunStartsWhatEnvStarts(t *testing.T) {
	t.Parallel()
	newShell(t).script(`mkdir bin; echo 'echo "ran $1"' >bin/tool; chmod +x bin/tool; PATH=./bin:$PATH bide run -- tool 'a b'`).
		begin().exits(0).prints("ran a b\n")
}

func TestRunTellsAFileThatMayNotRunFromOneThatIsMissing(t *testing.T) {
	t.Parallel()
	newShell(t).script(`: >tool; PATH=.:$PATH bide run -- tool`).begin().exits(126).says("permission denied")
}

func TestAnAttemptThatMustBeTheLastIsNotHeld(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	r, w := openPipe(t)
	sh.stdin = r
	s := sh.retry(`echo $BIDE_ATTEMPT; [ $BIDE_ATTEMPT = 2 ] && read a`, "--max-attempts=2").begin()
	s.stdout.await(t, "2")
	fmt.Fprintln(w)
	s.exits(0).prints("2\n")
}
