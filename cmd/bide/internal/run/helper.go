package run

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
)

// Some work has to go on when bide has ended. It starts itself again for that, under
// one of these names.
const (
	relayName = "bide-run-output"
	guardName = "bide-run-guard"
)

// ServeAsHelper does the work of a helper of "bide run", if this process was started
// as one, and then exits.
func ServeAsHelper() {
	switch os.Args[0] {
	case relayName:
		signal.Ignore()
		closeInherited()
		io.Copy(os.Stdout, os.Stdin) //nolint:errcheck // To exit passes the fault to the writer.
	case guardName:
		signal.Ignore()
		guard(os.Stdin)
	default:
		return
	}
	os.Exit(0)
}

func helper(name string) *exec.Cmd {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, Args: []string{name}, Err: err}
}

// startRelay starts a process that copies for as long as there is a writer.
func startRelay(from, to *os.File) error {
	cmd := helper(relayName)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = from, to, detached()
	return cmd.Start()
}
