package run

import (
	"bytes"
	"io/fs"
	"os"
	"slices"
)

// stepVariables are set by a CI runner for a step's shell.
var stepVariables = []string{"CI", "GITHUB_ACTION", "TF_BUILD"}

// isStepLog reports whether stdout is the log of a CI step whose runner reads the two
// streams through two pipes, as GitHub's does. To tell that from a pipe which the step's
// script made, it finds the process that was first given the pipe. That is the step's
// shell if it also got a pipe for its errors, and a runner's variable, from its parent.
func isStepLog(stdout fs.FileInfo) bool {
	inCI := slices.ContainsFunc(stepVariables, func(name string) bool { return os.Getenv(name) != "" })
	if !inCI || !isStream(stdout) {
		return false
	}
	step, _ := readProcess(os.Getpid())
	for hasOpen(step.parent, "fd/1", stdout) {
		step, _ = readProcess(step.parent)
	}
	stderr, err := os.Stat(procFile(step.id, "fd/2"))
	if err != nil || !isStream(stderr) || hasOpen(step.parent, "fd/2", stderr) {
		return false
	}
	given, _ := os.ReadFile(procFile(step.id, "environ"))
	inherited, err := os.ReadFile(procFile(step.parent, "environ"))
	if err != nil && step.parent != 0 { // which is a parent outside the container
		return false
	}
	return slices.ContainsFunc(stepVariables, func(name string) bool { return defines(given, name) && !defines(inherited, name) })
}

func isStream(info fs.FileInfo) bool { return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 }

func hasOpen(id int, fd string, file fs.FileInfo) bool {
	info, err := os.Stat(procFile(id, fd))
	return err == nil && os.SameFile(info, file)
}

func defines(environ []byte, name string) bool {
	return bytes.HasPrefix(environ, []byte(name+"=")) || bytes.Contains(environ, []byte("\x00"+name+"="))
}
