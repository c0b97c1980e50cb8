package run

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

var userSignals []os.Signal

// A group is a command and the processes that it has started, in a job object.
type group struct {
	leader *os.Process
	job    windows.Handle
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	// It may have ended already.
	_ = cmd.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	return &group{cmd.Process, job}, nil
}

func (g *group) wait() (code exit.Code, words string, err error) {
	state, err := g.leader.Wait()
	if err != nil {
		return exit.Failure, "", err
	}
	return exit.OfProcess(state), state.String(), nil
}

// pass does nothing, since the console sends its events to the command too.
func (*group) pass(syscall.Signal) {}

// end gives no grace, since Windows has no SIGTERM.
func (g *group) end(time.Duration) {
	_ = windows.TerminateJobObject(g.job, uint32(exit.Failure))
	_ = g.leader.Kill() // in case it is in no job
}

// Windows has no guard, and its processes need nothing in order to outlive bide.
func (*group) leave()                {}
func guard(io.Reader)                {}
func closeInherited()                {}
func detached() *syscall.SysProcAttr { return nil }
