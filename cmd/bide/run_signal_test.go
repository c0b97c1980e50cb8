//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// watchFamily gives s and all its descendants a pipe. The function that it returns
// waits until the last of them has ended.
func watchFamily(s *invocation) (allEnd func()) {
	r, w := openPipe(s.t)
	s.ExtraFiles = []*os.File{w}
	return func() {
		s.t.Helper()
		w.Close()
		err := r.SetReadDeadline(time.Now().Add(10 * time.Second))
		if err == nil {
			_, err = io.ReadAll(r)
		}
		if err != nil {
			s.t.Errorf("%q left a process behind: %v", s.Args[1:], err)
		}
	}
}

func (s *invocation) gets(sig syscall.Signal) *invocation {
	s.t.Helper()
	if err := s.Process.Signal(sig); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// inTerminal starts s in the foreground of a new terminal, and returns the keyboard.
func inTerminal(s *invocation) *os.File {
	s.Stdin, s.Stdout, s.Stderr = nil, nil, nil
	terminal, err := pty.Start(s.Cmd)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { terminal.Close() })
	go io.Copy(&s.stdout, terminal) //nolint:errcheck // It ends when the terminal closes.
	return terminal
}

// forks leaves a child that is deaf to SIGTERM, and a grandchild that is not.
const forks = `(trap '' TERM; sleep 40) & (sleep 40 & wait) & wait`

func TestATimeoutEndsAllThatTheCommandStarted(t *testing.T) {
	t.Parallel()
	for _, terminal := range []bool{false, true} {
		s := newShell(t).retry("trap '' HUP; "+forks, "--attempt-timeout=200ms", "--kill-after=50ms", "--max-attempts=2", "--retry-on-exit=1")
		allEnd := watchFamily(s)
		if terminal {
			inTerminal(s)
		} else {
			s.Stdout, s.Stderr = nil, &s.stdout
			s.begin()
		}
		s.exits(143).stdout.await(t, "attempt 1: timed out")
		allEnd()
	}
}

func TestATimeoutIsPoliteAndThenNot(t *testing.T) {
	t.Parallel()
	timedOut := func(script, grace string) *invocation {
		return inTime(t, func(limit time.Duration) *invocation {
			return newShell(t).retry(script, "--total-timeout="+limit.String(), "--kill-after="+grace)
		}, saying("ready"))
	}
	// The child cleans up after its parent has gone, and bide need not wait out the grace.
	timedOut(`trap 'exit 0' TERM; (trap 'sleep 0.2; echo clean; exit' TERM; sh -c 'echo ready >&2; exec sleep 40' & wait) & wait`, "1h").
		exits(124).prints("clean\n").says("after 1 attempt", "timed out")
	timedOut(`trap '' TERM; echo ready >&2; sleep 40`, "100ms").exits(137)
}

func TestSignalsPassOnAndStopTheRetries(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		s := newShell(t).retry(`trap 'echo user' USR1; trap 'echo bye; exit 5' INT TERM QUIT; ulimit -c 0; echo up; while :; do sleep 0.05; done`, "--stream").begin()
		s.stdout.await(t, "up")
		s.gets(syscall.SIGUSR1).stdout.await(t, "user")
		s.gets(sig).exits(5).prints("up\nuser\nbye\n")
	}

	s := newShell(t).retry(`(echo up; exec sleep 40) & wait`, "--stream")
	allEnd := watchFamily(s)
	s.begin().stdout.await(t, "up")
	s.gets(syscall.SIGTERM).exits(143).prints("up\n")
	allEnd()
}

func TestASignalEndsAWait(t *testing.T) {
	t.Parallel()
	for sig, want := range map[syscall.Signal]string{syscall.SIGINT: "signal: interrupt", syscall.SIGTERM: "exit status 143"} {
		s := newShell(t).retry(`exit 1`, "--initial-delay=1h").begin()
		s.stderr.await(t, "waiting")
		if err := s.gets(sig).Wait(); err == nil || err.Error() != want {
			t.Errorf("%v: %v, want %s", sig, err, want)
		}
	}
}

func TestTheWorkStopsWhenBideOrItsGroupIsKilled(t *testing.T) {
	t.Parallel()
	for _, sign := range []int{1, -1} {
		s := newShell(t).retry(`(sleep 40 &); ` + inOwnGroup + `'echo up >&2; sleep 40'; true`).withBash()
		allEnd := watchFamily(s)
		s.begin().stderr.await(t, "up")
		noError(t, syscall.Kill(sign*s.Process.Pid, syscall.SIGKILL))
		allEnd()
		s.exits(-1)
	}
}

// inOwnGroup, under bash, runs the quoted line that follows in a process group of its own.
const inOwnGroup = `set -m; sh -c `

func (s *invocation) withBash() *invocation {
	s.Args[len(s.Args)-3] = testserver.Find(s.t, "bash")
	return s
}

func TestATimeoutReachesAChildInAGroupOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newShell(t).retry(inOwnGroup+`'exec sleep 40'; true`, "--attempt-timeout=500ms", "--max-attempts=1").withBash()
	allEnd := watchFamily(s)
	s.begin().exits(143)
	allEnd()
}

func TestAFailedAttemptsProcessesEndBeforeTheCleanupAndTheNextAttempt(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows whose an orphan in another session is")
	}
	// The daemon holds a lock, and is deaf to SIGTERM.
	const daemon = `(setsid flock lock sh -c 'trap "" TERM; : >up; exec sleep 40' &); until [ -e up ]; do sleep 0.01; done`
	sh := newShell(t)
	sh.retry(`flock -n lock cat cleaned || { `+daemon+`; exit 1; }`, "--kill-after=50ms", "--max-attempts=2",
		"--cleanup", `flock -n lock echo "after $BIDE_ATTEMPT" >cleaned; echo tidy; exit 3`).
		begin().exits(0).prints("after 1\n").says("tidy\n", "--cleanup: exit status 3")
}

func TestACleanupIsBoundedAndNeverFollowsTheLastAttempt(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.retry(`false`, "--cleanup", "echo $BIDE_ATTEMPT >>log").begin().exits(1)
	sh.holds(map[string]string{"log": "1\n2\n"})
	inTime(t, func(limit time.Duration) *invocation {
		return sh.retry(`false`, "--cleanup", "sleep 400", "--attempt-timeout="+limit.String(), "--max-attempts=2")
	}, func(s *invocation) bool { return s.ProcessState.ExitCode() != 143 }).exits(1).says("--cleanup: timed out")
}

func TestRunReapsOrphansAndSparesTheShellsOwnProcesses(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.retry(`p=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $p; do sleep 0.02; done`).begin().exits(0)
	sh.script(`bide run -q --initial-delay=1ms -- sh -c 'echo $BIDE_ATTEMPT; [ $BIDE_ATTEMPT = 2 ]' > >(cat)`).begin().exits(0).prints("2\n")
}

func TestAtATerminalTheCommandCanPromptAndHearsCtrlCOnce(t *testing.T) {
	t.Parallel()
	s := newShell(t).retry(`[ -t 1 ] && read a </dev/tty; trap 'echo interrupted; stop=1' INT; echo "got $a"
		until [ "$stop" ]; do sleep 0.05; done; sleep 0.3; echo over; exit 6`, "--attempt-timeout=1m")
	keyboard := inTerminal(s)
	fmt.Fprint(keyboard, "yes\n")
	s.stdout.await(t, "got yes")
	fmt.Fprint(keyboard, "\x03")
	s.exits(6).stdout.await(t, "over")
	if n := strings.Count(s.stdout.String(), "interrupted"); n != 1 {
		t.Errorf("the command was interrupted %d times:\n%s", n, &s.stdout)
	}
}
