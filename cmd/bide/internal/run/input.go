package run

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// An input gives each attempt the same standard input, and takes no more of it than
// the attempts read.
type input interface {
	attach(cmd *exec.Cmd) error
	// detach ends the attempt's input. Its error means that the input was cut short.
	detach() error
	// lost says why another attempt could not get the same input. It is nil if one could.
	lost() error
}

func newInput(file *os.File) input {
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.Mode()&fs.ModeNamedPipe != 0:
		return newPipeInput(file)
	case info.Mode()&fs.ModeSocket != 0:
		return newSocketInput(file)
	case info.Mode().IsRegular():
		start, err := file.Seek(0, io.SeekCurrent)
		return fileInput{file, start, err == nil}
	}
	return fileInput{file: file}
}

// pipeAmong returns an error if an argument names a pipe to read besides standard input, as
// a shell's <(…) does. A second attempt would find that empty, and might well succeed.
func pipeAmong(args []string) error {
	const readable = 0o400
	descriptor := regexp.MustCompile(`/(dev|proc/self)/fd/([3-9]|\d\d+)\b`)
	for _, name := range descriptor.FindAllString(strings.Join(args, " "), -1) {
		file, fileErr := os.Stat(name)
		link, linkErr := os.Lstat(name) // whose mode says how the descriptor was opened
		if fileErr == nil && linkErr == nil && file.Mode()&fs.ModeNamedPipe != 0 && link.Mode()&readable != 0 {
			return fmt.Errorf("%s is a pipe; use a file, or standard input", name)
		}
	}
	return nil
}

// A fileInput is given to the command itself. The zero fileInput is /dev/null.
type fileInput struct {
	file    io.ReadSeeker
	start   int64
	rewinds bool // to start, for each attempt; a terminal is left as it is
}

func (in fileInput) attach(cmd *exec.Cmd) (err error) {
	cmd.Stdin = in.file
	if in.rewinds {
		_, err = in.file.Seek(in.start, io.SeekStart)
	}
	return err
}

func (fileInput) detach() error { return nil }
func (fileInput) lost() error   { return nil }
