// Package program finds the program to start, as a shell, env and timeout do.
package program

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
)

// headSize is enough of a file to hold a NUL if it is a binary.
const headSize = 80

// Command is [exec.Command], except that sh runs a script which has no #! line.
func Command(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	if cmd.Err != nil || runtime.GOOS == "windows" || !isBareScript(cmd.Path) {
		return cmd
	}
	return exec.Command("/bin/sh", append([]string{cmd.Path}, args[1:]...)...)
}

// Shell returns the arguments that run a line of the system's shell.
func Shell(line string) []string {
	if runtime.GOOS == "windows" {
		return []string{"cmd", "/c", line}
	}
	return []string{"/bin/sh", "-c", line}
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
