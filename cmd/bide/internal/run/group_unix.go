//go:build unix

package run

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/stdio"
)

const (
	// endPause is the time between two looks at whether a group has ended.
	endPause = 20 * time.Millisecond
	// killTimeout bounds the wait for a process that SIGKILL cannot end, such as another user's.
	killTimeout = 2 * time.Second
)

// userSignals pass on without stopping the retries.
var userSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}

// A group is a command and the processes that it has started.
//
// As a rule they are a process group of their own, as under timeout, so that each signal
// reaches them once. That group is led by a guard, which ends them if bide is killed.
// But only a terminal's foreground group can prompt for a password, or hear Ctrl-C and
// Ctrl-Z. So when bide is in the foreground, the command stays in bide's group.
type group struct {
	family
	guard    *exec.Cmd // nil at a terminal
	lifeline io.WriteCloser
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	g := &group{family: family{olderChildren: adoptOrphans()}}
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	if !stdio.InForeground() {
		g.startGuard()
	}
	if g.guard == nil {
		dieWithParent(cmd.SysProcAttr)
	} else {
		cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, g.id
	}
	if err := cmd.Start(); err != nil {
		g.leave()
		return nil, err
	}
	g.leader = cmd.Process.Pid
	if g.guard != nil {
		fmt.Fprintln(g.lifeline, g.leader)
	}
	return g, nil
}

// startGuard may fail, and the command then stays in bide's group.
func (g *group) startGuard() {
	cmd := helper(guardName)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		g.guard, g.id, g.lifeline = cmd, cmd.Process.Pid, lifeline
	}
}

// guard kills its process group, and all that those have started, when bide has gone.
func guard(lifeline io.Reader) {
	f := family{id: os.Getpid()}
	fmt.Fscan(lifeline, &f.leader) //nolint:errcheck // The command is in the group, at first.
	io.Copy(io.Discard, lifeline)  //nolint:errcheck // An error means the same as the end.
	f.signalAll(syscall.SIGKILL)
	_ = syscall.Kill(-f.id, syscall.SIGKILL)
}

// leave lets the processes that are left live on without bide.
func (g *group) leave() {
	if g.guard != nil {
		_ = g.guard.Process.Kill() // it may have been killed with the group
		_ = g.guard.Wait()
		g.guard = nil
	}
}

// wait returns how the command ended. Meanwhile it reaps the orphans that bide adopts,
// or a script that waits for one to be gone would wait for ever.
func (g *group) wait() (code exit.Code, words string, err error) {
	for {
		var status syscall.WaitStatus
		id, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case unless(err, syscall.EINTR) != nil:
			return exit.Failure, "", err
		case id != g.leader:
		case status.Signaled():
			return exit.OfSignal(status.Signal()), "signal: " + status.Signal().String(), nil
		default:
			return exit.Code(status.ExitStatus()), fmt.Sprint("exit status ", status.ExitStatus()), nil
		}
	}
}

// pass sends on a signal that bide got, unless the command has had it too.
func (g *group) pass(sig syscall.Signal) {
	if g.id == 0 {
		if !stdio.FromKeyboard(sig) || !stdio.InForeground() {
			g.signalAll(sig)
		}
		return
	}
	send(-g.id, sig)
	if id, err := unix.Getpgid(g.leader); err == nil && id != g.id {
		send(g.leader, sig)
	}
}

// end sends SIGTERM, and SIGKILL to any member that outlives the grace. It returns when
// they are gone, so that their ports and locks are free.
func (g *group) end(grace time.Duration) {
	left := g.signalAll(syscall.SIGTERM)
	for began := time.Now(); left && time.Since(began) < grace; {
		time.Sleep(endPause)
		left = len(g.members()) > 0
	}
	for began := time.Now(); left && time.Since(began) < killTimeout; {
		left = g.signalAll(syscall.SIGKILL)
		time.Sleep(endPause)
	}
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// closeInherited lets go of the shell's further descriptors, such as a lock. Go opens
// its own with FD_CLOEXEC.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 && fd > unix.Stderr {
			unix.Close(fd)
		}
	}
}
