//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

func (s *invocation) diesOf(sig syscall.Signal) {
	s.t.Helper()
	if err := s.Process.Signal(sig); err != nil {
		s.t.Fatal(err)
	}
	err := s.Wait()
	// A process that began with the signal ignored can only exit as if it had died.
	if status := s.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != sig && status.ExitStatus() != 128+int(sig) {
		s.t.Errorf("after %v: %v\nstderr: %s", sig, err, &s.stderr)
	}
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

func endless(w http.ResponseWriter, _ *http.Request) {
	for chunk := make([]byte, 64<<10); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func TestFetchEndsOnASignalDuringAWaitAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		url, _ := scripted(t, refusal("200"))
		sh := newShell(t)
		sh.stdin = strings.NewReader(strings.Repeat("x", 1<<20))
		s := sh.prepare("fetch", "-T", "-", "-o", "answer", url).begin()
		s.stderr.await(t, "waiting 3m2")
		s.diesOf(sig)
		sh.holds(nil)
	}
}

func TestFetchEndsOnASignalWhileBlockedOnAPipe(t *testing.T) {
	t.Parallel()
	url, sh := host(t, endless), newShell(t)

	stdin, feed := pipe(t)
	s := sh.prepare("fetch", "-T", "-", url)
	s.Stdin = stdin
	s.begin()
	if _, err := feed.Write(make([]byte, 1<<20)); err != nil {
		t.Fatal(err)
	}
	s.diesOf(syscall.SIGINT)

	unread, stdout := pipe(t)
	s = sh.prepare("fetch", url)
	s.Stdout = stdout
	s.begin()
	if _, err := unread.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	s.diesOf(syscall.SIGINT)
	sh.holds(nil)
}

func TestFetchStopsQuietlyWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	stalled := host(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	sh := newShell(t)
	s := sh.prepare("fetch", "--parallel=2", "-o", "-", "-o", "f", host(t, endless), stalled)
	reader, stdout := pipe(t)
	reader.Close()
	s.Stdout = stdout
	s.begin().exits(141).says()
	sh.holds(nil)
}

func TestFetchWritesThroughDevicesAndLinksWithoutReplacingThem(t *testing.T) {
	t.Parallel()
	url, sh := host(t, echoPath), newShell(t)
	path := func(name string) string { return filepath.Join(sh.dir, name) }
	sh.write("private", "old")
	if err := errors.Join(syscall.Mkfifo(path("fifo"), 0o600), os.Symlink("private", path("link"))); err != nil {
		t.Fatal(err)
	}

	sh.fetch(0, "-o", os.DevNull, url, url).prints("")
	sh.fetch(0, "-o", "/dev/stdout", url+"/a").prints("/a")
	sh.fetch(0, "-o", "link", url+"/b")
	s := sh.prepare("fetch", "-o", "fifo", url+"/c").begin()
	if got, err := os.ReadFile(path("fifo")); string(got) != "/c" {
		t.Errorf("the FIFO gave %q, %v", got, err)
	}
	s.exits(0)
	sh.holds(map[string]string{"private": "/b"})
	if info, err := os.Stat(path("private")); err != nil || info.Mode() != fs.FileMode(0o600) {
		t.Errorf("the replaced file lost its mode: %v, %v", info, err)
	}

	sh.fetch(0, "--output-dir", ".", url+"/link")
	sh.holds(map[string]string{"private": "/b", "link": "/link"})
}

func TestFetchAppendsToADescriptorThatTheShellOpened(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("log", "before")
	log, err := os.OpenFile(filepath.Join(sh.dir, "log"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	s := sh.prepare("fetch", "-o", "/dev/fd/3", host(t, echoPath)+"/after")
	s.ExtraFiles = []*os.File{log}
	s.begin().exits(0)
	sh.holds(map[string]string{"log": "before/after"})
}

func TestFetchFailsIfABodyCannotWaitItsTurn(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.env = []string{"TMPDIR=" + filepath.Join(sh.tmp, "absent")}
	told := make(chan struct{})
	first := host(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-told:
		case <-r.Context().Done():
		}
	})
	s := sh.prepare("fetch", "--parallel=2", first, host(t, endless)).begin()
	s.stderr.await(t, "absent")
	close(told)
	s.exits(1).says("1 of 2 URLs failed")
}

// onTerminal starts s with a terminal for stdout and stderr, and returns what that
// receives, and a function that waits for the rest.
func onTerminal(s *invocation, size pty.Winsize) (screen *transcript, flush func()) {
	master, terminal, err := pty.Open()
	if err != nil {
		s.t.Fatal(err)
	}
	defer terminal.Close()
	if err := pty.Setsize(master, &size); err != nil {
		s.t.Fatal(err)
	}
	s.Stdout, s.Stderr, s.Env = terminal, terminal, append(s.Env, "TERM=xterm")
	s.begin()
	screen = new(transcript)
	var copying sync.WaitGroup
	copying.Go(func() {
		defer master.Close()
		io.Copy(screen, master) //nolint:errcheck // A terminal ends with an error.
	})
	return screen, copying.Wait
}

func TestFetchCountsDownOnATerminal(t *testing.T) {
	t.Parallel()
	for _, size := range []pty.Winsize{{Rows: 24, Cols: 80}, {}} {
		t.Run(fmt.Sprint(size.Cols), func(t *testing.T) {
			t.Parallel()
			url, _ := scripted(t, refusal("100"))
			s := newShell(t).prepare("fetch", "--jitter=0", url)
			screen, flush := onTerminal(s, size)
			screen.await(t, "waiting 1m40s before attempt 2")
			screen.await(t, ", waiting 1m3")
			s.diesOf(syscall.SIGINT)
			flush()
			if !strings.HasSuffix(screen.String(), "     \r") {
				t.Errorf("the status line was not erased: %q", screen)
			}
		})
	}
}

func TestFetchShowsProgressAndHarmlessTextOnATerminal(t *testing.T) {
	t.Parallel()
	seen := make(chan struct{})
	slow := host(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "20")
		fmt.Fprint(w, "\x1b]0;title\a")
		w.(http.Flusher).Flush()
		select {
		case <-seen:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, "\r\nno break")
	})
	s := newShell(t).prepare("fetch", slow)
	screen, flush := onTerminal(s, pty.Winsize{Rows: 24, Cols: 80})
	screen.await(t, "[=========>----------] 10 B of 20 B")
	close(seen)
	s.exits(0)
	flush()
	screen.await(t, "\ufffd]0;title\ufffd\r\n")
	screen.await(t, "no break\r\n")
}

func TestFetchHoldsNoDescriptorForABodyThatWaitsItsTurn(t *testing.T) {
	t.Parallel()
	const urls = 200
	body := strings.Repeat("x", 40<<10) // too long to wait in memory
	var served atomic.Int32
	overtaken := make(chan struct{})
	url := host(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			select {
			case <-overtaken:
			case <-r.Context().Done():
			}
		} else if served.Add(1) == urls {
			close(overtaken)
		}
		fmt.Fprint(w, body)
	})
	sh := newShell(t)
	s := sh.prepare(append([]string{"fetch", "--parallel=4", url + "/slow"}, slices.Repeat([]string{url}, urls)...)...)
	s.Path, s.Args = testserver.Find(t, "sh"), append([]string{"sh", "-c", `ulimit -n 64 && exec "$@"`, "sh"}, s.Args...)
	s.begin().exits(0).prints(strings.Repeat(body, urls+1))
	sh.holds(nil)
}

func TestFetchAsksATerminalForAMissingPassword(t *testing.T) {
	t.Parallel()
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	url, script := scripted(t)
	s := newShell(t).prepare("fetch", "-u", "me", url)
	s.Stdin = terminal
	s.begin().stderr.await(t, "Password:")
	fmt.Fprintln(keyboard, "pw")
	s.exits(0)
	if got := script.Requests()[0].Header.Get("Authorization"); got != "Basic bWU6cHc=" {
		t.Errorf("Authorization is %q", got)
	}
}

func TestFetchRefusesAFileThatHasNoEnd(t *testing.T) {
	t.Parallel()
	url, _ := scripted(t)
	for _, flag := range []string{
		"--input=", "-H@", "-w@", "-b", "-d@", "-T", "-Fa=@", "--data-binary=@", "--data-urlencode=@", "--netrc-file=", "--sha256=", "--cacert=", "--cert=",
	} {
		newShell(t).fetch(2, flag+"/dev/zero", url)
	}
	newShell(t).fetch(0, "-d@/dev/null", url)
}

func TestFetchKeepsAFilesOwnerAndNeedsNoRightToItsFolder(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	url, sh := host(t, echoPath), newShell(t)
	file := filepath.Join(sh.dir, "f")
	owner := os.Getuid()
	check := func(want string) {
		t.Helper()
		sh.holds(map[string]string{"f": want})
		info, err := os.Stat(file)
		noError(t, err)
		if got := info.Sys().(*syscall.Stat_t).Uid; int(got) != owner || info.Mode() != 0o666 {
			t.Errorf("the owner is %d and the mode %v", got, info.Mode())
		}
	}
	sh.write("f", "old")
	noError(t, os.Chmod(file, 0o666))
	fetch := func(path string) { sh.fetch(0, "-o", "f", url+path) }
	if owner == 0 {
		owner = nobody - 1
		noError(t, os.Chown(file, owner, owner))
		fetch("/root")
		check("/root")

		// Root may do anything, so the rest is done as another user.
		for _, dir := range []string{filepath.Dir(sh.dir), sh.dir, sh.tmp} {
			noError(t, os.Chmod(dir, 0o777))
		}
		fetch = func(path string) {
			s := sh.prepare("fetch", "-o", "f", url+path)
			s.Path, s.SysProcAttr = "/proc/self/exe", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			s.begin().exits(0)
		}
		fetch("/another")
		check("/another")
	}
	noError(t, os.Chmod(sh.dir, 0o555))
	defer os.Chmod(sh.dir, 0o700) //nolint:errcheck // Removing the folder would fail.
	for _, path := range []string{"/a-longer-one", "/a"} {
		fetch(path)
		check(path)
	}
}

func TestFetchWaitsForAPortToOpen(t *testing.T) {
	t.Parallel()
	// A socket that is bound and does not listen refuses connections, and keeps its port.
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	noError(t, err)
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	noError(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	noError(t, err)
	url := fmt.Sprintf("http://127.0.0.1:%d/up", address.(*syscall.SockaddrInet4).Port)

	s := newShell(t).prepare("fetch", "--wait=50s", "--max-delay=10ms", "-d", "a", url).begin()
	s.stderr.await(t, "before attempt 10")
	noError(t, syscall.Listen(fd, 1))
	listener, err := net.FileListener(socket)
	noError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(echoPath)}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // It ends by being closed.
	s.exits(0).prints("/up")
}
