// Package program finds the program to start, as a shell, env and timeout do.
package program

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// headSize is enough of a file to hold a NUL if it is a binary.
const headSize = 80

// Command is [exec.Command], except that sh runs a script which has no #! line, and that a
// file in PATH which may not be run fails for that reason.
func Command(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	switch {
	case runtime.GOOS == "windows":
	case cmd.Err != nil && isInPath(args[0]):
		cmd.Err = fmt.Errorf("%s: %w", args[0], fs.ErrPermission)
	case cmd.Err == nil && isBareScript(cmd.Path):
		return exec.Command("/bin/sh", append([]string{cmd.Path}, args[1:]...)...)
	}
	return cmd
}

// Shell returns the arguments that run a line of the system's shell.
func Shell(line string) []string {
	if runtime.GOOS == "windows" {
		return []string{"cmd", "/c", line}
	}
	return []string{"/bin/sh", "-c", line}
}

func isInPath(name string) bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && !info.IsDir()
	})
}

func isBareScript(path string) bool {
	if _, err := exec.LookPath(path); err != nil {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, headSize)
	n, _ := f.Read(head) // an empty file is a script too
	return !bytes.HasPrefix(head, []byte("#!")) && !bytes.Contains(head[:n], []byte{0})
}
