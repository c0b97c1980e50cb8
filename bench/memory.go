package main

import (
	"fmt"
	"os/exec"
	"time"
)

// runForPeak runs cmd and returns the most bytes that it had resident, or 0 on
// a system other than Linux.
//
// The child's rusage will not do: a child of Go shares its parent's memory
// until it execs, and ru_maxrss remembers that. VmHWM starts afresh at the exec
// and only rises, so polling it misses nothing but the last moment.
func runForPeak(cmd *exec.Cmd) (int64, error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	status := fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)
	done := make(chan error)
	go func() { done <- cmd.Wait() }()

	var peak int64
	for {
		value, _ := procField(status, "VmHWM")
		var kib int64
		if _, err := fmt.Sscanf(value, "%d kB", &kib); err == nil {
			peak = max(peak, kib<<10)
		}
		select {
		case err := <-done:
			return peak, err
		case <-time.After(2 * time.Millisecond):
		}
	}
}
